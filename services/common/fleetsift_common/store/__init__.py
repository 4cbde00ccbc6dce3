"""Object storage: a folder or any S3."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from fleetsift_common.store.base import Entry, Store
from fleetsift_common.store.folder import FolderStore

if TYPE_CHECKING:
    from fleetsift_common.settings import Settings

__all__ = ["Entry", "Store", "open_store"]


def open_store(location: str | Path, settings: Settings | None = None) -> Store:
    """Open a folder, or s3://bucket/prefix with the S3 settings (by default, those of the environment)."""
    if not str(location).startswith("s3://"):
        return FolderStore(Path(location))
    from fleetsift_common.settings import load_settings
    from fleetsift_common.store.s3 import S3Store

    return S3Store(str(location), settings or load_settings())
