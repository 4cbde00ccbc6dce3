"""The file operations that the spool's promises rest on."""

from __future__ import annotations

import fcntl
import os
import uuid
from contextlib import suppress
from pathlib import Path

_claimed: set[int] = set()


def sync(path: Path) -> None:
    """Make a file's content, or a folder's names, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def leave_note(path: Path, text: str) -> None:
    """Write a file whole or not at all. Notes only inform, so a full disk must not stop the work that would free it."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    with suppress(OSError):
        try:
            draft.write_text(text, "utf-8", "replace")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def read_note(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace")
    except FileNotFoundError:
        return ""


class Claim:
    """Sole use of a folder, among threads and processes. It follows a rename, and ends when its process dies."""

    def __init__(self, folder: Path) -> None:
        """Raises BlockingIOError if another has it."""
        self._descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(self._descriptor)
            raise
        _claimed.add(self._descriptor)

    def __enter__(self) -> Claim:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        _claimed.discard(self._descriptor)
        os.close(self._descriptor)


def _leave_claims_to_parent() -> None:
    """Otherwise a forked child, such as a camera's, would keep them alive after a crash of its parent."""
    while _claimed:
        os.close(_claimed.pop())


os.register_at_fork(after_in_child=_leave_claims_to_parent)
