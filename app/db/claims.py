"""Ownership of temporary entries under `incoming/`.

An entry's name encodes its kind, machine and process id. Cleanup can thus tell the service's
entries from a user's files, and a live owner from a dead one.
"""

import hashlib
import os
import re
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

ABANDONED_SECONDS = 3600
"""Without a write, for a process on another machine."""
_REUSED_SECONDS = 86_400
"""The same for one that seems to run here, since its id may have gone to another."""

Kind = Literal["upload", "change", "scratch"]

_NAME = re.compile(r"dagfit-(upload|change|scratch)-([0-9a-f]{16})-([0-9]{1,9})-([0-9a-z_.]+)")
_NOBODY = 0


class Claim(NamedTuple):
    path: Path
    subject: str


def name_for(kind: Kind, subject: str) -> str:
    return f"dagfit-{kind}-{_machine()}-{os.getpid()}-{subject}"


def give_up(path: Path) -> None:
    """Leave an entry to the next sweep, though this process lives on."""
    with suppress(OSError):
        path.rename(path.with_name(path.name.replace(f"-{os.getpid()}-", f"-{_NOBODY}-", 1)))


def abandoned(folder: Path, kind: Kind) -> Iterator[Claim]:
    """The entries of one kind whose process has died, or that have been idle too long."""
    for path in list(folder.iterdir()):
        if (parts := _NAME.fullmatch(path.name)) and parts[1] == kind:
            here, pid = parts[2] == _machine(), int(parts[3])
            gone = pid == _NOBODY or (here and not is_running(pid))
            if gone or idle_for(path, _REUSED_SECONDS if here else ABANDONED_SECONDS):
                yield Claim(path, parts[4])


def idle_for(path: Path, seconds: float) -> bool:
    try:
        return time.time() - path.lstat().st_mtime > seconds
    except FileNotFoundError:
        return False


def digest(text: str) -> str:
    """A hash that is short enough for a file name."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


@cache
def _machine() -> str:
    """Identifies this namespace of process ids. A host name would not, as containers share it."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        processes = Path("/proc/self/ns/pid").readlink()
        return digest(f"{socket.gethostname()} {boot} {processes}")
    except OSError:
        return digest(f"{socket.gethostname()} {uuid.getnode()}")


def is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(pid)
