"""Tables that are kept in temporary files, and mapped into memory.

Such a table works like any other. The system reads the parts that are used, and can always free them again, so a
cohort may be larger than the memory that its curator is allowed. Nothing is left on disk once the table is dropped.
"""

import mmap
import tempfile
import threading
from weakref import WeakSet

import pyarrow as pa

_maps = WeakSet[mmap.mmap]()
_lock = threading.Lock()


def on_disk(table: pa.Table) -> pa.Table:
    """The same table, from a file. Raises OSError if the temporary folder is full."""
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
        file.flush()
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with _lock:
        _maps.add(mapping)
    return pa.ipc.open_stream(pa.py_buffer(mapping)).read_all()


def release_pages() -> None:
    """Hand the parts that have been read back to the system's file cache. Until then they count as this process's."""
    with _lock:
        mappings = list(_maps)
    for mapping in mappings:
        mapping.madvise(mmap.MADV_DONTNEED)
