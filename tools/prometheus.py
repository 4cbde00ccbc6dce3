"""Prometheus and promtool, unpacked from Debian's package, so that no service is installed."""

import subprocess

from tools import conda


def program(name):
    return conda.cached("prometheus", "debian", _unpack) / "usr/bin" / name


def _unpack(folder):
    folder.mkdir()
    subprocess.run(["apt-get", "download", "-qq", "prometheus"], cwd=folder, check=True)
    (package,) = folder.glob("*.deb")
    subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
    package.unlink()
