"""The memory that the jobs of one worker share.

What a fit will take is not known in advance. So when those that run pass the budget together, one
gives way, and starts again when there is room. The oldest never does, so every job gets its turn.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class Share:
    """One job's. rival: the job that it has given way to."""

    taken: int = 0
    rival: "Share | None" = None
    ended: threading.Event = field(default_factory=threading.Event)


class JobMemory:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._lock = threading.Lock()
        self._shares: list[Share] = []  # The oldest first.

    @contextmanager
    def share(self) -> Iterator[Share]:
        with self._lock:
            self._shares.append(share := Share())
        try:
            yield share
        finally:
            with self._lock:
                self._shares.remove(share)
            share.ended.set()

    def must_give_way(self, share: Share, taken: int) -> bool:
        """Notes what a job has now. If true, it must free that, and wait for its rival's end."""
        with self._lock:
            share.taken = taken
            holding = [each for each in self._shares if each.taken]
            if len(holding) < 2 or sum(each.taken for each in holding) <= self._budget:
                return False
            if share is not _largest(holding[1:]):
                return False
            holding.remove(share)
            share.taken, share.rival = 0, _largest(holding)
            return True


def _largest(shares: list[Share]) -> Share:
    return max(shares, key=lambda share: share.taken)
