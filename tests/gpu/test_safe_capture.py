import gc
import signal
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind.safe import capture
from cubind.safe import driver as cu
from harness import C, download, eventually, kernel, read_int
from safe_harness import (
    MEGABYTE,
    append_digit,
    is_allocated,
    is_capturing,
    new_pool,
    new_stream,
    own_kernel,
    replay,
    strict,
    used,
    zero,
)
from toolchain import ok

pytestmark = strict
GLOBAL = C.CU_STREAM_CAPTURE_MODE_GLOBAL


@pytest.fixture(autouse=True)
def loaded(gpu):
    """Loading a module is not allowed during a capture."""
    kernel("append_digit")


def assert_usable(stream):
    assert not is_capturing(stream)
    number = zero()
    append_digit(number, 4, stream)
    with capture(stream) as recording:
        append_digit(number, 2, stream)
    replay(recording.graph, stream)
    assert read_int(number) == 42


def node_types(graph):
    return sorted(cu.cuGraphNodeGetType(node).name for node in cu.cuGraphGetNodes(graph))


def test_a_forked_capture_replays():
    stream, left, right = new_stream(), zero(), zero()
    with capture(stream) as recording:
        append_digit(left, 1, stream)
        first, second = recording.fork(), recording.fork()
        append_digit(left, 2, first)
        append_digit(right, 7, second)
        recording.join(first, second)
        append_digit(left, 3, stream)
        append_digit(right, 8, stream)
    assert first.is_closed and second.is_closed
    assert (read_int(left), read_int(right)) == (0, 0)
    (root,) = cu.cuGraphGetRootNodes(recording.graph)
    assert len(cu.cuGraphGetNodes(recording.graph)) == 5
    assert cu.cuGraphNodeGetType(root) is C.CU_GRAPH_NODE_TYPE_KERNEL
    replay(recording.graph, stream, times=3)
    assert (read_int(left), read_int(right)) == (123123123, 787878)


def test_an_unjoined_fork_raises_and_leaves_a_usable_stream():
    stream, number = new_stream(), zero()
    with pytest.raises(cubind.CUDAError) as raised, capture(stream) as recording:
        side = recording.fork()
        append_digit(number, 1, side)
    assert raised.value.status is C.CUDA_ERROR_STREAM_CAPTURE_UNJOINED
    assert side.is_closed
    del recording, side, raised
    gc.collect()
    assert read_int(number) == 0
    assert_usable(stream)


@pytest.mark.parametrize("forked", [False, True])
def test_an_invalidated_capture_raises_and_leaves_a_usable_stream(forked):
    stream, number = new_stream(), zero()
    with pytest.raises(cubind.CUDAError) as raised, capture(stream) as recording:
        append_digit(number, 1, stream)
        forks = [recording.fork()] if forked else []
        assert status.cuStreamSynchronize(stream) == (C.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,)
        if forked:
            recording.join(*forks)
    assert raised.value.status is C.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
    assert all(fork.is_closed for fork in forks)
    del recording, forks, raised
    gc.collect()
    assert_usable(stream)


def test_an_exception_in_the_body_ends_the_capture():
    stream, number = new_stream(), zero()
    with pytest.raises(KeyError), capture(stream) as recording:
        side = recording.fork()
        append_digit(number, 1, side)
        raise KeyError
    assert side.is_closed
    assert_usable(stream)


@pytest.mark.parametrize("mode", [GLOBAL, C.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL], ids=str)
@pytest.mark.parametrize("elsewhere", [False, True], ids=["same thread", "another thread"])
def test_drops_leave_a_capture_valid_and_leak_nothing(mode, elsewhere):
    stream, number, pool, other = new_stream(), zero(), new_pool(), new_stream()
    doomed = [cu.cuMemAlloc(4 * MEGABYTE), cu.cuEventCreate(0), new_stream()]
    doomed += [cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, each) for each in (stream, other)]
    doomed += [cu.cuMemAllocHost(4096), own_kernel("nothing"), cu.cuGraphCreate(0), new_pool()]
    address = int(doomed[0])
    assert is_allocated(address) and used(pool) == 2 * MEGABYTE
    with capture(stream, mode) as recording, ThreadPoolExecutor(1) as thread:
        append_digit(number, 4, stream)
        thread.submit(doomed.clear).result() if elsewhere else doomed.clear()
        append_digit(number, 2, stream)
    assert not is_allocated(address) and used(pool) == 0
    assert node_types(recording.graph) == ["CU_GRAPH_NODE_TYPE_KERNEL"] * 2
    replay(recording.graph, stream)
    assert read_int(number) == 42


