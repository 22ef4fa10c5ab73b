"""Fits a process to its container, before any library has sized a pool or chosen a folder."""

import logging
import os
import sys
import tempfile
from contextlib import suppress
from multiprocessing.util import get_temp_dir
from pathlib import Path

from app.sizing import LEAST_MEMORY
from engine.limits import MIB
from engine.machine import CORES, MEMORY

_LONGEST_SOCKET_FOLDER = 70
"""A socket's path has up to 107 bytes, and Python adds two names to the folder."""


def size_thread_pools() -> None:
    """Arrow and BLAS read these as they load, and would otherwise count the host's cores."""
    os.environ.setdefault("OMP_NUM_THREADS", str(CORES))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The service never lets it use more.


def warn_of_little_memory() -> None:
    """The system kills without a word, so this line may be the only hint."""
    if MEMORY < LEAST_MEMORY:
        message = "There are %d MiB of memory. With less than %d, the service may be killed."
        logging.getLogger("dagfit").warning(message, MEMORY // MIB, LEAST_MEMORY // MIB)


def choose_temporary_folders(data_dir: Path) -> None:
    """A read-only root may have no /tmp. Files then go to the data folder, in children too."""
    system = _system_folder()
    files = system or data_dir.absolute() / "incoming"
    files.mkdir(parents=True, exist_ok=True)
    if sys.platform == "linux":
        # Not every volume can hold a socket, so the data folder comes last.
        _keep_sockets_in_one_of([system, Path("/dev/shm"), data_dir.absolute()])
    tempfile.tempdir = os.environ["TMPDIR"] = str(files)


def _system_folder() -> Path | None:
    """Python's last resort is the working directory, which is the user's and not ours."""
    with suppress(FileNotFoundError):
        if (folder := Path(tempfile.gettempdir())) != Path.cwd():
            return folder
    return None


def _keep_sockets_in_one_of(folders: list[Path | None]) -> None:
    """Children are forked by way of a socket. `multiprocessing` remembers its first folder."""
    for folder in folders:
        if folder and len(bytes(folder)) <= _LONGEST_SOCKET_FOLDER:
            tempfile.tempdir = str(folder)
            with suppress(OSError):
                get_temp_dir()
                return
    raise SystemExit(
        "There is no folder for a socket. Set TMPDIR to one that can be written, with a path of "
        f"up to {_LONGEST_SOCKET_FOLDER} bytes."
    )
