"""Times contestants in turns, and keeps each one's best batch, which other load disturbs least."""

import timeit

import child
from rows import BINDINGS, CUBIND, SAFE

BATCH_SECONDS = 0.0003
LAYERS = (CUBIND, SAFE)


def best_ns(timers, rounds, size=None):
    """Nanoseconds a statement, for each timer."""
    if size is None:
        slowest = max(min(timer.repeat(2, 1)) for timer in timers.values())
        size = max(1, int(BATCH_SECONDS / slowest))
    seconds = [{name: timer.timeit(size) for name, timer in timers.items()} for _ in range(rounds)]
    return {name: round(min(turn[name] for turn in seconds) * 1e9 / size, 1) for name in timers}


def new_timer(statement, names, setup="pass"):
    return timeit.Timer(statement, setup, globals=names)


def over_peer(rows, ours):
    """For each row that both have: the time of `ours` over that of cuda.bindings."""
    return {
        row: cells[ours] / cells[BINDINGS]
        for row, cells in rows.items()
        if ours in cells and BINDINGS in cells
    }


def time_functions(script, rounds, environment=None):
    """Separates the functions that were timed from those whose made-up call went wrong."""
    messages, reason = child.run(script, {"rounds": rounds}, environment)
    if reason:
        return {"error": reason}
    results = dict(messages)
    return {
        "rows": {name: cells for name, cells in results.items() if "error" not in cells},
        "left out": {name: cells["error"] for name, cells in results.items() if "error" in cells},
    }
