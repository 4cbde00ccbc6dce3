"""The cache is tried on a copy of the compiler with a kernel of two small files, which compiles in a moment."""

import os
import shutil
import subprocess
import sys

import pytest

from fleetsift.analysers.motion.kernel import compiler, metrics
from fleetsift.analysers.scoring import LocalScorer
from tests.scorer.motions import PROFILES, episode, reach

HELPER = """from tiny.compiler import compiled
@compiled
def answer(): return {}"""
ENTRY = """from tiny.compiler import ROW, entry_point
from tiny.helper import answer
@entry_point(ROW)
def fill(row): row[0] = answer()"""
PROGRAM = """import numpy, tiny.compiler, tiny.entry
tiny.entry.fill(row := numpy.zeros(1))
print(int(row[0]), "compiled" if tiny.compiler._load(tiny.entry.fill.__wrapped__).stats.cache_misses else "loaded")"""


@pytest.fixture
def kernel(tmp_path):
    (folder := tmp_path / "tiny").mkdir()
    shutil.copy(compiler.__file__, folder)
    (folder / "helper.py").write_text(HELPER.format(1))
    (folder / "entry.py").write_text(ENTRY)
    return folder


def run(kernel, **environment):
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | environment
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=kernel.parent, env=environment, capture_output=True)
    return (done.stdout + done.stderr).decode().strip()


def test_a_precompiled_kernel_serves_another_cache_folder_until_any_of_its_files_is_edited(kernel, tmp_path):
    """A read-only install is such a case: numba then keeps its cache in the user's folder."""
    elsewhere = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert [run(kernel), run(kernel, **elsewhere)] == ["1 compiled", "1 loaded"]
    (kernel / "helper.py").write_text(HELPER.format(22))
    assert run(kernel) == "22 compiled"
    for index in kernel.rglob("*.nbi"):
        index.write_bytes(b"")
    assert run(kernel) == "22 compiled"


def test_with_no_folder_to_write_to_it_still_runs_and_names_the_remedy(kernel):
    (kernel / "__pycache__").write_text("")
    output = run(kernel, XDG_CACHE_HOME=str(kernel / "entry.py"), HOME=str(kernel / "entry.py"))
    assert output.startswith("1 compiled")
    assert "set NUMBA_CACHE_DIR" in output


def test_the_kernel_releases_the_gil(score):
    score(episode(*reach()))
    assert compiler._load(metrics.path.__wrapped__).targetoptions["nogil"]


def test_code_built_for_a_generic_processor_gives_the_same_bits(tmp_path):
    program = "from tests.scorer.motions import *; from tests.scorer.conftest import LocalScorer\n"
    program += "print(LocalScorer(PROFILES).score([episode(*reach())])[0].values)"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed == f"{LocalScorer(PROFILES).score([episode(*reach())])[0].values}\n"
