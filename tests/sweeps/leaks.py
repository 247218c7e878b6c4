"""Measures what repeating an action leaves behind, and reuses what has been freed."""

import gc
import sys

ROUNDS = 64
SMALLEST_ALLOCATION = 16


def assert_no_leak(standin, action, watched=(), rounds=ROUNDS):
    """Fails if each run of `action` keeps a Python object, malloc's memory or a reference.

    Caches and free lists fill up at first, so only growth that goes on counts as a leak.
    """

    def measure():
        references = sum(sys.getrefcount(item) for item in watched)
        return sys.getallocatedblocks(), standin.heap_in_use() // SMALLEST_ALLOCATION, references

    for attempt in range(8):
        if attempt > 1:
            gc.collect()
        before = measure()
        for _ in range(rounds):
            action()
        if attempt > 1:
            gc.collect()
        growth = [after - earlier for after, earlier in zip(measure(), before, strict=True)]
        if max(growth) < rounds / 2:
            return
    raise AssertionError(f"{rounds} rounds kept (objects, malloc units, references) = {growth}")


def churn():
    """Overwrites recently freed memory of every small size."""
    gc.collect(0)
    return [b"\xee" * size for size in range(1, 1200, 8) for _ in range(4)]
