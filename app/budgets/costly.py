"""What the costly requests of one API process share: admission, processes and disk."""

import asyncio
from contextlib import ExitStack

from app.budgets.admission import Admission
from app.budgets.process import RequestProcess, WarmProcesses
from app.db.store import Store
from app.errors import Unavailable
from app.processes.child import Died

_MOST_FILES_BEING_SENT = 128
_MOST_FULL_ANSWERS = 4
"""Answers on disk add up to this many times their limit. Any more keep their slots."""


class CostlyRequests:
    def __init__(self, store: Store) -> None:
        self.store, settings = store, store.settings
        self.admission = Admission(settings.heavy_request_slots, settings.request_memory_bytes)
        self.warm = WarmProcesses(settings)
        self._can_start = False
        self._starting: set[asyncio.Future[object]] = set()
        self._sizes_on_disk: list[int] = []

    def make_room(self) -> None:
        self.warm.shrink_to(self.admission.free_bytes)

    def keeps_on_disk(self, size: int, until: ExitStack) -> bool:
        """Whether an answer may wait for its client without a slot."""
        sizes, most = self._sizes_on_disk, self.store.settings.max_answer_bytes
        if len(sizes) >= _MOST_FILES_BEING_SENT or sum(sizes) + size > _MOST_FULL_ANSWERS * most:
            return False
        sizes.append(size)
        until.callback(sizes.remove, size)
        return True

    async def start(self, process: RequestProcess) -> None:
        self._starting.add(starting := process.start())
        try:
            await starting
        except Died:
            self._can_start = False
            raise Unavailable("no_process", "No process for costly requests can start.") from None
        finally:
            self._starting.remove(starting)
        self._can_start = True

    async def require_a_process(self) -> None:
        """Starts one, unless the last try has shown that it can. A start that hangs holds it up."""
        if self._starting:
            await asyncio.wait(self._starting)
        if not self._can_start:
            process = self.warm.take()
            try:
                await self.start(process)
            finally:
                if not self.warm.keep(process):
                    process.end()
