"""Graphs keep what their nodes use, and no more, however they were made."""

import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from graphs_in_use import foreign, work
from graphs_in_use.backlogs import BACKLOGS
from graphs_in_use.work import graph_of
from harness import C, cubin, eventually, kernel, read_int
from safe_harness import (
    MEGABYTE,
    append_digit,
    is_allocated,
    new_pool,
    new_stream,
    own_kernel,
    replay,
    strict,
    used,
    zero,
)

pytestmark = strict


def digit(number, value, function=None):
    return work.kernel(function or kernel("append_digit"), number, np.int32(value))


def by_functions(made, stream):
    cu.cuStreamBeginCapture(stream, 0)
    made.enqueue(stream)
    return cu.cuStreamEndCapture(stream)


def by_another_library(made, stream):
    foreign.begin_capture(stream)
    made.enqueue(stream)
    return safe.own(cu.CUgraph(foreign.end_capture(stream)))


def in_a_body(made, _):
    graph = cu.cuGraphCreate(0)
    made.add(work.add_conditional(graph)[1])
    return graph


def captured_into_a_body(made, stream):
    graph = cu.cuGraphCreate(0)
    with safe.capture(stream, graph=work.add_conditional(graph)[1]):
        made.enqueue(stream)
    return graph


def in_a_body_during_a_capture(made, stream):
    with safe.capture(stream) as recording, new_stream() as inner:
        graph = cu.cuStreamGetCaptureInfo(stream)[2]
        with safe.capture(inner, graph=work.add_conditional(graph)[1]):
            made.enqueue(inner)
    return recording.graph


def in_a_child_of_a_clone(made, _):
    return cu.cuGraphClone(graph_of(work.child(graph_of(made)[0]))[0])


ROUTES = [by_functions, by_another_library, in_a_body, captured_into_a_body]
ROUTES += [in_a_body_during_a_capture, in_a_child_of_a_clone]


@pytest.mark.parametrize("route", ROUTES)
def test_an_executable_keeps_the_memory_and_the_module_of_a_node(route):
    pool, stream, function = new_pool(), new_stream(), own_kernel("append_digit")
    memory = cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, stream)
    address = int(memory)
    cu.cuMemsetD32Async(memory, 4, 1, stream)
    cu.cuFuncLoad(function)
    executable = cu.cuGraphInstantiate(route(digit(memory, 2, function), stream), 0)
    del memory, function
    with cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, stream) as other, own_kernel("nothing"):
        cu.cuMemsetD32Async(other, 0, 1, stream)
        cu.cuGraphLaunch(executable, stream)
        assert (read_int(address), read_int(other)) == (42, 0)
    executable.close()
    assert eventually(lambda: used(pool) == 0)


@pytest.mark.isolated
def test_a_graph_of_pytorchs_keeps_a_captured_kernel():
    torch = pytest.importorskip("torch")
    number, graph = torch.zeros(1, dtype=torch.int32, device="cuda"), torch.cuda.CUDAGraph()
    memory, function = cu.cuMemAlloc(4 * MEGABYTE), own_kernel("append_digit")
    address = int(memory)
    cu.cuFuncLoad(function)
    with torch.cuda.graph(graph):
        stream = torch.cuda.current_stream().cuda_stream
        append_digit(number, 7, stream, function)
        cu.cuMemsetD32Async(memory, 5, 1, stream)
    del function, memory
    gc.collect()
    with cu.cuModuleLoadData(cubin()):
        graph.replay()
        graph.replay()
        assert (number.item(), read_int(address)) == (77, 5)
    del graph
    assert eventually(lambda: cu.cuInit(0) or not is_allocated(address))


def update_whole(executable, node, made):
    cu.cuGraphExecUpdate(executable, graph_of(made)[0])


def update_node(executable, node, made):
    made.set_in(executable, node)


