"""Numba's cache on disk, made stale by a change to any kernel.

Numba checks only a function's own file, so it would keep code that inlines an older version of
another file's kernel. This uses its private names, which is why its version is bounded.
"""

import hashlib
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


def _digest_of_sources(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*.py")):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


_SOURCES = _digest_of_sources(Path(__file__).parent)


def cached(dispatcher: Any) -> Any:
    """As `njit(cache=True)`."""
    if hasattr(dispatcher, "py_func"):  # NUMBA_DISABLE_JIT leaves a plain function.
        dispatcher._cache = FunctionCache(dispatcher.py_func)
        dispatcher._cache._cache_file._source_stamp = _SOURCES
    return dispatcher
