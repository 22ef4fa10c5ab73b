"""Compiled kernels on disk, in place of numba's own cache.

That checks only a function's own file, so it would keep code that inlines an older version of
another file's kernel. It reads only from a folder that it may write to, and only what was compiled
for exactly this processor. This uses numba's private names, which is why its version is bounded.

Each file is named after all that its code depends on and appears whole, so there is no index for
two processes, or a full disk, to put out of step.
"""

import ast
import hashlib
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, config, serialize

from engine.machine import portable_processors


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


_KERNELS = Path(__file__).parent
_PORTABLE = portable_processors() if config.CPU_NAME is None else []


@cache
def _imported(source: Path) -> set[Path]:
    """The files of kernels that one imports, and so may inline."""
    names = []
    for statement in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            module = statement.module or ""
            names += [module, *(f"{module}.{alias.name}" for alias in statement.names)]
    inside = [name.split(".")[2:] for name in names if name.startswith("engine.kernels.")]
    paths = {_KERNELS.joinpath(*parts).with_suffix(".py") for parts in inside}
    return {path for path in paths if path.is_file()} - {Path(__file__)}


@cache
def _revision(source: Path) -> str:
    """Changes with anything that the file's compiled code depends on."""
    sources, unread = set(), {source, _KERNELS / "__init__.py"}
    while unread:
        sources |= unread
        unread = set().union(*map(_imported, unread)) - sources
    return _digest(numba.__version__, *(path.read_bytes() for path in sorted(sources)))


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
        self._source = Path(function.__code__.co_filename)
        self._kernel = f"{self._source.stem}.{function.__qualname__}"

    def _file_name(self, signature: Any, target: tuple[str, str, str]) -> str:
        """target: the system, the processor, and the features beside that processor's own."""
        variant = _digest(str(signature), target, sys.implementation.cache_tag)
        return f"{self._kernel}-{_revision(self._source)}-{variant}.nbc"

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
                self._remove_other_revisions(folder)
                return

    def _remove_other_revisions(self, folder: Path) -> None:
        for path in folder.glob(f"{self._kernel}-*.nb[ci]"):
            if _revision(self._source) not in path.name:
                path.unlink(missing_ok=True)


def cached(dispatcher: Any) -> Any:
    """As `njit(cache=True)`."""
    if hasattr(dispatcher, "py_func"):  # NUMBA_DISABLE_JIT leaves a plain function.
        dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher
