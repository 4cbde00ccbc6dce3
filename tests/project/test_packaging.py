"""Installed outside the checkout, with only its declared dependencies, the product curates and serves."""

import json
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from pathlib import Path

import pytest

from fleetsift.analysers.score_tables import read_table
from fleetsift.readers.video import decode_frames
from tools import conda
from tools.gateways import Embedded

ROOT = Path(__file__).parents[2]
KERNELS = ("fleetsift/analysers/motion/kernel", "fleetsift/analysers/commands")


def wheel(folder):
    """Built from the sdist, so that both are checked."""
    conda.uv("build", "--out-dir", folder, ROOT)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
        assert not [name for name in sdist.getnames() if "/.cache/" in name or "/.venv/" in name]
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"fleetsift @ git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_curates_and_serves(source, tmp_path):
    conda.uv("venv", "--python", sys.executable, venv := tmp_path / "venv")
    conda.uv("pip", "install", "--python", venv, "--constraint", ROOT / "requirements.lock", source(tmp_path / "dist"))
    for kernel in KERNELS:  # They are the same, so they need not be compiled again.
        installed = next(venv.glob(f"lib/*/site-packages/{kernel}"))
        shutil.copytree(ROOT / "src" / kernel / "__pycache__", installed / "__pycache__", dirs_exist_ok=True)

    def fleetsift(*args):
        done = subprocess.run([venv / "bin/fleetsift", *args], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    fleetsift("simulate", "--episodes", "16", "--cameras", "1", "--out", "recordings")
    fleetsift("curate", "recordings", "--out", "curated")
    frames = json.loads((tmp_path / "curated/dataset/meta/info.json").read_text())["total_frames"]
    videos = (tmp_path / "curated/dataset/videos").rglob("*.mp4")
    assert sum(1 for video in videos for _ in decode_frames(video)) == frames > 0
    assert all(read_table(tmp_path / "curated/verdicts.csv")["cameras_version"].to_pylist())
    gateway = Embedded(tmp_path)
    gateway.command[0] = str(venv / "bin/python")
    with gateway:
        fleetsift("push", "recordings", "--to", gateway.address, "--wait")
        assert "published" in fleetsift("release", "--to", gateway.address)
        with urllib.request.urlopen(gateway.url) as page:
            assert b"simulated-reach" in page.read()


def test_the_generated_code_is_that_of_the_protocol(tmp_path):
    for name in ("proto", "tools", "Makefile"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "client").mkdir()
    subprocess.run(["make", "--silent", "proto"], cwd=tmp_path, check=True)
    generated = list(tmp_path.glob("client/fleetsift_api/v1/*.py*"))
    assert len(generated) == 3 * len(list(ROOT.glob("proto/fleetsift_api/v1/*.proto")))
    assert [
        path.name for path in generated if path.read_bytes() != (ROOT / path.relative_to(tmp_path)).read_bytes()
    ] == []
