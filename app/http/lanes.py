"""Heavy requests take turns, so that threads and memory are left for the small ones."""

from contextlib import AbstractAsyncContextManager, nullcontext

from fastapi import Request

LARGE_BYTES = 2**18


def turn(request: Request, heavy: bool) -> AbstractAsyncContextManager[None]:
    return request.app.state.heavy_turns if heavy else nullcontext()
