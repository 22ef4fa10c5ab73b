"""Parts of kernels."""

from typing import cast

from numba.extending import register_jitable

from engine.kernels import F


def inner(function: F) -> F:
    """Compiled only within the kernels that call it, which spares compiling an entry from Python.

    It counts no references to arrays, so it may not allocate one. Called from Python, it runs
    uncompiled.
    """
    return cast(
        F, register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function)
    )
