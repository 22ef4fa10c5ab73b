"""Parts of kernels."""

from collections.abc import Callable
from typing import cast

import numpy as np
from numba.extending import register_jitable

from engine.kernels import F

signed = cast(Callable[[object], int], np.int64)
"""Compiled, `int` leaves an unsigned number unsigned, and mixing the two kinds gives a float."""


def inner(function: F) -> F:
    """Compiled only within the kernels that call it, which spares compiling an entry from Python.

    It counts no references to arrays, so it may not allocate one. Called from Python, it runs
    uncompiled.
    """
    return cast(
        F, register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function)
    )


def inlined(function: F) -> F:
    """An inner part that returns a view, which it can only do as part of its caller."""
    return cast(F, register_jitable(inline="always", _nrt=True)(function))


def fused(function: F) -> F:
    """An inner part that is merged into its callers, since passing its many arrays would cost more
    than its work."""
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(F, register_jitable(**options)(function))
