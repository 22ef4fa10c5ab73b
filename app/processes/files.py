"""Handing an open file to the process at a pipe's other end. The two then share its position."""

import os
import sys
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import IO, BinaryIO

if sys.platform == "win32":
    from msvcrt import get_osfhandle, open_osfhandle


def send_file(pipe: Connection, file: IO[bytes], process: int) -> None:
    handle = file.fileno()
    if sys.platform == "win32":
        handle = get_osfhandle(handle)
    reduction.send_handle(pipe, handle, process)


def receive_file(pipe: Connection) -> BinaryIO:
    """It is at its start."""
    handle = reduction.recv_handle(pipe)
    if sys.platform == "win32":
        handle = open_osfhandle(handle, os.O_RDONLY)
    file = os.fdopen(handle, "rb")
    file.seek(0)
    return file
