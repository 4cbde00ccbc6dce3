"""Output appears whole or not at all, and replaces nothing but an earlier output."""

import subprocess
import sys

import pytest

from fleetsift.datasets.destination import publish
from fleetsift_client.errors import FleetsiftError
from tests.datasets.samples import contents

_KILLED = """
import os, pathlib, sys
from fleetsift.datasets.destination import publish
with publish(pathlib.Path(sys.argv[1])) as staging:
    (staging.folder / "half").write_text("half")
    os._exit(9)
"""


def write(out, name):
    with publish(out) as staging:
        (staging.folder / "meta").mkdir()
        (staging.folder / "meta" / name).write_text(name)


def test_a_crash_leaves_the_earlier_output_and_the_next_run_clears_up(tmp_path, out):
    write(out, "first")
    before = contents(out)
    assert subprocess.run([sys.executable, "-c", _KILLED, out]).returncode == 9
    assert contents(out) == before
    write(out, "second")
    assert [path.name for path in out.rglob("[!.]*")] == ["meta", "second"]
    assert list(tmp_path.iterdir()) == [out]


def test_a_folder_that_cannot_be_renamed_is_filled_in_place(out, monkeypatch):
    out.mkdir()
    monkeypatch.chdir(out)
    identity = out.stat().st_ino
    write(out, "first")
    write(out, "second")
    assert out.stat().st_ino == identity
    assert sorted(map(str, contents(out))) == [".fleetsift-files", "meta/second"]


@pytest.mark.parametrize("exported_before", [False, True])
def test_a_file_that_no_export_wrote_is_never_replaced(out, exported_before):
    write(out, "first") if exported_before else (out / "meta").mkdir(parents=True)
    (out / "meta" / "mine").write_text("recorded later")
    before = contents(out)
    with pytest.raises(FleetsiftError, match=r"holds other data \(meta/mine\)"):
        write(out, "second")
    assert contents(out) == before


def test_two_exports_cannot_write_one_folder_at_once(out):
    with publish(out) as staging:
        (staging.folder / "first").touch()
        with pytest.raises(FleetsiftError, match="another fleetsift is writing"):
            write(out, "second")
    assert (out / "first").exists()
