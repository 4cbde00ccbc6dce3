"""Keeps commands quick to start."""

import sys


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