@pytest.mark.parametrize("update", [update_whole, update_node])
def test_an_update_frees_what_it_replaces_after_the_queued_launches(gpu, update):
    pool, stream, allocating = new_pool(), new_stream(), new_stream()

    def fresh_work():
        return digit(cu.cuMemAllocFromPoolAsync(64 * MEGABYTE, pool, allocating), 1)

    def bytes_in_use():
        cu.cuStreamSynchronize(allocating)
        return int(cu.cuMemPoolGetAttribute(pool, C.CU_MEMPOOL_ATTR_USED_MEM_CURRENT))

    graph, node = graph_of(fresh_work())
    executable = cu.cuGraphInstantiate(graph, 0)
    for _ in range(50):
        update(executable, node, fresh_work())
        cu.cuStreamSynchronize(allocating)
        cu.cuGraphLaunch(executable, stream)
    assert eventually(lambda: used(pool) == 2 * 64 * MEGABYTE)  # the graph's, and the latest

    waiting = fresh_work()
    let_go = gpu.hold(stream)
    cu.cuGraphLaunch(executable, stream)
    update(executable, node, waiting)
    assert not any(bytes_in_use() < 3 * 64 * MEGABYTE for _ in range(1000))
    assert not cu.cuStreamQuery(stream), "the update waited for the launch"
    let_go()
    assert eventually(lambda: used(pool) == 2 * 64 * MEGABYTE)


def test_swapped_buffers_that_are_closed_later_outlive_the_queued_launches(gpu):
    pool, stream, allocating = new_pool(), new_stream(), new_stream()
    buffers = [cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, allocating) for _ in range(2)]
    cu.cuStreamSynchronize(allocating)
    graph, node = graph_of(digit(zero(), 1))
    executable, last = cu.cuGraphInstantiate(graph, 0), digit(zero(), 1)
    let_go = gpu.hold(stream)
    for step in range(10):
        digit(buffers[step % 2], 1).set_in(executable, node)
        foreign.launch(executable, stream)
    last.set_in(executable, node)
    buffers.clear()
    cu.cuStreamSynchronize(allocating)
    assert int(cu.cuMemPoolGetAttribute(pool, C.CU_MEMPOOL_ATTR_USED_MEM_CURRENT)) == 2 * MEGABYTE
    assert not cu.cuStreamQuery(stream), "an update or a drop waited for the launches"
    let_go()
    assert eventually(lambda: used(pool) == 0)


@pytest.mark.parametrize(("backlog", "launches"), BACKLOGS)
def test_a_backlog_of_launches_stalls_no_other_stream(gpu, backlog, launches):
    pool, stream, loading = new_pool(), new_stream(), new_stream()

    def new_work():
        buffer = cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, loading)
        append_digit(buffer, 1, loading)
        cu.cuStreamSynchronize(loading)
        return digit(buffer, 1)

    backlog(stream, new_work)  # the first use of a kernel can wait for the GPU
    assert eventually(lambda: used(pool) == 0)
    let_go = gpu.hold(stream)
    backlog(stream, new_work)
    for _ in range(launches):
        new_work()
    cu.cuStreamSynchronize(loading)
    in_use = int(cu.cuMemPoolGetAttribute(pool, C.CU_MEMPOOL_ATTR_USED_MEM_CURRENT))
    assert not cu.cuStreamQuery(stream), "the other stream waited for the launches"
    assert in_use >= launches * MEGABYTE
    let_go()
    assert eventually(lambda: used(pool) == 0)


def test_a_node_that_is_changed_or_removed_lets_go():
    pool = new_pool()
    graph, node = graph_of(digit(cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, None), 1))
    digit(cu.cuMemAllocFromPoolAsync(4 * MEGABYTE, pool, None), 1).set(node)
    assert eventually(lambda: used(pool) == 4 * MEGABYTE)
    cu.cuGraphDestroyNode(node)
    assert eventually(lambda: used(pool) == 0) and cu.cuGraphGetNodes(graph) == []


