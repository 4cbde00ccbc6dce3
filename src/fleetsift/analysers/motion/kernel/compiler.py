"""Compiles the kernel with numba on first use, and keeps the result in numba's cache.

The decorators only mark functions, so the kernel's modules can be imported without loading numba.
"""

import hashlib
import logging
import pkgutil
import shutil
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


class Argument(NamedTuple):
    """The type of a C-contiguous array that Python passes to the kernel."""

    dtype: Any
    dimensions: int = 1
    readonly: bool = False


ROW, ROWS = Argument(np.float64), Argument(np.float64, 2)

_OPTIONS = {"error_model": "numpy", "_nrt": False}  # Division by zero gives inf, and slices count no references.
_helpers: dict[Callable[..., Any], bool] = {}
"""Each function that only compiled code calls and that numba does not know yet, and whether it is inlined."""
_entry_points: dict[Callable[..., Any], tuple[Argument, ...]] = {}
_lock = threading.Lock()


def compiled(function: Function) -> Function:
    """Marks a function that other compiled functions call."""
    _helpers[function] = False
    return function


def inline(function: Function) -> Function:
    """The same, for one that is called in a loop over frames: a loop vectorises only if it holds no call."""
    _helpers[function] = True
    return function


def entry_point(*arguments: Argument) -> Callable[[Function], Function]:
    """Marks a function that Python calls. It runs without the GIL."""

    def mark(function: Function) -> Function:
        @wraps(function)
        def call(*arrays: Any) -> None:
            with _lock:
                machine_code = _load(function)
            machine_code(*arrays)

        _entry_points[function] = arguments
        return cast(Function, call)

    return mark


def load_kernel() -> None:
    """Compile or load every entry point now, so that no episode waits for one."""
    with _lock:
        import_module("fleetsift.analysers.commands.kernel")  # Importing a module marks its entry points.
        for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
            import_module(f"{__package__}.{module.name}")
        for function in _entry_points:
            _load(function)


@cache
def _load(function: Callable[..., Any]) -> Any:
    import numba.extending

    while _helpers:
        helper, inlined = _helpers.popitem()
        numba.extending.register_jitable(forceinline=inlined, **_OPTIONS)(helper)
    # numba notices an edit only in a function's own file. It names the cache after the function, so with a digest of
    # all the files of its folder in that name, an edit in any of them compiles again.
    folder = Path(function.__code__.co_filename).parent
    function.__qualname__ = f"{function.__name__}_{_source_digest(folder)}"
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:
        _warn_of_no_cache()
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    signature = tuple(
        numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C", readonly)
        for dtype, dimensions, readonly in _entry_points[function]
    )
    with suppress(OSError):  # On a full disk the code is compiled all the same.
        _copy_precompiled(folder, function.__qualname__, dispatcher.stats.cache_path)
    with suppress(OSError):
        try:
            _load_cached(dispatcher, signature)
            dispatcher.compile(signature)
        except (EOFError, UnpicklingError):
            dispatcher.recompile()  # This empties the damaged cache.
            dispatcher.compile(signature)
    dispatcher.disable_compile(bool(dispatcher.signatures))
    return dispatcher


def _load_cached(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """Take the machine code from numba's cache, if it is there.

    `dispatcher.compile` would too, but it first imports numba's whole compiler, which slows every command's start.
    """
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.runtime import rtsys

    with global_compiler_lock:
        rtsys.initialize(dispatcher.targetctx)
        if dispatcher.stats.cache_path and (found := dispatcher._cache._load_overload(signature, dispatcher.targetctx)):
            dispatcher.add_overload(found)


@cache
def _source_digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:16]


def _copy_precompiled(folder: Path, name: str, cache_folder: str | None) -> None:
    """numba ignores a cache that it cannot write to, as in a read-only install. So copy that to the one it uses."""
    for source in sorted((folder / "__pycache__").glob(f"*.{name}-*.nb[ci]")):
        if cache_folder and not (target := Path(cache_folder, source.name)).exists():
            Path(shutil.copyfile(source, target.with_suffix(f".{uuid.uuid4().hex}"))).replace(target)


@cache
def _warn_of_no_cache() -> None:
    message = "no folder can hold the compiled scoring kernel, so every run compiles it: set NUMBA_CACHE_DIR"
    logging.getLogger(__name__).warning(message)
