"""Whether the time for an item grows with their number, and what live graphs cost a collection."""

import gc
import timeit

import argument_kinds
import child
import turns
from argument_kinds import GRAPH_KIND, kinds_in_release

FEW = 100


def _each_item(contestant, kind, many, rounds):
    timers = {n: argument_kinds.timer(contestant, kind, n) for n in (FEW, many)}
    few, many = (turns.best_ns({n: timer}, rounds)[n] / n for n, timer in timers.items())
    return {"few": few, "many": many}


def _collection_ns(make, count, rounds):
    def best():
        return min(timeit.repeat(gc.collect, number=1, repeat=rounds))

    before = best()
    alive = [make() for _ in range(count)]
    return max(0, best() - before) * 1e9 / len(alive)


def _collection(safe, many, rounds):
    """The yardstick is the least that a Python object with one reference can cost."""
    driver, node = safe.names["driver"], safe.names["node"]

    def new_graph():
        graph = driver.cuGraphCreate(0)
        driver.cuGraphAddKernelNode(graph, [], node)
        return graph

    makers = {"list": lambda: [safe], "graph": new_graph}
    return {name: _collection_ns(make, many, rounds) for name, make in makers.items()}


def main(many, rounds):
    contestants = argument_kinds.new_contestants(*turns.LAYERS)
    kinds = {name: kind for name, kind in kinds_in_release().items() if "bytes" not in name}
    rows = {
        f"{name}, {contestant.name}": child.attempt(_each_item, contestant, kind, many, rounds)
        for name, kind in (kinds | {"nodes of a graph": GRAPH_KIND}).items()
        for contestant in contestants
    }
    return {"many": many, "rows": rows, "collection": _collection(contestants[-1], many, rounds)}


if __name__ == "__main__":
    child.send(main(**child.request()))
