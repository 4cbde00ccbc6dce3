"""Builds and runs the image with no container engine and no registry. Needs root, buildah and mmdebstrap."""

import json
import os
import ssl
import subprocess
from pathlib import Path

from tools import conda

ROOT = Path(__file__).resolve().parent.parent


class Image:
    """deploy/image/Dockerfile, on a minimal Debian in place of debian:bookworm-slim. All is kept in `folder`."""

    def __init__(self, folder, context=ROOT):
        self._buildah = ["buildah", f"--root={folder}/store", f"--runroot={folder}/run", "--storage-driver=overlay"]
        self._context = context

    def __enter__(self):
        self._call("add", base := self._call("from", "scratch"), _debian() / "root.tar", "/")
        self._call("commit", "--rm", base, "base")
        trust = ssl.get_default_verify_paths().cafile
        options = ["--pull-never", "--build-arg", "BASE=base", "--secret", f"id=ca,src={trust}", "--tag", "fleetsift"]
        self._call("build", *options, "--file", self._context / "deploy/image/Dockerfile", self._context)
        self.config = json.loads(self._call("inspect", "--type", "image", "fleetsift"))["OCIv1"]["config"]
        self._container = self._call("from", "--pull-never", "fleetsift")
        return self

    def __exit__(self, *_):
        self._call("rm", "--all")
        self._call("rmi", "--all", "--force")

    def command(self, *args, volumes=None, env=None, entrypoint=None):
        """The command line that runs the image as its own user. `volumes` are folders, by where they are mounted."""
        options = [f"--volume={source}:{target}" for target, source in (volumes or {}).items()]
        options += [f"--env={name}={value}" for name, value in (env or {}).items()]
        start = entrypoint or self.config["Entrypoint"]
        return [*self._buildah, "run", "--isolation=chroot", *options, self._container, "--", *start, *args]

    def _call(self, *args):
        env = os.environ | {"BUILDAH_ISOLATION": "chroot"}
        done = subprocess.run([*self._buildah, *args], env=env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"buildah {args[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-3000:]}")
        return done.stdout.strip()


def _debian():
    def bootstrap(folder):
        folder.mkdir()
        subprocess.run(["mmdebstrap", "--quiet", "--variant=minbase", "bookworm", folder / "root.tar"], check=True)

    return conda.cached("debian", "bookworm", bootstrap)