def test_a_kernel_nodes_parameters_outlive_its_graph():
    number = zero()
    graph, node = graph_of(digit(number, 7, own_kernel("append_digit")))
    address, params = int(number), cu.cuGraphKernelNodeGetParams(node)
    del graph, node, number
    others = [graph_of(digit(zero(), 1)) for _ in range(20)]
    second = cu.cuGraphCreate(0)
    cu.cuGraphAddKernelNode(second, [], params)
    del params, others
    replay(second, new_stream(), times=2)
    assert read_int(address) == 77


@pytest.mark.isolated
@pytest.mark.parametrize("place", ["graph", "body", "child"])
def test_a_failed_capture_closes_the_graph_that_it_added_to(place):
    stream = new_stream()
    graph = target = cu.cuGraphCreate(0)
    if place == "body":
        target = work.add_conditional(graph)[1]
    elif place == "child":
        target = cu.cuGraphChildGraphNodeGetGraph(work.child(cu.cuGraphCreate(0)).add(graph))
    node, captured = digit(zero(), 1).add(target), digit(zero(), 2)
    with pytest.raises(cubind.CUDAError, match="INVALIDATED"):
        with safe.capture(stream, graph=target, dependencies=[node]):
            captured.enqueue(stream)
            status.cuStreamSynchronize(stream)
    assert graph.is_closed


@pytest.mark.isolated
def test_a_failed_capture_into_a_body_fails_the_capture_around_it():
    stream, inner = new_stream(), new_stream()
    with pytest.raises(cubind.CUDAError, match="INVALIDATED") as raised, safe.capture(stream, 2):
        body = work.add_conditional(cu.cuStreamGetCaptureInfo(stream)[2])[1]
        with safe.capture(inner, 2, graph=body):
            status.cuStreamSynchronize(inner)
    assert "unusable" in "".join(raised.value.__notes__)


def test_a_forgotten_fork_in_a_body_is_joined():
    stream, inner, number = new_stream(), new_stream(), zero()
    made = digit(number, 7)
    with safe.capture(stream) as outer:
        body = work.add_conditional(cu.cuStreamGetCaptureInfo(stream)[2])[1]
        with safe.capture(inner, graph=body) as recording:
            made.enqueue(recording.fork())
    replay(outer.graph, stream)
    assert read_int(number) == 7


BOTH_CAPTURES_FAIL = """
from cubind import safe
from cubind.safe import driver as cu
from graphs_in_use import work

cu.cuInit(0)
cu.cuCtxSetCurrent(context := cu.cuDevicePrimaryCtxRetain(0))
stream, inner = cu.cuStreamCreate(1), cu.cuStreamCreate(1)
with safe.capture(stream) as recording:
    recording.fork()
    with safe.capture(inner, graph=work.add_conditional(cu.cuStreamGetCaptureInfo(stream)[2])[1]):
        cu.cuCtxSynchronize()
"""


def test_a_capture_that_fails_together_with_its_bodys_raises():
    command = [sys.executable, "-c", BOTH_CAPTURES_FAIL]
    ended = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert ended.returncode == 1 and "the capture stays open" in ended.stderr, ended.stderr


def test_an_exception_leaves_the_graph_that_a_capture_added_to():
    stream, graph, number = new_stream(), cu.cuGraphCreate(0), zero()
    made = digit(number, 7)
    with pytest.raises(KeyError), safe.capture(stream, graph=graph) as recording:
        made.enqueue(recording.fork())
        raise KeyError
    replay(graph, stream)
    assert read_int(number) == 7


def test_a_closed_executable_keeps_its_memory_for_a_queued_launch(gpu):
    pool, stream, allocating = new_pool(), new_stream(), new_stream()
    memory = cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, allocating)
    executable = cu.cuGraphInstantiate(graph_of(digit(memory, 1))[0], 0)
    cu.cuStreamSynchronize(allocating)
    let_go = gpu.hold(stream)
    foreign.launch(executable, stream)
    del memory, executable
    cu.cuStreamSynchronize(allocating)
    assert int(
        cu.cuMemPoolGetAttribute(pool, C.CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
    ) == MEGABYTE and not cu.cuStreamQuery(stream)
    let_go()
    assert eventually(lambda: used(pool) == 0)