def test_drops_on_another_thread_race_with_captures():
    stream, number, pool = new_stream(), zero(), new_pool()
    doomed = [cu.cuMemAllocFromPoolAsync(512, pool, stream) for _ in range(20_000)]
    with ThreadPoolExecutor(1) as thread:
        dropping = thread.submit(doomed.clear)
        while not dropping.done():
            with capture(stream) as recording:
                append_digit(number, 1, stream)
            assert node_types(recording.graph) == ["CU_GRAPH_NODE_TYPE_KERNEL"]
    assert used(pool) == 0


def test_a_free_waits_for_a_foreign_capture():
    stream, number, pool = new_stream(), zero(), new_pool()
    memory = cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, stream)
    ok(status.cuStreamBeginCapture(stream, GLOBAL))
    del memory
    append_digit(number, 7, stream)
    graph = cubind.safe.own(ok(status.cuStreamEndCapture(stream)))
    replay(graph, stream)
    assert (read_int(number), used(pool)) == (7, 0)


def test_memory_made_and_closed_in_a_capture_is_a_pair_of_nodes():
    stream, number = new_stream(), zero()
    with capture(stream) as recording, cu.cuMemAllocAsync(4, stream) as scratch:
        cu.cuMemsetD32Async(scratch, 4, 1, stream)
        append_digit(scratch, 2, stream)
        cu.cuMemcpyDtoDAsync(number, scratch, 4, stream)
    kinds = node_types(recording.graph)
    assert {"CU_GRAPH_NODE_TYPE_MEM_ALLOC", "CU_GRAPH_NODE_TYPE_MEM_FREE"} <= set(kinds)
    replay(recording.graph, stream, times=2)
    assert read_int(number) == 42


def test_memory_left_open_by_a_capture_belongs_to_the_graph():
    stream = new_stream()
    with capture(stream) as recording:
        memory = cu.cuMemAllocAsync(4, stream)
        cu.cuMemsetD32Async(memory, 42, 1, stream)
    assert "CU_GRAPH_NODE_TYPE_MEM_FREE" not in node_types(recording.graph)
    address = int(memory)
    with cu.cuGraphInstantiate(recording.graph, 0) as executable:
        cu.cuGraphLaunch(executable, stream)
        del memory
        assert read_int(address) == 42
        ok(status.cuMemFree(address))


def test_an_executable_keeps_what_its_captured_calls_were_given():
    stream, memory, out = new_stream(), cu.cuMemAlloc(4 * MEGABYTE), zero()
    function, address = own_kernel("append_digit"), int(memory)
    cu.cuFuncLoad(function)
    with capture(stream) as recording:
        cu.cuMemsetD32Async(memory, 4, 1, stream)
        append_digit(memory, 2, stream, function)
        cu.cuMemcpyDtoDAsync(out, memory, 4, stream)
    executable = cu.cuGraphInstantiate(recording.graph, 0)
    del recording, memory, function
    gc.collect()
    cu.cuGraphLaunch(executable, stream)
    assert download(out, np.int32, 1)[0] == 42 and is_allocated(address)
    executable.close()
    assert eventually(lambda: cu.cuInit(0) or not is_allocated(address))


@pytest.mark.isolated
@pytest.mark.parametrize("getter", ["cuDeviceGetDefaultMemPool", "cuDeviceGetMemPool", None])
def test_the_first_use_of_a_pool_leaves_a_capture_valid(getter):
    stream, number = new_stream(), zero()
    with capture(stream, GLOBAL) as recording:
        if getter:
            scratch = cu.cuMemAllocFromPoolAsync(4, getattr(cu, getter)(0), stream)
        else:
            scratch = cu.cuMemAllocAsync(4, stream)
        cu.cuMemsetD32Async(scratch, 42, 1, stream)
        cu.cuMemcpyDtoDAsync(number, scratch, 4, stream)
        scratch.close()
    replay(recording.graph, stream)
    assert read_int(number) == 42


@pytest.mark.isolated
def test_2000_interrupts_at_random_times_leave_a_usable_stream():
    stream, number, random, interrupted = new_stream(), zero(), Random(0), 0
    function = kernel("append_digit")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for _ in range(2000):
        try:
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 2e-4))
            for _ in range(1000):
                with capture(stream) as recording:
                    append_digit(number, 1, side := recording.fork(), function)
                    recording.join(side)
        except KeyboardInterrupt:
            interrupted += 1
        assert not is_capturing(stream)
    assert interrupted == 2000
    assert_usable(stream)
