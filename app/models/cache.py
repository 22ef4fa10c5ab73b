"""An LRU cache bounded by bytes, for values that are costly to load and grow while in use."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import islice
from typing import Generic, Protocol, TypeVar
from weakref import WeakValueDictionary

from engine.cost import checkpoint

_LIKELY_IN_USE = 8
_SECONDS_BETWEEN_WEIGHINGS = 0.25
_SECONDS_BETWEEN_CHECKPOINTS = 0.05


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)


class Cache(Generic[T]):
    """Evicts the least recently used value first, and never keeps one larger than the cache."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self.nbytes = most_bytes, 0
        self._lock = threading.Lock()
        self._held: OrderedDict[Hashable, T] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}
        self._loading: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._all_measured_at = 0.0

    def __len__(self) -> int:
        return len(self._held)

    def get(self, key: Hashable, load: Callable[[], T]) -> T:
        """One caller loads while the others wait. If it fails or is interrupted, the next tries."""
        with self._lock:
            if (found := self._used(key)) is not None:
                return found
            turn = self._loading.setdefault(key, threading.Lock())
        while not turn.acquire(timeout=_SECONDS_BETWEEN_CHECKPOINTS):
            checkpoint()
        try:
            with self._lock:
                if (found := self._used(key)) is not None:
                    return found
            loaded = load()
            with self._lock:
                self._held[key] = loaded
                self._used(key)
            return loaded
        finally:
            turn.release()

    def _used(self, key: Hashable) -> T | None:
        if (found := self._held.get(key)) is not None:
            self._held.move_to_end(key)
            self._measure_and_evict()
        return found

    def _measure_and_evict(self) -> None:
        """Measure the most recently used values, which may have grown, and periodically all."""
        count: int | None = _LIKELY_IN_USE
        if (now := time.monotonic()) > self._all_measured_at + _SECONDS_BETWEEN_WEIGHINGS:
            count, self._all_measured_at = None, now
        for key, held in list(islice(reversed(self._held.items()), count)):
            size = held.nbytes
            self.nbytes += size - self._sizes.get(key, 0)
            self._sizes[key] = size
            if size > self._most_bytes:
                self._drop(key)
        while self.nbytes > self._most_bytes:
            self._drop(next(iter(self._held)))

    def _drop(self, key: Hashable) -> None:
        del self._held[key]
        self.nbytes -= self._sizes.pop(key)
