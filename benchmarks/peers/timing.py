"""How a peer in Python reports: its median seconds, and then the numbers of its answer."""

import statistics
import sys
import time


def timed(work):
    """Five runs, or more to fill a second, but only those that begin within ten seconds."""
    times = []
    while (len(times) < 5 or sum(times) < 1) and sum(times) < 10:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def main(*tasks):
    seconds, answer = {task.__name__: task for task in tasks}[sys.argv[1]](*sys.argv[2:])
    print(seconds, *answer)
