"""Compiled kernels on disk, in place of numba's own cache.

That checks only a function's own file, so it would keep code that inlines an older version of
another file's kernel. It reads only from a folder that it may write to, and only what was compiled
for exactly this processor. This uses numba's private names, which is why its version is bounded.

Each file is named after all that its code depends on and appears whole, so there is no index for
two processes, or a full disk, to put out of step.
"""

import hashlib
import pickle
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, config, serialize

from engine.machine import portable_processors


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


_SOURCES = sorted(set(Path(__file__).parent.rglob("*.py")) - {Path(__file__)})
_RELEASE = _digest(numba.__version__, *(path.read_bytes() for path in _SOURCES))
_PORTABLE = portable_processors() if config.CPU_NAME is None else []


def _folders(function: Any) -> list[Path]:
    """Numba's places, in its order: NUMBA_CACHE_DIR, beside the source, and the user's."""
    source = function.__code__.co_filename
    chosen = [caching.UserProvidedCacheLocator(function, source)] if config.CACHE_DIR else []
    users = caching.UserWideCacheLocator(function, source)
    # Without a home, it would be a folder named `~` in the working directory.
    at_home = [users] if Path(users.get_cache_path()).is_absolute() else []
    locators = [*chosen, caching.InTreeCacheLocator(function, source), *at_home]
    return [Path(locator.get_cache_path()) for locator in locators]


def _write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _Cache(caching.NullCache):  # type: ignore[misc]
    """Loads from the first folder that has the kernel, and saves to the first that takes it."""

    def __init__(self, function: Any) -> None:
        self._folders = _folders(function)
        self._kernel = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}"

    def _file_name(self, signature: Any, target: tuple[str, str, str]) -> str:
        """target: the system, the processor, and the features beside that processor's own."""
        variant = _digest(str(signature), target, sys.implementation.cache_tag)
        return f"{self._kernel}-{_RELEASE}-{variant}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        own = context.codegen().magic_tuple()
        for target in (own, *((own[0], processor, "") for processor in _PORTABLE)):
            for folder in self._folders:
                with suppress(OSError, EOFError, pickle.UnpicklingError):
                    content = (folder / self._file_name(signature, target)).read_bytes()
                    saved_for, parts = pickle.loads(content)
                    if saved_for == signature:
                        return compiler.CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Where every folder is read-only or full, the kernel lives in memory alone."""
        if compiled.library.has_dynamic_globals:  # Addresses in this process.
            return
        name = self._file_name(signature, compiled.codegen.magic_tuple())
        content = serialize.dumps((signature, compiled._reduce()))
        for folder in self._folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                _write_whole(folder / name, content)
                self._remove_other_releases(folder)
                return

    def _remove_other_releases(self, folder: Path) -> None:
        for path in folder.glob(f"{self._kernel}-*.nb[ci]"):
            if _RELEASE not in path.name:
                path.unlink(missing_ok=True)


def cached(dispatcher: Any) -> Any:
    """As `njit(cache=True)`."""
    if hasattr(dispatcher, "py_func"):  # NUMBA_DISABLE_JIT leaves a plain function.
        dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher
