"""Arrow's strings as the arrays that kernels take."""

from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Element = TypeVar("Element", bound=np.generic)


def pooled(size: int, kind: type[Element]) -> NDArray[Element]:
    """Uninitialised, from Arrow's pool. That reuses pages, where NumPy would map new ones."""
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(kind).itemsize), kind)


def read_only(array: NDArray[Element]) -> NDArray[Element]:
    """Arrow's buffers may or may not be, and a kernel would be compiled for each case."""
    view = array.view()
    view.flags.writeable = False
    return view


def text_and_starts(strings: pa.StringArray) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    """String i is text[starts[i] : starts[i + 1]]."""
    _, offsets, text = strings.buffers()
    starts = np.frombuffer(offsets, np.uint32, len(strings) + 1, 4 * strings.offset)
    return read_only(np.frombuffer(text or b"", np.uint8)), read_only(starts)
