"""The cores and the memory that this process may use: the machine's, or its container's."""

import math
import os

import proclimits
import psutil


def usable_cores() -> int:
    """A quota is rounded up, since a thread fewer would leave a part of it unused."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, math.ceil(proclimits.get_cpu_limit() or cores or 1))


def usable_memory() -> int:
    """In bytes."""
    total = psutil.virtual_memory().total
    # The limit alone: a sandbox may show it without the use that `get_memory_budget` needs too.
    return min(total, proclimits.describe().raw_memory_limit or total)


CORES = usable_cores()
MEMORY = usable_memory()
