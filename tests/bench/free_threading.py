"""Calls a second on two threads against one, without a GIL. Each thread has its own handles."""

import platform
import statistics
import sys
import threading
import time
import timeit
from concurrent.futures import ThreadPoolExecutor

import child
from contestants import Contestant
from ctypes_driver import Gpu
from rows import CUBIND, typed_launch

ROWS = ("get current context", "event record", "alloc and free, async", typed_launch(5))
# Shows what the machine and the interpreter allow.
CONTROL = "Python alone"
BATCH = 2000


def _rate(row, barrier, seconds):
    if row == CONTROL:
        timer = timeit.Timer("[0.5, 1.5].pop() + 1")
    else:
        # Made here, because a reference count is cheapest on the thread that made the object.
        contestant = Contestant(CUBIND, Gpu().new_handles())
        contestant.verify(row)
        timer = contestant.timer(row)
    timer.timeit(BATCH)
    barrier.wait(child.TIME_LIMIT / 20)
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        timer.timeit(BATCH)
        calls += BATCH
    return calls / elapsed


def _total_rate(row, threads, seconds):
    barrier = threading.Barrier(threads)
    with ThreadPoolExecutor(threads) as pool:
        jobs = [pool.submit(_rate, row, barrier, seconds) for _ in range(threads)]
    return sum(job.result() for job in jobs)


def _scaling(row, seconds, rounds):
    samples = [[_total_rate(row, threads, seconds) for threads in (1, 2)] for _ in range(rounds)]
    one, two = map(statistics.median, zip(*samples, strict=True))
    return {"one": one, "two": two}


def main(seconds, rounds):
    import cubind.driver  # noqa: F401 (an import can turn the GIL on)

    if getattr(sys, "_is_gil_enabled", lambda: True)():
        return {"error": "that Python runs with the GIL"}
    return {
        "python": platform.python_version(),
        "rows": {row: child.attempt(_scaling, row, seconds, rounds) for row in (*ROWS, CONTROL)},
    }


if __name__ == "__main__":
    child.send(main(**child.request()))
