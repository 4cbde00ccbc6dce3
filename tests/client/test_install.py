"""The client alone, on the oldest Python and libraries that it claims, as a robot would have them."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tools import conda

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    """The bin folder of the environment."""
    folder = tmp_path_factory.mktemp("robot")
    run(UV, "venv", "--python", conda.oldest_python(), folder)
    oldest = ("--resolution", "lowest-direct", "--only-binary", "grpcio", "--only-binary", "numpy")
    run(UV, "pip", "install", "--python", folder, *oldest, ROOT / "client", cwd=folder)
    return folder / "bin"


def test_it_brings_only_three_libraries(robot):
    listed = json.loads(run(UV, "pip", "list", "--python", robot.parent, "--format", "json").stdout)
    versions = {package["name"]: package["version"] for package in listed}
    assert sorted(versions) == ["fleetsift-client", "grpcio", "numpy", "protobuf"]
    assert (versions["protobuf"][:5], versions["numpy"][:2]) == ("4.25.", "1.")
    assert versions["fleetsift-client"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_it_records_uploads_and_hears_back(robot, embedded, tmp_path):
    done = run(robot / "python", ROOT / "examples" / "control_loop.py", tmp_path / "new", embedded.address)
    assert (done.stdout[:8], done.stderr) == ("Accepted", "")
    shutil.copytree(Path(__file__).parent / "spool-v1", tmp_path / "old")
    run(robot / "fleetsift-client", "upload", tmp_path / "old", "--to", embedded.address, "--once")
    assert "Waiting:   0" in run(robot / "fleetsift-client", "status", tmp_path / "old").stdout


@pytest.mark.parametrize(("version", "warns"), [("0.1.0", False), ("9.0", True)])
def test_it_says_when_the_full_package_of_another_release_shares_its_files(tmp_path, version, warns):
    shutil.copytree(ROOT / "client" / "fleetsift_client", tmp_path / "fleetsift_client")
    for name in ("fleetsift_client-0.1.0", f"fleetsift-{version}"):
        (tmp_path / f"{name}.dist-info").mkdir()
    stderr = run(sys.executable, "-c", "import fleetsift_client", cwd=tmp_path).stderr
    assert ("uninstall both, then install only one" in stderr) == warns


def test_the_systemd_unit_is_valid(robot, tmp_path):
    unit = (ROOT / "examples" / "fleetsift-upload.service").read_text()
    (tmp_path / "upload.service").write_text(unit.replace("/opt/fleetsift/bin", str(robot)))
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    assert run("systemd-analyze", "verify", tmp_path / "upload.service").stderr == ""
