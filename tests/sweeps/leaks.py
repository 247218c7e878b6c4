"""Measures what repeating an action leaves behind, and reuses what has been freed."""

import gc
import sys
from array import array

ROUNDS = 64
NOISE = 2000  # the most growth that any number of rounds may show
SMALLEST_ALLOCATION = 16

# The cache of attribute look-ups keeps up to 4096 names alive.
clear_caches = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


def assert_no_leak(standin, action, watched=(), rounds=ROUNDS):
    """Fails if each run of `action` keeps a Python object, malloc's memory or a reference.

    Caches and free lists fill up at first, so only growth that goes on counts as a leak.
    """

    def measure():
        clear_caches()
        references = sum(sys.getrefcount(item) for item in watched)
        return sys.getallocatedblocks(), standin.heap_in_use() // SMALLEST_ALLOCATION, references

    before = array("q", [0] * 3)  # in place, so that the measurement is no growth itself
    for attempt in range(8):
        if attempt > 1:
            gc.collect()
            gc.freeze()  # Later collections need not look at these survivors again.
        before[:] = array("q", measure())
        for _ in range(rounds):
            action()
        if attempt > 1:
            gc.collect()
        now = measure()
        growth = [after - earlier for after, earlier in zip(now, before, strict=True)]
        if max(growth) < min(rounds / 2, NOISE):
            return
    raise AssertionError(f"{rounds} rounds kept (objects, malloc units, references) = {growth}")


def churn():
    """Overwrites recently freed memory of every small size."""
    gc.collect(0)
    return [b"\xee" * size for size in range(1, 1200, 8) for _ in range(4)]
