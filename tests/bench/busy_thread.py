"""The price of releasing the GIL: a thread that is busy in Python keeps it for a switch interval.

The figures are means: many calls get the GIL straight back, so a median would hide the waits.
"""

import ctypes
import sys
import threading
import time

import child
import ctypes_driver
from contestants import Contestant
from rows import CTYPES

ROW = "event record"
KEEPS_THE_GIL = "ctypes, keeping the GIL"
SWITCH_INTERVALS = {"busy, 5 ms switch interval": 5e-3, "busy, 0.1 ms": 1e-4}


def _mean_ns(timer, seconds):
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        # Batches grow with the count, so that neither the clock nor the last batch matters.
        batch = min(1 + calls // 100, 100)
        timer.timeit(batch)
        calls += batch
    return 1e9 * elapsed / calls


def _beside_a_busy_thread(timer, seconds):
    stop = threading.Event()

    def spin():
        while not stop.is_set():
            pass

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        return _mean_ns(timer, seconds)
    finally:
        stop.set()
        thread.join()


def _measure(name, handles, seconds):
    contestant = Contestant(CTYPES if name == KEEPS_THE_GIL else name, handles)
    if name == KEEPS_THE_GIL:
        contestant.names["driver"] = ctypes_driver.load(ctypes.PyDLL)
    contestant.verify(ROW)
    timer = contestant.timer(ROW)
    result = {"alone": _mean_ns(timer, seconds / 4)}
    for label, interval in SWITCH_INTERVALS.items():
        sys.setswitchinterval(interval)
        result[label] = _beside_a_busy_thread(timer, seconds)
    return result


def main(contestants, seconds):
    handles = ctypes_driver.Gpu().new_handles()
    names = [*contestants, KEEPS_THE_GIL]
    return {name: child.attempt(_measure, name, handles, seconds) for name in names}


if __name__ == "__main__":
    child.send(main(**child.request()))
