"""Programs that drop their temporaries and name no order. Each once gave wrong data, or crashed."""

import ctypes
import gc
import multiprocessing
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[1]))

import cubind
from careless import SIZE, busy, filled, first_int, follow, function, move, not_waiting_for
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime
from graphs_in_use import work
from harness import C, cuda13, device_location, eventually, primary_context, read_int
from safe_harness import new_pool, new_stream, replay, strict, used, zero
from toolchain import ok

pytestmark = strict


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.ones(1, dtype=module.int32, device="cuda").fill_(2).add(0)  # loads those kernels
    return module


@pytest.fixture
def cupy():
    module = pytest.importorskip("cupy")
    (module.ones(1, "int32") + 0).fill(1)
    return module


@pytest.fixture(params=["owner", "shared owner", "plain"])
def stream(request, gpu):
    made = gpu.stream() if request.param == "plain" else new_stream()
    if request.param == "shared owner":
        int(made)
    return made


def small_pool(size):
    """A pool grows in steps of 32 MiB."""
    properties = cu.CUmemPoolProps(
        allocType=C.CU_MEM_ALLOCATION_TYPE_PINNED, location=device_location(), maxSize=size
    )
    return cu.cuMemPoolCreate(properties)


def mapping_of(value):
    place = device_location()
    properties = cu.CUmemAllocationProp(type=C.CU_MEM_ALLOCATION_TYPE_PINNED, location=place)
    size = cu.cuMemGetAllocationGranularity(properties, 0)
    start = cu.cuMemAddressReserve(size, 0, 0, 0)
    mapping = cu.cuMemMap(start, size, 0, cu.cuMemCreate(size, properties, 0), 0)
    access = cu.CUmemAccessDesc(location=place, flags=C.CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    cu.cuMemSetAccess(mapping, size, [access])
    cu.cuMemsetD32(mapping, value, size // 4)
    cu.cuCtxSynchronize()
    return mapping


def ints(torch, value):
    return torch.full((SIZE // 4,), value, dtype=torch.int32, device="cuda")


# A temporary dies under queued work.


@pytest.mark.parametrize("use", ["launch", "status launch", "copy", "runtime copy", "slice"])
def test_pool_memory_that_another_stream_reads(stream, use):
    home, pool, out = new_stream(), new_pool(), zero()
    memory = filled(7, home, pool)
    follow(stream, home)
    busy(stream)
    if use == "status launch":
        given = (out, memory), (None, None)
        ok(status.cuLaunchKernel(function("move"), 1, 1, 1, 1, 1, 1, 0, stream, given, 0))
        del given
    elif use == "copy":
        cu.cuMemcpyDtoDAsync(out, memory, 4, stream)
    elif use == "runtime copy":
        runtime.cudaMemcpyAsync(out, memory, 4, runtime.cudaMemcpyKind.cudaMemcpyDefault, stream)
    else:
        move(out, memory[64:] if use == "slice" else memory, stream)
    del memory
    filled(9, home, pool)
    assert read_int(out) == 7 and eventually(lambda: used(pool) == 0)


def test_a_temporary_tensor(torch, stream):
    out = zero()
    busy(stream)
    move(out, ints(torch, 7), stream)
    ints(torch, 9)
    assert read_int(out) == 7


def test_a_temporary_pinned_tensor(torch, stream):
    out = zero()
    torch.zeros(1).pin_memory()
    busy(stream)
    cu.cuMemcpyHtoDAsync(out, torch.tensor([7], dtype=torch.int32).pin_memory(), stream)
    torch.tensor([9], dtype=torch.int32).pin_memory()
    assert read_int(out) == 7


def test_a_temporary_cupy_array(cupy, stream):
    out = zero()
    cupy.full(9, 9, "int32")
    busy(stream)
    move(out, cupy.full(9, 7, "int32"), stream)
    cupy.full(9, 9, "int32")
    assert read_int(out) == 7


def test_a_mapping_that_is_dropped_after_a_launch(stream):
    out, mapping = zero(), mapping_of(7)
    busy(stream)
    move(out, mapping, stream)
    del mapping
    assert read_int(out) == 7


def test_a_mapping_that_is_dropped_after_an_export(torch):
    mapping = mapping_of(7)
    with torch.cuda.stream(torch.cuda.Stream()):
        busy(torch.cuda.current_stream())
        copy = torch.from_dlpack(mapping).view(torch.int32) + 0
        del mapping
        assert copy[0].item() == 7


def test_a_tensor_in_a_capture(torch):
    out, stream, tensor = zero(), new_stream(), ints(torch, 7)
    torch.cuda.synchronize()
    with safe.capture(stream) as recording:
        move(out, tensor, stream)
    del tensor
    ints(torch, 9)
    torch.cuda.synchronize()
    replay(recording.graph, stream)
    assert read_int(out) == 7


def test_work_of_another_library_in_a_using_block(stream):
    home, pool, out = new_stream(), new_pool(), zero()
    memory = filled(7, home, pool)
    follow(stream, home)
    busy(stream)
    with safe.using(stream, memory) as number:
        ok(status.cuMemcpyDtoDAsync(int(out), int(memory), 4, number))
    del memory
    filled(9, home, pool)
    assert read_int(out) == 7


# A consumer or a producer is not waited for.


@pytest.mark.parametrize("protocol", ["interface", "dlpack"])
def test_a_free_follows_the_consumer(cupy, protocol):
    home, pool = new_stream(), new_pool()
    memory = filled(7, home, pool)
    with cupy.cuda.Stream(non_blocking=True) as theirs:
        view = (cupy.asarray if protocol == "interface" else cupy.from_dlpack)(memory)
        busy(theirs)
        copy = view.view("int32") + 0
        del view, memory
        filled(9, home, pool)
        assert copy.get()[0] == 7
    assert eventually(lambda: used(pool) == 0)


def test_a_view_outlives_closed_host_memory():
    with cu.cuMemAllocHost(SIZE) as memory:
        view = np.ndarray(SIZE, np.uint8, buffer=memory)
    del memory
    view[:] = 1
    assert view.sum() == SIZE


def test_a_launch_follows_pytorch(torch, stream):
    out = zero()
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = ints(torch, 0)
        busy(torch.cuda.current_stream())
        move(out, tensor.fill_(1), stream)
    assert read_int(out) == 1


@pytest.mark.parametrize("wrap", [safe.borrow, lambda array: array], ids=["borrowed", "bare"])
def test_a_launch_follows_cupy(cupy, stream, wrap):
    out = zero()
    with cupy.cuda.Stream(non_blocking=True) as theirs:
        array = cupy.zeros(1, "int32")
        given = wrap(array)
        busy(theirs)
        array.fill(1)
        move(out, given, stream)
    assert read_int(out) == 1


def written_late(stream):
    memory = filled(0, stream)
    busy(stream)
    cu.cuMemsetD32Async(memory, 7, 1, stream)
    return memory


def test_a_synchronous_copy_follows_the_writer(stream):
    assert first_int(written_late(stream)) == 7


@pytest.mark.parametrize("take", ["as_tensor", "from_dlpack"])
def test_a_hand_over_follows_the_writer(torch, stream, take):
    assert getattr(torch, take)(written_late(stream))[0].item() == 7


@pytest.mark.parametrize("take", ["asarray", "from_dlpack"])
def test_a_second_hand_over_follows_the_first_consumer(torch, cupy, take):
    memory = filled(0, new_stream())
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        tensor = torch.from_dlpack(memory).view(torch.int32)
        busy(torch.cuda.current_stream())
        tensor.fill_(7)
        assert getattr(cupy, take)(memory).get()[0] == 7


def test_a_copy_follows_the_replay_of_pytorchs_graph(torch):
    out, source, graph = zero(), ints(torch, 7), torch.cuda.CUDAGraph()
    function("move")
    with torch.cuda.graph(graph):
        busy(torch.cuda.current_stream())
        move(out, source, None)
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.replay()
    assert first_int(out) == 7


def test_none_is_the_stream_that_pytorch_captures(torch):
    out, source, graph = ints(torch, 0), ints(torch, 7), torch.cuda.CUDAGraph()
    function("move")
    with torch.cuda.graph(graph):
        move(out, source, None)
    assert out[0].item() == 0
    graph.replay()
    assert out[0].item() == 7


# A free node is missing or early.


def free_node_follows_all(graph):
    nodes = cu.cuGraphGetNodes(graph)
    [free] = [x for x in nodes if cu.cuGraphNodeGetType(x) == C.CU_GRAPH_NODE_TYPE_MEM_FREE]
    earlier, todo = set(), [free]
    while todo:
        node = todo.pop()
        earlier.add(int(node))
        todo += cu.cuGraphNodeGetDependencies(node)[0]
    return earlier == set(map(int, nodes))


@cuda13
def test_a_free_node_follows_a_fork():
    out, stream = zero(), new_stream()
    function("move")
    with safe.capture(stream) as recording:
        memory = filled(7, stream)
        fork = recording.fork()
        move(out, memory, fork)
        del memory
        recording.join(fork)
    assert free_node_follows_all(recording.graph)
    replay(recording.graph, stream, times=2)
    assert read_int(out) == 7


@cuda13
def test_a_free_node_follows_a_conditional_body():
    out, stream, inner = zero(), new_stream(), new_stream()
    function("move")
    with safe.capture(stream) as recording:
        memory = filled(7, stream)
        _, _, graph, before, *_ = cu.cuStreamGetCaptureInfo(stream)
        params = cu.CUgraphNodeParams(type=C.CU_GRAPH_NODE_TYPE_CONDITIONAL)
        choice, flags = params.conditional, cu.CU_GRAPH_COND_ASSIGN_DEFAULT
        choice.handle = cu.cuGraphConditionalHandleCreate(graph, primary_context(), 1, flags)
        choice.type, choice.size, choice.ctx = C.CU_GRAPH_COND_TYPE_IF, 1, primary_context()
        node = cu.cuGraphAddNode(graph, before, None, params)
        cu.cuStreamUpdateCaptureDependencies(stream, [node], None, 1)
        with safe.capture(inner, graph=choice.phGraph_out[0]):
            move(out, memory, inner)
        memory.close()
    assert free_node_follows_all(recording.graph)
    replay(recording.graph, stream, times=2)
    assert read_int(out) == 7


@cuda13
def test_a_free_node_follows_an_earlier_capture():
    out, stream, graph = zero(), new_stream(), cu.cuGraphCreate(0)
    function("move")
    with safe.capture(stream, graph=graph):
        memory = filled(7, stream)
        move(out, memory, stream)
    with safe.capture(stream, graph=graph):
        del memory
    assert free_node_follows_all(graph)
    replay(graph, stream, times=2)
    assert read_int(out) == 7


def graph_memory_in_use():
    cu.cuCtxSynchronize()
    cu.cuDeviceGraphMemTrim(0)
    return cu.cuDeviceGetGraphMemAttribute(0, C.CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT)


def graph_with_result(value, stream):
    with safe.capture(stream) as recording:
        busy(stream, 20)
        result = filled(value, stream, size=64 << 20)
    return recording.graph, result


@pytest.mark.isolated
@pytest.mark.parametrize("change", ["instantiate", "update"])
def test_a_result_that_a_capture_leaves_open(change):
    stream, executable = new_stream(), None
    for value in range(4):
        graph, result = graph_with_result(value, stream)
        if executable and change == "update":
            cu.cuGraphExecUpdate(executable, graph)
        else:
            executable = cu.cuGraphInstantiate(graph, 0)
        for _ in range(3):
            cu.cuGraphLaunch(executable, stream)
            assert first_int(result) == value
    del graph, result, executable
    assert eventually(lambda: graph_memory_in_use() == 0)


# Letting go stalls, leaks or crashes.


def test_dropping_an_export_does_not_wait(torch):
    home, pool = new_stream(), new_pool()
    with not_waiting_for(new_stream()):
        tensor = torch.from_dlpack(filled(7, home, pool))
        del tensor
    assert eventually(lambda: used(pool) == 0)


def test_an_export_is_freed_from_a_full_pool(torch):
    home, pool = new_stream(), small_pool(32 << 20)
    for _ in range(20):
        torch.from_dlpack(filled(7, home, pool, 32 << 20)).add_(1)
    assert eventually(lambda: used(pool) == 0)


def moving(out, memory):
    return work.kernel(function("move"), out, memory).given


def one_node(out, memory):
    graph = cu.cuGraphCreate(0)
    return graph, cu.cuGraphAddKernelNode(graph, [], moving(out, memory))


def test_what_an_updated_executable_used_is_back_at_once():
    out, stream, pool = zero(), new_stream(), small_pool(64 << 20)
    for value in range(100):
        graphs = [one_node(out, filled(value, stream, pool, 32 << 20))[0] for _ in range(2)]
        executable = cu.cuGraphInstantiate(graphs[0], 0)
        cu.cuGraphExecUpdate(executable, graphs[1])
        cu.cuGraphLaunch(executable, stream)
        cu.cuStreamSynchronize(stream)
        del graphs, executable
    assert read_int(out) == 99


def test_fresh_buffers_for_a_node_fit_a_small_pool():
    out, stream, pool = zero(), new_stream(), small_pool(32 << 20)
    graph, node = one_node(out, out)
    executable = cu.cuGraphInstantiate(graph, 0)
    busy(stream)
    for value in range(100):
        with filled(value, stream, pool, 8 << 20) as memory:
            cu.cuGraphExecKernelNodeSetParams(executable, node, moving(out, memory))
            cu.cuGraphLaunch(executable, stream)
    assert read_int(out) == 99


def test_a_drop_inside_the_callback_of_another_library(cupy):
    home, pool = new_stream(), new_pool()
    holder = [filled(7, home, pool)]
    with cupy.cuda.Stream(non_blocking=True) as theirs:
        theirs.launch_host_func(list.clear, holder)
        theirs.synchronize()
    assert not holder and eventually(lambda: used(pool) == 0)


AFTER_A_FAULT = """
import contextlib, sys, weakref, numpy, cubind
sys.path.append("..")
from careless import busy, cu, move
cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
out, stream, watched = cu.cuMemAlloc(4), cu.cuStreamCreate(1), []
busy(stream)
move(out, cu.CUdeviceptr(8), stream)
for _ in range(50):
    watched.append(weakref.ref(buffer := numpy.zeros(1, "int32")))
    cu.cuMemcpyHtoDAsync(out, buffer, stream)
del buffer
for _ in range(2):
    print(sum(each() is not None for each in watched))
    with contextlib.suppress(cubind.CUDAError):
        cu.cuStreamSynchronize(stream)
"""


def test_what_waits_is_released_after_a_fault():
    command = [sys.executable, "-c", AFTER_A_FAULT]
    assert subprocess.check_output(command, cwd=Path(__file__).parent).split() == [b"50", b"0"]


# Keeping changes how a graph runs.


def test_an_updated_executable_queues_many_launches():
    out, stream = zero(), new_stream()
    executable = cu.cuGraphInstantiate(one_node(out, zero())[0], 0)
    cu.cuGraphExecUpdate(executable, one_node(out, zero())[0])
    cu.cuGraphLaunch(executable, stream)
    with not_waiting_for(stream):
        for _ in range(300):
            cu.cuGraphLaunch(executable, stream)


@pytest.mark.isolated
def test_executables_still_share_their_scratch_after_a_swap():
    out, stream, executables = zero(), new_stream(), []
    for _ in range(8):
        with safe.capture(stream) as recording, filled(7, stream, size=256 << 20):
            move(out, out, stream)
        nodes = cu.cuGraphGetNodes(recording.graph)
        [node] = [x for x in nodes if cu.cuGraphNodeGetType(x) == C.CU_GRAPH_NODE_TYPE_KERNEL]
        executables.append((cu.cuGraphInstantiate(recording.graph, 0), node))
    for executable, node in executables * 3:
        cu.cuGraphExecKernelNodeSetParams(executable, node, moving(out, filled(1, stream)))
        cu.cuGraphLaunch(executable, stream)
    cu.cuStreamSynchronize(stream)
    assert (
        int(cu.cuDeviceGetGraphMemAttribute(0, C.CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH)) < 512 << 20
    )


# Our own call is in the wrong context.


def test_the_first_call_of_a_thread_follows_cupy(cupy):
    array, value, stream = cupy.zeros(1, "int32"), np.zeros(1, np.int32), new_stream()
    busy(0)
    array.fill(7)

    def read():
        cu.cuMemcpyDtoHAsync(value, array, stream)
        cu.cuStreamSynchronize(stream)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(read).result()
    assert value[0] == 7


@pytest.fixture
def other_context():
    context = cu.cuCtxCreate(None, 0, 0) if cu.CUDA_VERSION >= 13000 else cu.cuCtxCreate(0, 0)
    cu.cuCtxPopCurrent()
    yield context
    gc.collect()
    context.close()


def inside(context, action, *arguments):
    cu.cuCtxPushCurrent(context)
    try:
        return action(*arguments)
    finally:
        cu.cuCtxPopCurrent()


def test_an_export_of_memory_from_a_stream_of_another_context(torch, other_context):
    home, pool = inside(other_context, new_stream), new_pool()
    memory = filled(0, home, pool)
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.from_dlpack(memory).view(torch.int32)
        busy(torch.cuda.current_stream())
        tensor.fill_(9)
        del tensor
    memory.close()
    later = filled(7, home, pool)
    torch.cuda.synchronize()
    cu.cuStreamSynchronize(home)
    assert first_int(later) == 7


def test_a_temporary_that_a_stream_of_another_context_reads(other_context):
    home, pool, out = new_stream(), new_pool(), zero()
    stream, memory = inside(other_context, new_stream), filled(7, home, pool)
    cu.cuStreamSynchronize(home)
    inside(other_context, busy, stream)
    cu.cuMemcpyDtoDAsync(out, memory, 4, stream)
    with ThreadPoolExecutor(1) as thread:  # it has no context
        thread.submit(memory.close).result()
    filled(9, home, pool)
    assert first_int(out) == 7 and eventually(lambda: used(pool) == 0)


# A dead handle is used, or something that is not ours is freed.


def restart():
    cu.cuDevicePrimaryCtxReset(0)
    cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0).detach())


@pytest.mark.isolated
def test_pool_memory_is_exported_after_a_reset():
    pool = new_pool()
    memory = filled(7, new_stream(), pool)
    restart()
    assert memory.__cuda_array_interface__["shape"] == (SIZE,)
    stream = new_stream()
    memory.__dlpack__(stream=int(stream))
    del memory
    assert eventually(lambda: used(pool) == 0)


@pytest.mark.isolated
@pytest.mark.parametrize("kind", ["updated", "allocating", "of another context"])
def test_an_executable_that_is_open_at_a_reset(other_context, kind):
    stream, pool = new_stream(), new_pool()
    memory = filled(7, stream, pool)
    function("move")
    with safe.capture(stream) as recording:
        move(memory, filled(1, stream) if kind == "allocating" else memory, stream)
    context = other_context if kind == "of another context" else primary_context()
    executable = inside(context, cu.cuGraphInstantiate, recording.graph, 0)
    if kind == "updated":
        cu.cuGraphExecUpdate(executable, recording.graph)
    cu.cuGraphLaunch(executable, stream)
    restart()
    del memory, recording, executable
    assert eventually(lambda: used(pool) == 0)


def fail_to_allocate():
    try:
        cu.cuMemAlloc(1 << 60)
    except cubind.CUDAError as error:
        return str(error)
    return None


@pytest.mark.isolated
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_is_told_to_spawn():
    assert "OUT_OF_MEMORY" in fail_to_allocate()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert "spawn" in pool.apply_async(fail_to_allocate).get(30)


@pytest.mark.parametrize("layer", [status, cu])
def test_a_tensor_is_not_freed(torch, layer):
    with pytest.raises(TypeError):
        layer.cuMemFree(ints(torch, 0))


# Keeping is bounded.


def resident_size():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * resource.getpagesize()


@pytest.mark.isolated
@pytest.mark.parametrize("kind", ["own stream", "other stream", "tensor", "host buffer"])
def test_memory_stays_level_in_a_loop_that_never_synchronizes(kind):
    torch = pytest.importorskip("torch") if kind == "tensor" else None
    out, home, pool, kernel = zero(), new_stream(), new_pool(), function("move")
    stream = home if kind == "own stream" else new_stream()

    def run(count):
        for _ in range(count):
            if kind == "host buffer":
                cu.cuMemcpyHtoDAsync(out, (ctypes.c_char * 4096)(), stream, ByteCount=4)
                continue
            fresh = ints(torch, 7) if torch else cu.cuMemAllocFromPoolAsync(SIZE, pool, home)
            if not torch and stream is not home:
                follow(stream, home)
            cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (out, fresh))
        high = cu.cuMemPoolGetAttribute(pool, C.CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        return torch.cuda.max_memory_reserved() if torch else int(high), resident_size()

    _, process_before = run(10_000)
    device, process = run(90_000)
    print(f"{kind}: device {device >> 20} MiB, process {(process - process_before) >> 10:+} KiB")
    assert device <= 256 * SIZE and process - process_before < 8 << 20
