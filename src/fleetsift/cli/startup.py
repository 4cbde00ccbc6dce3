"""Sets the process up, so that commands start quickly and services stay small."""

import os
import sys

_M_ARENA_MAX = -8


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_pandas_out() -> None:
    """pyarrow looks for pandas once, on its first conversion, and loading it takes a fifth of a second."""
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([0]).to_numpy()
    finally:
        sys.meta_path.remove(finder)


def return_freed_memory() -> None:
    """For a service, before pyarrow is loaded. By default each thread's allocator keeps all that it ever held."""
    import ctypes

    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 2)
