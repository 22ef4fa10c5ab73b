"""What this process may use: its machine's or container's cores and memory, and instructions."""

import math
import os

import proclimits
import psutil

_X86_64_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse4.2 xsave"


def usable_cores() -> int:
    """A quota is rounded up, since a thread fewer would leave a part of it unused."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, math.ceil(proclimits.get_cpu_limit() or cores or 1))


def usable_memory() -> int:
    """In bytes."""
    total = psutil.virtual_memory().total
    # The limit alone: a sandbox may show it without the use that `get_memory_budget` needs too.
    return min(total, proclimits.describe().raw_memory_limit or total)


def portable_processors() -> list[str]:
    """LLVM's names for the families whose code this processor runs, the fastest first."""
    from llvmlite import binding

    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on every system.
        return ["generic"]
    modern = all(features.get(name) for name in _X86_64_V3.split())
    return ["x86-64-v3", "generic"] if modern else ["generic"]


CORES = usable_cores()
MEMORY = usable_memory()
