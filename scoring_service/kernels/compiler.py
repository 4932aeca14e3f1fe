"""All that touches Numba.

Numba's own cache misses a change in another file, cannot read a folder that it cannot write,
and lets racing processes mix up its index. Ours takes its place through Numba's internals,
which is why pyproject.toml bounds Numba's version.
"""

import functools
import os
import pickle
import sys
from collections.abc import Callable
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, registry, serialize

from scoring_service.kernels.cache import Cache, short_hash


def for_python(function: Callable[..., Any], liberties: set[str]) -> Any:
    """The function, compiled at its first call or read from the cache."""
    dispatcher = _dispatcher(function, fastmath=liberties, nogil=True)
    dispatcher._cache = _KernelCache(function)
    return dispatcher


def for_kernels(function: Callable[..., Any], liberties: set[str], inline: bool) -> Any:
    """The function for other kernels to call. It is cached as a part of each of them."""
    return _dispatcher(function, fastmath=liberties, forceinline=inline, no_cpython_wrapper=True)


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    # Counting references to arrays, which _nrt does, would take longer than the mathematics.
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, **options)


class _KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _entry(self, signature: Any) -> str:
        return f"{self._name}-{short_hash(str(signature))}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        if stored := _cache().read(self._entry(signature)):
            return compiler.CompileResult._rebuild(context, *pickle.loads(stored))
        _say_once_that_it_compiles()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            raise TypeError(f"{self._name} holds an address, which no other process could use.")
        _cache().write(self._entry(signature), serialize.dumps(compiled._reduce()))


@functools.cache
def _cache() -> Cache:
    processor = registry.cpu_target.target_context.codegen().magic_tuple()
    versions = [sys.version, numba.__version__, llvmlite.__version__, np.__version__]
    settings = sorted(setting for setting in os.environ.items() if setting[0].startswith("NUMBA_"))
    return Cache(repr([processor, versions, settings]))


@functools.cache
def _say_once_that_it_compiles() -> None:
    folder = _cache().writable_folder()
    outlook = (
        f"Later runs will find it in {folder.parent}."
        if folder
        else "So will every run, until SCORING_CACHE names a folder that only you can write to."
    )
    print(f"This run is compiling the scoring code, for a minute or so. {outlook}", file=sys.stderr)
