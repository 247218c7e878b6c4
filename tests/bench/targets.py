"""The speed targets, each a ratio of two figures of one run."""

import operator
import statistics
from dataclasses import dataclass

import footprint
import free_threading
import turns
from argument_kinds import GRAPH
from rows import (
    BINDINGS,
    CORE,
    CUBIND,
    CUPY,
    CUPY_ARRAYS,
    DROPS,
    FAILURE,
    FLAT_TENSORS,
    FLOOR,
    NEED_A_GPU,
    OPERATOR,
    ROWS,
    RUNTIME,
    SAFE,
    TYPED_TENSORS,
    V2,
    typed_launch,
)

# Two figures this close are a tie.
TIE = 1.03
# What plain_calls_over_floor gave in cubind 0.1.0, whose queued work kept nothing.
PLAIN_CALLS_BEFORE = 0.886
_RELATIONS = {"at most": operator.le, "at least": operator.ge, "below": operator.lt}


@dataclass
class Target:
    measure: str
    relation: str
    limit: float
    # By row, or under "" where there is only one; None for what was not measured.
    ratios: dict[str, float | None]

    def _measured(self):
        return {row: ratio for row, ratio in self.ratios.items() if ratio is not None}

    def misses(self):
        holds = _RELATIONS[self.relation]
        return {row: r for row, r in self._measured().items() if not holds(r, self.limit)}

    def worst(self):
        choose = min if self.relation == "at least" else max
        return choose(self._measured().values(), default=None)

    def verdict(self):
        measured, wanted = len(self._measured()), len(self.ratios)
        if self.misses():
            return "missed"
        if measured == 0:
            return "not measured"
        return "met" if measured == wanted else f"incomplete: {measured} of {wanted} rows"


def lookup(tree, *path):
    for key in path:
        if key not in tree:
            return None
        tree = tree[key]
    return tree


def _divide(top, bottom):
    return top / bottom if top is not None and bottom else None


def _rows_of(*names, runtime=False):
    """But for those on a framework's arrays, which have targets of their own."""
    rows = (row for row in ROWS if row.startswith(RUNTIME) == runtime and not ROWS[row].framework)
    return [row for row in rows if set(names) <= set(ROWS[row].statements)]


def _ratios(parts, driver, top, bottom, rows=None):
    def ns(row, name):
        return lookup(parts, driver, "rows", row, name, "ns")

    return {row: _divide(ns(row, top), ns(row, bottom)) for row in rows or _rows_of(top, bottom)}


def _mean_over_floor(parts, part="null", library="driver", limit=0.9):
    rows = _rows_of(CUBIND, FLOOR, runtime=library == "runtime")
    ratios = list(_ratios(parts, part, CUBIND, FLOOR, rows).values())
    mean = None if None in ratios else statistics.geometric_mean(ratios)
    measure = f"{part} {library}: cubind / floor, geometric mean of {len(ratios)} rows"
    return Target(measure, "at most", limit, {"": mean})


def _runtime_targets(parts):
    for part in "null", "real":
        yield _mean_over_floor(parts, part, "runtime", 1.05)
        ratios = _ratios(parts, part, CUBIND, BINDINGS, _rows_of(CUBIND, BINDINGS, runtime=True))
        yield Target(f"{part} runtime: cubind / cuda.bindings, every row", "at most", TIE, ratios)


def plain_calls_over_floor(parts):
    """The status calls that take only ints and plain handles, and so have nothing to keep."""
    rows = [*_rows_of(CUBIND, FLOOR), *_rows_of(CUBIND, FLOOR, runtime=True)]
    rows.remove(typed_launch(5))
    ratios = _ratios(parts, "null", CUBIND, FLOOR, rows).values()
    return None if None in ratios else statistics.geometric_mean(ratios)


def _call_targets(parts):
    yield _mean_over_floor(parts)
    measure = "status calls on ints and plain handles / floor, geometric mean"
    yield Target(
        measure, "at most", round(PLAIN_CALLS_BEFORE * TIE, 2), {"": plain_calls_over_floor(parts)}
    )
    for driver in "null", "real":
        ratios = _ratios(parts, driver, CUBIND, BINDINGS)
        yield Target(f"{driver} driver: cubind / cuda.bindings, every row", "at most", TIE, ratios)
    row = typed_launch(5)
    for peer, *bound in (FLOOR, "at most", 1.08), (CORE, "below", 1), (CUPY, "below", 1):
        (ratio,) = _ratios(parts, "real", CUBIND, peer, [row]).values()
        yield Target(f"real driver: cubind / {peer}, {row}", *bound, {"": ratio})
    rows = [row for row in _rows_of(SAFE, CUBIND) if not ROWS[row].creates]
    measure = "real driver: cubind.safe / cubind, calls that create nothing"
    yield Target(measure, "at most", 1.2, _ratios(parts, "real", SAFE, CUBIND, rows))
    rows = [row for row in rows if row.startswith("launch")] + [FLAT_TENSORS, TYPED_TENSORS]
    measure = "real driver: cubind.safe / cubind, launches"
    yield Target(measure, "at most", 1.05, _ratios(parts, "real", SAFE, CUBIND, rows))
    ratios = _ratios(parts, "real", SAFE, CORE, DROPS)
    yield Target("real driver: cubind.safe / cuda.core, create and drop", "below", 1, ratios)


def _operator_targets(parts):
    (ratio,) = _ratios(parts, "real", SAFE, FLOOR, [OPERATOR]).values()
    yield Target(f"{OPERATOR}: {SAFE} / floor", "at most", 1.15, {"": ratio})
    peers = [name for name in ROWS[OPERATOR].statements if name not in (SAFE, FLOOR)]
    ratios = {peer: _ratios(parts, "real", SAFE, peer, [OPERATOR])[OPERATOR] for peer in peers}
    yield Target(f"{OPERATOR}: {SAFE} / every peer", "at most", 0.5, ratios)


