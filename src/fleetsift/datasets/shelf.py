"""Objects that wait on disk, so that memory does not grow with a dataset."""

import os
import pickle
import tempfile
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")


class Shelf(Generic[T]):
    """Its file is private and has no name, so nothing is left behind and nobody else's pickle is loaded."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._offsets: dict[str, int] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def put(self, key: str, item: T) -> None:
        self._offsets[key] = self._file.seek(0, os.SEEK_END)
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def get(self, key: str) -> T:
        self._file.seek(self._offsets[key])
        item: T = pickle.load(self._file)
        return item

    def close(self) -> None:
        self._file.close()
