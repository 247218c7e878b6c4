"""Times the rows, on whichever libcuda.so.1 the environment leads to.

A cell holds the median and the quartiles of its batches, in nanoseconds a statement, or an error.
"""

import statistics

import child
import null_runtime
from contestants import Contestant
from ctypes_driver import Gpu
from rows import ROWS

# A batch stays well inside the driver's launch queue.
LARGEST_BATCH, SMALLEST_BATCH = 400, 20
BATCH_SECONDS = 0.004


def measure(rows, contestants, rounds, environment):
    """After a crash, a new process goes on without the cell or the contestant that caused it."""
    result = {"rows": {}}
    crashes = []
    while True:
        remaining = [row for row in rows if row not in result["rows"]]
        request = {"rows": remaining, "contestants": contestants, "rounds": rounds}
        messages, reason = child.run(__file__, request | {"crashes": crashes}, environment)
        trying = None
        for message in messages:
            trying = message.pop("trying", None)
            result["rows"] |= message.pop("rows", {})
            result |= message
        if reason is None:
            return result
        if trying is None:
            return result | {"error": reason}
        crashes.append([*trying, reason])


def _set_up(name, handles, crashes):
    if (None, name) in crashes:
        return {"error": crashes[None, name]}
    child.send({"trying": [None, name]})
    return child.attempt(Contestant, name, handles)


def _batch_seconds(gpu, timer, size):
    seconds = timer.timeit(size)
    gpu.call("cuCtxSynchronize")
    return seconds / size


def _warm_up(gpu, row, contestant):
    contestant.verify(row)
    timer = contestant.timer(row)
    seconds = min(_batch_seconds(gpu, timer, SMALLEST_BATCH) for _ in range(3))
    return {"timer": timer, "seconds": seconds}


def _summary(row, contestant, samples):
    contestant.verify(row)
    low, median, high = (round(1e9 * cut, 1) for cut in statistics.quantiles(samples, n=4))
    return {"ns": median, "quartiles": [low, high]}


def _interleave(gpu, timers, size, rounds, cells):
    samples = {name: [] for name in timers}
    for number in range(rounds):
        names = list(samples)
        for place in range(len(names)):
            name = names[(number + place) % len(names)]
            try:
                samples[name].append(_batch_seconds(gpu, timers[name], size))
            except Exception as error:
                cells[name] = {"error": child.describe(error)}
                del samples[name]
    return samples


def _time_row(gpu, row, contestants, rounds, crashes):
    cells = {}
    for name, contestant in contestants.items():
        if name not in ROWS[row].statements:
            continue
        if reason := crashes.get((row, name)) or crashes.get((row, None)):
            cells[name] = {"error": reason}
        elif isinstance(contestant, Contestant):
            child.send({"trying": [row, name]})
            cells[name] = child.attempt(_warm_up, gpu, row, contestant)
        else:
            cells[name] = {"error": f"set-up: {contestant['error']}"}
    timers = {name: cell["timer"] for name, cell in cells.items() if "timer" in cell}
    if timers:
        child.send({"trying": [row, None]})
        slowest = max(cells[name]["seconds"] for name in timers)
        size = max(SMALLEST_BATCH, min(LARGEST_BATCH, int(BATCH_SECONDS / slowest)))
        for name, samples in _interleave(gpu, timers, size, rounds, cells).items():
            cells[name] = child.attempt(_summary, row, contestants[name], samples)
    return cells


def main(rows, contestants, rounds, crashes):
    try:
        gpu = Gpu()
    except (OSError, RuntimeError) as error:
        child.send({"skipped": f"no usable GPU ({error})"})
        return
    child.send({"driver": gpu.describe()})
    null_runtime.load_if_in_use()
    handles = gpu.new_handles()
    crashes = {(row, name): reason for row, name, reason in crashes}
    ready = {name: _set_up(name, handles, crashes) for name in contestants}
    for row in rows:
        child.send({"rows": {row: _time_row(gpu, row, ready, rounds, crashes)}})


if __name__ == "__main__":
    main(**child.request())
