"""How SQLite is set up wherever embedded mode uses it."""

import sqlite3
from pathlib import Path


def connect(path: Path) -> sqlite3.Connection:
    """A connection with no implicit transactions, whose commits survive a power cut."""
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    # Deleted rows are overwritten, so that an episode that is erased does not linger in free pages.
    connection.execute("PRAGMA secure_delete = ON")
    return connection
