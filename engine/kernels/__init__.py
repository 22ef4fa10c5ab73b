"""All compiled code. Each kernel has a plain twin in the tests as its oracle."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

from engine.kernels.cache import cached

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """Compile on first call, cache on disk, and release the GIL while running."""
    return cast(F, cached(njit(nogil=True, error_model="numpy")(function)))


def summing_kernel(function: F) -> F:
    """A kernel whose sums may be reordered, which lets them vectorise.

    Infinities and NaN keep their meaning, unlike under numba's full `fastmath`.
    """
    compiler = njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    return cast(F, cached(compiler(function)))
