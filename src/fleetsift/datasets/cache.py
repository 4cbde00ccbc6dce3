"""Downloads, kept under their SHA-256. Several threads and processes may share a cache."""

import fcntl
import hashlib
import re
import threading
from dataclasses import dataclass, field
from io import BufferedRandom
from pathlib import Path

from fleetsift_client.errors import FleetsiftError
from fleetsift_common.errors import Unavailable
from fleetsift_common.store import Store

_SHA256 = re.compile(r"[0-9a-f]{64}")
_ATTEMPTS = 3


@dataclass
class Cache:
    folder: Path
    downloaded: dict[str, int] = field(default_factory=dict)
    """The bytes transferred for each file that was not there."""
    verified: set[str] = field(default_factory=set)
    """Files that were found or downloaded whole. They are not hashed again."""

    def fetch(self, store: Store, key: str, sha256: str, stop: threading.Event) -> Path:
        """The object as a read-only local file that has this checksum. Setting `stop` abandons the download."""
        # The checksum comes from the bucket and becomes a file name.
        if not _SHA256.fullmatch(sha256):
            raise FleetsiftError(f"the release is damaged: {sha256[:80]!r} is not a SHA-256")
        path = self.folder / sha256
        if not (path.exists() and (sha256 in self.verified or _checksum(path) == sha256)):
            self._download(store, key, path, stop)
        self.verified.add(sha256)
        return path

    def _download(self, store: Store, key: str, path: Path, stop: threading.Event) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if path.exists() and _checksum(path) == path.name:
                partial.unlink(missing_ok=True)  # whoever held the lock has fetched it
                return
            self._fill(store, key, file, path.name, stop)
            partial.replace(path)
            path.chmod(0o444)  # exports link to it

    def _fill(self, store: Store, key: str, file: BufferedRandom, sha256: str, stop: threading.Event) -> None:
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                if self._append(store, key, file, sha256, stop) == sha256:
                    return
                file.truncate(0)
            except Unavailable:
                if not attempts_left or stop.is_set():
                    raise
        raise FleetsiftError(f"{key} in {store.location} is damaged: it does not match its checksum")

    def _append(self, store: Store, key: str, file: BufferedRandom, sha256: str, stop: threading.Event) -> str:
        """Add what the file still lacks, and return the checksum of all of it."""
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256")
        held = file.tell()
        if held and (entry := store.stat(key)) and held >= entry.size:
            return digest.hexdigest()
        for block in store.stream(key, held):
            if stop.is_set():
                raise InterruptedError
            digest.update(block)
            file.write(block)
            self.downloaded[sha256] = self.downloaded.get(sha256, 0) + len(block)
        file.flush()
        return digest.hexdigest()


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
