"""Compiled kernels on disk, in place of numba's own cache.

That checks only a function's own file, so it would keep code that inlines an older version of
another file's kernel. It reads only from a folder that it may write to, and only what was compiled
for exactly this processor. This uses numba's private names, which is why its version is bounded.

Each file is named after all that its code depends on and appears whole, so there is no index for
two processes, or a full disk, to put out of step. Of several processes that need one kernel, one
compiles it and the others wait.
"""

import hashlib
import os
import pickle
import re
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, config, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from engine.compilation import compiling
from engine.machine import portable_processors

_KERNELS = Path(__file__).parent
_PORTABLE = portable_processors() if config.CPU_NAME is None else []
_IMPORT = re.compile(r"(?:from|import) engine\.kernels([\w.]*)(?: import (\([^)]*|.*))?")
"""Not by `ast`, whose parser fails in Python 3.11 if two threads use it at once."""
_MOST_SECONDS_TO_WAIT = 120
"""For another process's compiler, which may have been stopped."""

Target = tuple[str, str, str]
"""The system, the processor, and the features beside that processor's own."""


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _imported(source: Path) -> set[Path]:
    """The files of kernels that one imports, and so may inline."""
    paths = set()
    for module, names in _IMPORT.findall(source.read_text("utf-8")):
        own = _KERNELS.joinpath(*module.split("."))
        paths |= {own.with_suffix(".py"), *(own / f"{n}.py" for n in re.findall(r"\w+", names))}
    return {path for path in paths if path.is_file()} - {Path(__file__)}


@cache
def _revision(*sources: Path) -> str:
    """Changes with anything that these files' compiled code depends on."""
    found, unread = set(), {*sources, _KERNELS / "__init__.py"}
    while unread:
        found |= unread
        unread = set().union(*map(_imported, unread)) - found
    return _digest(numba.__version__, *(path.read_bytes() for path in sorted(found)))


@cache
def _targets() -> list[Target]:
    """Whose code runs here. The first is what this process compiles for."""
    with global_compiler_lock:
        cpu_target.target_context.refresh()  # Loading needs it too, and it is not thread-safe.
        own = cpu_target.target_context.codegen().magic_tuple()
    return [own, *((own[0], processor, "") for processor in _PORTABLE)]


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


class _Files:
    """Those of one name, in the folders of a function. sources: what their content depends on."""

    def __init__(self, name: str, function: Any, *sources: Path) -> None:
        self._name, self._folders, self._sources = name, _folders(function), sources

    def _file_name(self, signature: Any, target: Target) -> str:
        variant = _digest(str(signature), target, sys.implementation.cache_tag)
        return f"{self._name}-{_revision(*self._sources)}-{variant}.nbc"

    def saved(self, signature: Any) -> Iterator[Path]:
        for target in _targets():
            paths = (folder / self._file_name(signature, target) for folder in self._folders)
            yield from filter(os.path.isfile, paths)

    def writable_folder(self) -> Path | None:
        for folder in self._folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
        return None

    def save(self, signature: Any, content: bytes) -> None:
        """In the first folder that takes it, in place of other revisions. None may."""
        for folder in self._folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                _write_whole(folder / self._file_name(signature, _targets()[0]), content)
                for path in folder.glob(f"{self._name}-*.nb[ci]"):
                    if _revision(*self._sources) not in path.name:
                        path.unlink(missing_ok=True)
                return

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Against other processes. Without the lock, work is only repeated."""
        from filelock import FileLock  # Slow to import, and only a first start needs it.

        with ExitStack() as held:
            if folder := self.writable_folder():
                with suppress(OSError, NotImplementedError):
                    lock = FileLock(folder / f"{self._name}.lock", _MOST_SECONDS_TO_WAIT)
                    held.enter_context(lock)
            yield


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One kernel's. Where every folder is read-only or full, it lives in memory alone."""

    def __init__(self, dispatcher: Any) -> None:
        function, self._compile = dispatcher.py_func, dispatcher.compile
        source, self._in_memory = Path(function.__code__.co_filename), dispatcher.overloads
        self._files = _Files(f"{source.stem}.{function.__qualname__}", function, source)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            if signature in self._in_memory or any(self._files.saved(signature)):
                return self._compile(signature)
            with compiling(), self._files.locked():
                return self._compile(signature)

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._files.saved(signature):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                saved_for, parts = pickle.loads(path.read_bytes())
                if saved_for == signature:
                    return compiler.CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # Addresses in this process.
            self._files.save(signature, serialize.dumps((signature, compiled._reduce())))


def cached(dispatcher: Any) -> Any:
    """As `njit(cache=True)`."""
    if hasattr(dispatcher, "py_func"):  # NUMBA_DISABLE_JIT leaves a plain function.
        dispatcher._cache = _Cache(dispatcher)
        dispatcher.compile = dispatcher._cache.compile
    return dispatcher


def _completion_mark() -> _Files:
    return _Files("complete", cached, *(set(_KERNELS.rglob("*.py")) - {Path(__file__)}))


def mark_complete() -> None:
    """Records that every kernel has been compiled."""
    mark = _completion_mark()
    if not any(mark.saved(())):
        mark.save((), b"")


def can_be_completed() -> bool:
    """Whether kernels are still to be compiled, and one process can save them for the others."""
    mark = _completion_mark()
    return not any(mark.saved(())) and mark.writable_folder() is not None
