"""How the service divides the memory of its machine or container, unless settings say otherwise.

The model cache is served first, then the requests, and jobs have what is left.
"""

from engine.limits import MIB

AT_REST = 640 * MIB
"""The service's own processes (about 500 MiB), with room for connections and small requests."""
LEAST_MEMORY = 1280 * MIB
"""Below this the smallest useful shares add up to more than there is."""


def model_cache_bytes(memory: int) -> int:
    return _between(16 * MIB, (memory - AT_REST) // 8, 256 * MIB)


def request_memory_bytes(memory: int, model_cache: int, runs_jobs: bool) -> int:
    left = memory - AT_REST - model_cache
    return _between(256 * MIB, left // 2 if runs_jobs else left, 768 * MIB)


def job_memory_bytes(memory: int, for_questions: int) -> int:
    """For all jobs that run at once. for_questions: the two shares above, where there is an API."""
    return _between(256 * MIB, memory - AT_REST - for_questions, memory * 3 // 4)


def _between(least: int, wanted: int, most: int) -> int:
    return max(least, min(wanted, most))
