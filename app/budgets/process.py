"""A request process as the API sees it, and the few that are kept warm between requests."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from app.budgets.admission import PROCESS_BYTES
from app.budgets.bodies import Body
from app.budgets.messages import RelayedRequest, WholeAnswer
from app.processes.child import Child, Died
from app.processes.files import receive_file, send_file
from app.processes.forkserver import run_request_process
from app.settings import Settings
from engine.limits import MIB

_MOST_BYTES_KEPT = 160 * MIB
"""One that holds more after a request is ended, which gives the memory back."""
_SECONDS_KEPT = 60

T = TypeVar("T")


class RequestProcess:
    """It answers one request at a time. Its pipe is used by one thread, which it alone has."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, "request-process")
        self._child: Child | None = None
        self._ending: asyncio.Future[None] | None = None

    @property
    def usable(self) -> bool:
        return self._ending is None and self._child is not None and self._child.usable

    @property
    def compiling(self) -> bool:
        return self._child is not None and self._child.compiling

    @property
    def bytes_taken(self) -> int:
        return self._child.bytes_taken if self._child else 0

    def start(self) -> asyncio.Future[object]:
        """Raises `Died`, as the two below do."""
        return self._on_thread(self._start)

    async def begin(self, request: RelayedRequest, body: Body) -> Any:
        """Returns the first message."""
        return await self._on_thread(self._begin, request, body)

    async def receive(self, reply: bool = False) -> Any:
        """reply: first let it go on, after a `Needs`."""
        return await self._on_thread(self._receive, reply)

    def end(self) -> asyncio.Future[None]:
        """Kills it. Done when its memory is free."""
        if self._ending is None:
            if self._child:
                self._child.kill()
            self._ending = self._on_thread(self._close)
            self._thread.shutdown(wait=False)
        return self._ending

    def _on_thread(self, work: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(work, *arguments))

    def _start(self) -> Child:
        self._child = self._child or Child(run_request_process, self._settings)
        return self._child

    def _begin(self, request: RelayedRequest, body: Body) -> Any:
        child = self._start()
        child.send(request)
        if request.content is None:
            with suppress(OSError):  # A dead child shows at `receive`.
                send_file(child.pipe, body.file, child.pid)
        return self._receive(reply=False)

    def _receive(self, reply: bool) -> Any:
        if self._child is None:
            raise Died(None)
        if reply:
            self._child.send(None)
        message = self._child.receive(None)
        if isinstance(message, WholeAnswer) and message.body is None:
            try:
                return message._replace(body=receive_file(self._child.pipe))
            except (EOFError, OSError):
                raise Died(None) from None
        return message

    def _close(self) -> None:
        if self._child:
            self._child.close()


class WarmProcesses:
    """Idle ones, with the models and plans that they have cached. The last used is used first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: dict[RequestProcess, tuple[int, asyncio.TimerHandle]] = {}

    def take(self, fresh: bool = False) -> RequestProcess:
        while self._idle and not fresh:
            process, (_, expiry) = self._idle.popitem()
            expiry.cancel()
            if process.usable:
                return process
            process.end()
        return RequestProcess(self._settings)

    def keep(self, process: RequestProcess) -> bool:
        if not process.usable or (taken := process.bytes_taken) > _MOST_BYTES_KEPT:
            return False
        expiry = asyncio.get_running_loop().call_later(_SECONDS_KEPT, self._end, process)
        self._idle[process] = PROCESS_BYTES + taken, expiry
        return True

    def shrink_to(self, memory: int) -> None:
        while self._idle and sum(size for size, _ in self._idle.values()) > memory:
            self._end(next(iter(self._idle)))

    def _end(self, process: RequestProcess) -> None:
        self._idle.pop(process)[1].cancel()
        process.end()
