"""What cubind.safe's lifetimes cost beside the status module, on a real GPU. Run this file.

The two take turns, and each figure is the median of its turns in nanoseconds a call.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[1] / "gpu")]

from cubind import driver as status
from cubind.safe import driver as cu
from graphs_in_use import work
from harness import primary_context
from safe_harness import own_kernel
from toolchain import ok

TURNS = 41


def compare(name, safe_call, status_call, calls=400, turns=TURNS):
    times = {safe_call: [], status_call: []}
    for _ in range(turns):
        for call, taken in times.items():
            cu.cuCtxSynchronize()
            start = time.perf_counter_ns()
            for _ in range(calls):
                call()
            taken.append((time.perf_counter_ns() - start) / calls)
    ours, plain = (statistics.median(taken) for taken in times.values())
    print(f"| {name} | {plain:,.0f} | {ours:,.0f} | {ours / plain:.2f} |")


def plain_graph(params, count=1):
    graph, nodes = ok(status.cuGraphCreate(0)), []
    for _ in range(count):
        nodes = [ok(status.cuGraphAddKernelNode(graph, nodes, len(nodes), params))]
    return graph, nodes[0]


def owned_graph(params, count=1):
    graph, nodes = cu.cuGraphCreate(0), []
    for _ in range(count):
        nodes = [cu.cuGraphAddKernelNode(graph, nodes, params)]
    return graph, nodes[0]


def compare_calls(stream, memory, function):
    event, four = cu.cuEventCreate(2), np.int32(4)
    plain_stream, plain_event = cu.CUstream(int(stream)), cu.CUevent(int(event))
    address, plain_function = cu.CUdeviceptr(int(memory)), cu.CUfunction(int(function))
    owners, handles = ((memory, four), (None, None)), ((address, four), (None, None))
    compare(
        "cuDeviceGetAttribute",
        lambda: cu.cuDeviceGetAttribute(1, 0),
        lambda: status.cuDeviceGetAttribute(1, 0),
    )
    compare(
        "cuStreamQuery",
        lambda: cu.cuStreamQuery(stream),
        lambda: status.cuStreamQuery(plain_stream),
    )
    compare(
        "cuEventRecord",
        lambda: cu.cuEventRecord(event, stream),
        lambda: status.cuEventRecord(plain_event, plain_stream),
    )
    compare(
        "cuStreamWaitEvent",
        lambda: cu.cuStreamWaitEvent(stream, event, 0),
        lambda: status.cuStreamWaitEvent(plain_stream, plain_event, 0),
    )
    compare(
        "cuMemsetD32Async",
        lambda: cu.cuMemsetD32Async(memory, 0, 1, stream),
        lambda: status.cuMemsetD32Async(address, 0, 1, plain_stream),
    )
    compare(
        "cuLaunchKernel",
        lambda: cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, owners),
        lambda: status.cuLaunchKernel(
            plain_function, 1, 1, 1, 1, 1, 1, 0, plain_stream, handles, 0
        ),
    )


def compare_graphs(stream, memory, function):
    params = work.kernel(function, memory, np.int32(4)).given
    (graph, node), (their_graph, their_node) = owned_graph(params), plain_graph(params)
    ours, theirs = cu.cuGraphInstantiate(graph, 0), ok(status.cuGraphInstantiate(their_graph, 0))
    for name, executable in (("the same executable", ours), ("each its own", theirs)):
        compare(
            f"cuGraphLaunch, {name}",
            lambda: cu.cuGraphLaunch(ours, stream),
            lambda executable=executable: status.cuGraphLaunch(executable, stream),
        )
    compare(
        "cuGraphExecKernelNodeSetParams, the same buffer",
        lambda: cu.cuGraphExecKernelNodeSetParams(ours, node, params),
        lambda: status.cuGraphExecKernelNodeSetParams(theirs, their_node, params),
    )
    compare(
        "cuGraphKernelNodeSetParams, the same buffer",
        lambda: cu.cuGraphKernelNodeSetParams(node, params),
        lambda: status.cuGraphKernelNodeSetParams(their_node, params),
    )
    others = [work.kernel(function, cu.cuMemAlloc(4), np.int32(4)).given for _ in range(2)]

    def update_and_launch(layer, executable, node, upload_on=None):
        others.reverse()
        layer.cuGraphExecKernelNodeSetParams(executable, node, others[0])
        if upload_on:
            layer.cuGraphUpload(executable, upload_on)
        layer.cuGraphLaunch(executable, stream)

    compare(
        "cuGraphExecKernelNodeSetParams, another buffer, and a launch",
        lambda: update_and_launch(cu, ours, node),
        lambda: update_and_launch(status, theirs, their_node),
    )
    side = cu.cuStreamCreate(1)
    compare(
        "the same, where the status module uploads too",
        lambda: update_and_launch(cu, ours, node),
        lambda: update_and_launch(status, theirs, their_node, side),
    )

    def with_fresh_buffer(layer, executable, node):
        with cu.cuMemAllocAsync(4, stream) as fresh:
            given = work.kernel(function, fresh, np.int32(4)).given
            layer.cuGraphExecKernelNodeSetParams(executable, node, given)
            layer.cuGraphLaunch(executable, stream)

    compare(
        "the same with a buffer that is allocated and closed",
        lambda: with_fresh_buffer(cu, ours, node),
        lambda: with_fresh_buffer(status, theirs, their_node),
    )
    for count in (1, 1000, 10_000):
        graph, their_graph = owned_graph(params, count)[0], plain_graph(params, count)[0]
        compare_whole_graphs(count, graph, their_graph)


def compare_whole_graphs(count, graph, their_graph):
    ours, theirs = cu.cuGraphInstantiate(graph, 0), ok(status.cuGraphInstantiate(their_graph, 0))
    repeats = {"calls": 1, "turns": 9} if count > 1 else {}
    compare(
        f"cuGraphExecUpdate, {count} nodes",
        lambda: cu.cuGraphExecUpdate(ours, graph),
        lambda: status.cuGraphExecUpdate(theirs, their_graph),
        **repeats,
    )
    compare(
        "the same, on the same graph and executable",
        lambda: cu.cuGraphExecUpdate(ours, graph),
        lambda: status.cuGraphExecUpdate(ours, graph),
        **repeats,
    )
    compare(
        f"cuGraphClone and destroy, {count} nodes",
        lambda: cu.cuGraphClone(graph),
        lambda: status.cuGraphDestroy(status.cuGraphClone(their_graph)[1]),
        **repeats,
    )


def main():
    cu.cuInit(0)
    cu.cuCtxSetCurrent(primary_context())
    print(f"| {cu.cuDeviceGetName(0)} | status | safe | ratio |\n|---|--:|--:|--:|")
    given = cu.cuStreamCreate(1), cu.cuMemAlloc(4), own_kernel("append_digit")
    compare_calls(*given)
    compare_graphs(*given)


if __name__ == "__main__":
    main()
