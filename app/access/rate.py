"""The rate limit: a token bucket for each caller, which holds one second's requests."""

import math
import time

from cachetools import LRUCache

from app.errors import TooMany

_MOST_CALLERS = 10_000


class RateLimiter:
    def __init__(self, per_second: float) -> None:
        self._per_second, self._burst = per_second, max(per_second, 1)
        self._buckets: LRUCache[str, list[float]] = LRUCache(_MOST_CALLERS)

    def count(self, caller: str) -> None:
        now = time.monotonic()
        if (bucket := self._buckets.get(caller)) is None:
            bucket = self._buckets[caller] = [self._burst, now]
        tokens = min(bucket[0] + (now - bucket[1]) * self._per_second, self._burst)
        bucket[:] = tokens - (tokens >= 1), now
        if tokens < 1:
            raise TooMany(
                "rate_limited",
                f"That is over {self._per_second:,g} requests a second "
                "(max_requests_per_second). Slow down, or send many rows in one request.",
                retry_after=math.ceil((1 - tokens) / self._per_second),
            )
