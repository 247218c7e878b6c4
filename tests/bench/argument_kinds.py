"""Times each kind of argument at several sizes, and the peer's own objects."""

import importlib

import numpy as np

import child
import turns
from contestants import Contestant
from ctypes_driver import Gpu
from rows import BINDINGS, CUBIND, SAFE

SIZES = (1, 100, 10_000)
GRAPH = "building a graph of 1,000 kernels"

# A kind has the code that makes its `n` items, the statement, and the statement in cubind.safe.
# `peer` is cuda.bindings.driver.
_NODES = (
    "driver.cuGraphAddEmptyNode(graph, items, n)",
    "driver.cuGraphAddEmptyNode(graph, items)",
)
_POINTERS = (
    "driver.cuMemDiscardBatchAsync(items, sizes, n, 0, stream)",
    "driver.cuMemDiscardBatchAsync(items, sizes, 0, stream)",
)
_SIZES = (
    "driver.cuMemDiscardBatchAsync(pointers, items, n, 0, stream)",
    "driver.cuMemDiscardBatchAsync(pointers, items, 0, stream)",
)
_OPERATIONS = (
    "driver.cuStreamBatchMemOp(stream, n, items, 0)",
    "driver.cuStreamBatchMemOp(stream, items, 0)",
)
_NEW_OPERATIONS = """
items = [{}.CUstreamBatchMemOpParams() for _ in range(n)]
for item in items:
    item.operation = {}.CUstreamBatchMemOpType.CU_STREAM_MEM_OP_WRITE_VALUE_32
    item.writeValue.address = {}
"""
_ALL_NODES = "driver.cuGraphGetNodes(n, n)", "driver.cuGraphGetNodes(n)"
_COPY = (
    "driver.cuMemcpyHtoDAsync(1, items, n, stream)",
    "driver.cuMemcpyHtoDAsync(1, items, stream)",
)
KINDS = {
    "a list of handles": ("items = [driver.CUgraphNode(4096 + i) for i in range(n)]", *_NODES),
    "a list of owners": (
        "items = [driver.cuGraphAddEmptyNode(graph, [], 0)[1] for _ in range(n)]",
        *_NODES,
        "items = [driver.cuGraphAddEmptyNode(graph, []) for _ in range(n)]",
    ),
    "a list of pointers": ("items = pointers", *_POINTERS),
    "a list of ints": ("items = sizes", *_SIZES),
    "ints in a NumPy array": ("items = np.array(sizes, np.uint64)", *_SIZES),
    "a list of structs": (_NEW_OPERATIONS.format("driver", "driver", 4096), *_OPERATIONS),
    "structs with an owner": (_NEW_OPERATIONS.format("driver", "driver", "memory"), *_OPERATIONS),
    "handles returned": ("", *_ALL_NODES),
    "bytes": ("items = bytes(n)", *_COPY),
    "bytes in a NumPy array": ("items = np.zeros(n, np.uint8)", *_COPY),
    "the peer's handles": ("items = [peer.CUgraphNode(4096 + i) for i in range(n)]", *_NODES),
    "the peer's pointers": ("items = [peer.CUdeviceptr(4096 + i) for i in range(n)]", *_POINTERS),
    "the peer's structs": (_NEW_OPERATIONS.format("peer", "peer", 4096), *_OPERATIONS),
}
_SHARED = """
graph = driver.cuGraphCreate(0)
graph = graph[1] if isinstance(graph, tuple) else graph
pointers, sizes = [driver.CUdeviceptr(4096 + i) for i in range(n)], list(range(1000, 1000 + n))
"""
_BUILD = (
    "graph = driver.cuGraphCreate(0)[1]; last = []\n"
    "for _ in range(n): last = [driver.cuGraphAddKernelNode(graph, last, len(last), node)[1]]\n"
    "driver.cuGraphDestroy(graph)",
    "graph = driver.cuGraphCreate(0); last = []\n"
    "for _ in range(n): last = [driver.cuGraphAddKernelNode(graph, last, node)]\n"
    "del graph, last",
)
GRAPH_KIND = ("", *_BUILD)
_SINGLE = {
    "the peer's pointer": (
        "given = peer.CUdeviceptr(4096)",
        *["driver.cuMemsetD8Async(given, 0, 64, stream)"] * 2,
    ),
    "the peer's stream and event": (
        "given, marker = peer.CUstream(stream_int), peer.CUevent(event_int)",
        *["driver.cuEventRecord(marker, given)"] * 2,
    ),
    "the peer's struct": (
        "given = peer.CUlaunchConfig()",
        "driver.cuLaunchKernelEx(given, k5, packed, 0)",
        "driver.cuLaunchKernelEx(given, k5, packed)",
    ),
    "the peer's enum": (
        "given = peer.CUdevice_attribute(16)",
        *["driver.cuDeviceGetAttribute(given, 0)"] * 2,
    ),
    "a NumPy integer as a pointer": (
        "given = np.uint64(4096)",
        *["driver.cuMemsetD8Async(given, 0, 64, stream)"] * 2,
    ),
}


def timer(contestant, kind, n):
    setup, status, safe, safe_setup = (*kind, kind[0])[:4]
    peer = importlib.import_module(f"{BINDINGS}.driver")
    names = contestant.names | {"n": n, "np": np, "peer": peer}
    exec(_SHARED + (safe_setup if contestant.name == SAFE else setup), names)
    if contestant.name != SAFE:
        turns.new_timer(status, contestant.checked(names)).timeit(1)
    return turns.new_timer(safe if contestant.name == SAFE else status, names)


def _row(contestants, kind, n, rounds):
    timers = {}
    for contestant in contestants:
        try:
            timers[contestant.name] = timer(contestant, kind, n)
        except TypeError:
            if contestant.name != BINDINGS:
                raise
            # It takes no array for a list, so its users write tolist().
            lists = kind[0], kind[1].replace("items", "items.tolist()"), kind[2]
            timers[contestant.name] = timer(contestant, lists, n)
    return turns.best_ns(timers, rounds)


def kinds_in_release():
    """CUDA 12 has no cuMemDiscardBatchAsync."""
    driver = importlib.import_module(f"{CUBIND}.driver")
    return {
        name: kind
        for name, kind in KINDS.items()
        if hasattr(driver, kind[1].removeprefix("driver.").partition("(")[0])
    }


def new_contestants(*names):
    handles = Gpu().new_handles()
    return [Contestant(name, handles) for name in names]


def main(rounds):
    contestants = new_contestants(CUBIND, SAFE, BINDINGS)
    cases = {
        f"{name} ({n:,})": (kind, n) for name, kind in kinds_in_release().items() for n in SIZES
    }
    cases |= {name: (kind, 1) for name, kind in _SINGLE.items()} | {GRAPH: (GRAPH_KIND, 1000)}
    return {
        "rows": {
            name: child.attempt(_row, contestants, *case, rounds) for name, case in cases.items()
        }
    }


if __name__ == "__main__":
    child.send(main(**child.request()))