def _array_targets(parts):
    for ours in SAFE, CUBIND:
        rows = [FLAT_TENSORS, TYPED_TENSORS]
        ratios = _ratios(parts, "real", ours, FLOOR, rows)
        yield Target(f"three tensors: {ours} / floor", "at most", 1.15, ratios)
        ratios = {
            f"{row}: {peer}": ratio
            for peer in (BINDINGS, *NEED_A_GPU)
            for row, ratio in _ratios(parts, "real", ours, peer, rows).items()
        }
        yield Target(f"three tensors: {ours} / every peer", "below", 1, ratios)
        for peer, limit in (CUPY, 0.9), (BINDINGS, TIE):
            ratios = _ratios(parts, "real", ours, peer, [CUPY_ARRAYS])
            yield Target(f"three CuPy arrays: {ours} / {peer}", "at most", limit, ratios)


def _footprint_targets(parts):
    for measure, part, unit, limit in (
        ("import time", "import", "ms", 0.1),
        ("import time, driver and runtime", "import", "runtime ms", 0.1),
        ("import memory", "import", "MB", 0.25),
        ("installed size", "size", "MB", 0.5),
    ):
        ratio = _divide(lookup(parts, part, CUBIND, unit), lookup(parts, part, BINDINGS, unit))
        yield Target(f"{measure}: cubind / cuda.bindings", "at most", limit, {"": ratio})


def _scaling_targets(parts):
    ratios = {
        row: _divide(cell.get("threads"), cell.get("processes"))
        for row, cell in parts.get("nvrtc", {}).items()
        if row.startswith(CUBIND)
    }
    yield Target("NVRTC: speed-up of threads / of processes", "at least", 0.9, ratios)
    rates = lookup(parts, "free-threaded", "rows") or {}
    ratios = {
        row: _divide(lookup(rates, row, "two"), lookup(rates, row, "one"))
        for row in free_threading.ROWS
    }
    yield Target("free-threaded Python: two threads / one", "at least", 1.7, ratios)


def growth(scaling):
    rows = scaling.get("rows", {})
    return {row: cell["many"] / cell["few"] for row, cell in rows.items() if "few" in cell}


def _function_targets(parts):
    rows = lookup(parts, "functions", "rows") or {}
    for layer, limit in (CUBIND, 0.42), (SAFE, 0.5):
        ratios = turns.over_peer(rows, layer).values()
        mean = statistics.geometric_mean(ratios) if ratios else None
        measure = f"every function: {layer} / cuda.bindings, geometric mean"
        yield Target(measure, "at most", limit, {"": mean})
    measure = "every function: cubind / cuda.bindings"
    yield Target(measure, "at most", 1.1, turns.over_peer(rows, CUBIND))
    ratios = turns.over_peer(lookup(parts, "nvml", "rows") or {}, CUBIND).values()
    mean = statistics.geometric_mean(ratios) if ratios else None
    yield Target("NVML: cubind / cuda.bindings, geometric mean", "at most", 1, {"": mean})
    ratios = _ratios(parts, "null", CUBIND, V2)
    yield Target(f"null driver: cubind / {V2}, every row", "at most", TIE, ratios)


def _argument_targets(parts):
    rows = lookup(parts, "arguments", "rows") or {}
    for layer, limit in (CUBIND, 1.5), (SAFE, 3):
        ratios = turns.over_peer(rows, layer)
        ratios = {row: ratio for row, ratio in ratios.items() if row != GRAPH}
        yield Target(f"every kind of argument: {layer} / cuda.bindings", "at most", limit, ratios)
    ratio = turns.over_peer(rows, SAFE).get(GRAPH)
    yield Target(f"{GRAPH}: cubind.safe / cuda.bindings", "at most", 2, {"": ratio})
    for part in "null", "real":
        (ratio,) = _ratios(parts, part, SAFE, BINDINGS, [FAILURE]).values()
        measure = f"{part} driver: cubind.safe / cuda.bindings, {FAILURE}"
        yield Target(measure, "at most", 3, {"": ratio})
    measure = "time for an item: among many / among 100"
    yield Target(measure, "at most", 2, growth(parts.get("scaling", {})))
    for names, limit in (turns.LAYERS, 0.45), (footprint.SWITCHED, 0.6):
        peer = lookup(parts, "process", BINDINGS, "ms")
        ratios = {name: _divide(lookup(parts, "process", name, "ms"), peer) for name in names}
        yield Target(f"a whole process / cuda.bindings: {names[0]}", "at most", limit, ratios)


def _queued_targets(parts):
    for row, limit in (
        ("three own allocations", 1.1),
        ("three tensors, current stream", 1.15),
        ("three tensors, another stream", 1.45),
        ("pipeline, default pool", 1.05),
        ("pipeline, default pool, ten times as long", 1.05),
        ("pipeline, pool that keeps its memory", 1.05),
    ):
        ratio = _divide(*(lookup(parts, "queued", row, key) for key in ("ours", "baseline")))
        yield Target(f"queued work: {row}", "at most", limit, {"": ratio})


def evaluate(parts):
    return [
        *_function_targets(parts),
        *_argument_targets(parts),
        *_call_targets(parts),
        *_array_targets(parts),
        *_operator_targets(parts),
        *_queued_targets(parts),
        *_runtime_targets(parts),
        *_footprint_targets(parts),
        *_scaling_targets(parts),
    ]
