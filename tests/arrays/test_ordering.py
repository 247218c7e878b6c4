"""A call follows the work that is still producing its array, and never breaks a capture."""

import ctypes
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import producers
from cubind import LengthError, driver, runtime, safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from graphs_in_use import foreign
from producers import Interface3, LikeCuPy, LikeJax, Table, each

LEGACY, PER_THREAD, NON_BLOCKING = 1, 2, 1
GLOBAL = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
DEVICE = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
FRAMEWORKS = [producers.CuPy, Table]
PTX = b".version 7.0"


def kernel():
    return cu.cuModuleGetFunction(cu.cuModuleLoadData(PTX), "kernel_8")


def rows(array):
    return cu.CUDA_MEMCPY2D(
        srcMemoryType=DEVICE, srcDevice=array, dstMemoryType=DEVICE, WidthInBytes=8, Height=1
    )


def config(stream):
    return cu.CUlaunchConfig(hStream=stream)


def launch_again(function, array, stream):
    """As a loop does: the kernel's parameters are known by now, and the stream is a number."""
    kernel = safe.Kernel(function)
    kernel(0, 1, None)
    kernel(1, 1, array, stream=stream and int(stream))


ON_A_STREAM = {
    "memset": lambda cu, rt, a, s, k: cu.cuMemsetD8Async(a, 0, 8, s),
    "member": lambda cu, rt, a, s, k: cu.cuMemcpy2DAsync(rows(a), s),
    "runtime": lambda cu, rt, a, s, k: rt.cudaMemsetAsync(a, 0, 8, s),
    "stream comes first": lambda cu, rt, a, s, k: cu.cuStreamWriteValue32(s, a, 1, 0),
    "flat": lambda cu, rt, a, s, k: cu.cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, s, (a,), 0),
    "typed": lambda cu, rt, a, s, k: cu.cuLaunchKernel(
        k, 1, 1, 1, 1, 1, 1, 0, s, ((a,), (ctypes.c_void_p,)), 0
    ),
    "Kernel": lambda cu, rt, a, s, k: launch_again(k, a, s),
    "config": lambda cu, rt, a, s, k: cu.cuLaunchKernelEx(config(s), k, (a,), 0),
    "runtime launch": lambda cu, rt, a, s, k: rt.cudaLaunchKernel(
        k, rt.dim3(), rt.dim3(), (a,), 0, s
    ),
    "runtime config": lambda cu, rt, a, s, k: rt.cudaLaunchKernelExC(
        rt.cudaLaunchConfig_t(stream=s), k, (a,)
    ),
}
if hasattr(cu, "cuMemDiscardBatchAsync"):
    ON_A_STREAM["list"] = lambda cu, rt, a, s, k: driver.cuMemDiscardBatchAsync([a], [8], 1, 0, s)
SYNCHRONOUS = {
    "to the host": lambda cu, rt, a: cu.cuMemcpyDtoH(bytearray(8), a, ByteCount=8),
    "from the host": lambda cu, rt, a: cu.cuMemcpyHtoD(a, bytes(8), ByteCount=8),
    "memset": lambda cu, rt, a: cu.cuMemsetD8(a, 0, 8),
    "member": lambda cu, rt, a: cu.cuMemcpy2D(rows(a)),
    "runtime": lambda cu, rt, a: rt.cudaMemset(a, 0, 8),
}
each_layer = pytest.mark.parametrize("layer", [(driver, runtime), (cu, rt)], ids=["status", "safe"])
each_async_call = pytest.mark.parametrize("call", ON_A_STREAM.values(), ids=ON_A_STREAM)
each_sync_call = pytest.mark.parametrize("call", SYNCHRONOUS.values(), ids=SYNCHRONOUS)


def busy_stream(model):
    """Gives a stream and the job that is queued on it."""
    stream = cu.cuStreamCreate(NON_BLOCKING)
    driver.cuMemsetD8Async(0, 0, 0, stream)
    return stream, model.queues.pending[-1]


def follows(model, stream, job):
    return job.is_before(model.queues.end_of(model.queues.of(stream)))


def has_followed(array, model, stream, job):
    """By an event of cubind's, or by asking the producer for one."""
    return follows(model, stream, job) or (int(stream) or LEGACY) in array.streams_asked


@each([Interface3, LikeCuPy, producers.CuPy, *producers.TABLES])
@pytest.mark.parametrize("wrap", [lambda array: array, safe.borrow], ids=["itself", "borrowed"])
@each_layer
@each_async_call
def test_a_call_follows_the_arrays_stream(model, monkeypatch, producer, wrap, layer, call):
    (theirs, job), ours = busy_stream(model), cu.cuStreamCreate(NON_BLOCKING)
    monkeypatch.setattr(producers.WithTable, "current_stream", int(theirs))
    array, function = producer(8, stream=int(theirs)), kernel()
    call(*layer, wrap(array), ours, function)
    assert has_followed(array, model, ours, job)
    assert job in model.queues.pending, "the host has waited"


def test_cupy_itself_is_asked_for_its_stream(model, monkeypatch):
    (theirs, job), ours = busy_stream(model), cu.cuStreamCreate(NON_BLOCKING)
    current = SimpleNamespace(ptr=int(theirs))
    module = SimpleNamespace(get_current_stream=lambda: current)
    monkeypatch.setitem(sys.modules, "cupy.cuda", module)
    array = producers.CuPy(8, stream=int(ours))
    function = kernel()
    driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, ours, (array,), 0)
    assert has_followed(array, model, ours, job)


@each([producers.Versioned, producers.Legacy, LikeJax])
@each_layer
@each_async_call
def test_dlpack_is_told_the_calls_stream(model, producer, layer, call):
    ours, function = cu.cuStreamCreate(NON_BLOCKING), kernel()
    for stream, told in [(ours, int(ours)), (0, LEGACY), (PER_THREAD, PER_THREAD)]:
        array = producer(8)
        call(*layer, array, stream, function)
        assert told in array.streams_asked


@each([Interface3, LikeCuPy, LikeJax, producers.Versioned, *producers.TABLES])
@each_layer
@each_sync_call
def test_a_synchronous_call_follows_the_producer(model, monkeypatch, producer, layer, call):
    theirs, job = busy_stream(model)
    monkeypatch.setattr(producers.WithTable, "current_stream", int(theirs))
    array = producer(8, stream=int(theirs))
    call(*layer, array)
    assert has_followed(array, model, 0, job)


def calls_made(model, action):
    action()  # a kernel is asked for its parameters once
    model.called()
    action()
    return model.called()


@each([Interface3, LikeCuPy, producers.CuPy, LikeJax, producers.Versioned, Table])
@each_layer
@each_async_call
def test_the_same_stream_needs_no_wait(model, monkeypatch, producer, layer, call):
    ours, function = cu.cuStreamCreate(NON_BLOCKING), kernel()
    for stream, named in [(ours, int(ours)), (0, LEGACY), (PER_THREAD, PER_THREAD)]:
        monkeypatch.setattr(producers.WithTable, "current_stream", named)
        array = producer(8, stream=named)
        made = calls_made(model, lambda: call(*layer, array, stream, function))  # noqa: B023
        assert "cuStreamWaitEvent" not in made
        if producer in FRAMEWORKS:
            assert not [name for name in made if "Event" in name]


@each(FRAMEWORKS)
@each_layer
@each_sync_call
def test_the_default_stream_adds_no_event_to_a_synchronous_call(model, producer, layer, call):
    array = producer(8, stream=LEGACY)
    assert not [name for name in calls_made(model, lambda: call(*layer, array)) if "Event" in name]


@each([Interface3, *FRAMEWORKS])
@each_layer
@each_async_call
def test_none_is_the_arrays_stream_and_0_the_default(model, monkeypatch, producer, layer, call):
    theirs, function = cu.cuStreamCreate(NON_BLOCKING), kernel()
    monkeypatch.setattr(producers.WithTable, "current_stream", int(theirs))
    for given, meant in [(None, theirs), (0, 0)]:
        call(*layer, producer(8, stream=int(theirs)), given, function)
        assert model.queues.pending[-1].queue is model.queues.of(meant)


@each([Interface3, LikeJax, producers.Versioned, *FRAMEWORKS])
@each_layer
@each_async_call
def test_work_keeps_an_array_unless_its_framework_does(model, monkeypatch, producer, layer, call):
    theirs, ours, function = cu.cuStreamCreate(1), cu.cuStreamCreate(1), kernel()
    monkeypatch.setattr(producers.WithTable, "current_stream", int(theirs))
    for stream in (ours, theirs):
        array = producer(8, stream=int(theirs))
        call(*layer, array, stream, function)
        is_alive = weakref.ref(array)
        del array
        cu.cuInit(0)
        assert bool(is_alive()) == (stream is ours or producer not in FRAMEWORKS)
        layer[0].cuStreamSynchronize(stream)
        assert not is_alive()


@each(FRAMEWORKS)
@each_layer
@each_async_call
@pytest.mark.parametrize("is_ours", [True, False], ids=["our capture", "the framework's"])
def test_a_capture_of_ours_keeps_an_array(model, monkeypatch, producer, layer, call, is_ours):
    stream, function = cu.cuStreamCreate(1), kernel()
    monkeypatch.setattr(producers.WithTable, "current_stream", int(stream))
    layer[0].cuStreamBeginCapture(stream, GLOBAL) if is_ours else foreign.begin_capture(stream)
    array = producer(8, stream=int(stream))
    call(*layer, array, stream, function)
    graph = cu.cuStreamEndCapture(stream)
    is_alive = weakref.ref(array)
    del array
    assert bool(is_alive()) == is_ours
    graph.close()
    assert not is_alive()


@each(FRAMEWORKS)
@each_async_call
def test_the_frameworks_capture_keeps_a_kernel(model, monkeypatch, producer, call):
    stream, module = cu.cuStreamCreate(1), cu.cuModuleLoadData(PTX)
    monkeypatch.setattr(producers.WithTable, "current_stream", int(stream))
    foreign.begin_capture(stream)
    model.called()
    call(
        cu, rt, producer(8, stream=int(stream)), stream, cu.cuModuleGetFunction(module, "kernel_8")
    )
    launches = any("Launch" in name for name in model.called())
    graph = cu.cuStreamEndCapture(stream)
    module.close()
    assert ("cuModuleUnload" in model.called()) != launches
    graph.close()


def test_a_kernel_on_the_frameworks_stream_still_minds_its_other_arguments(model, monkeypatch):
    (other, job), stream = busy_stream(model), cu.cuStreamCreate(NON_BLOCKING)
    monkeypatch.setattr(producers.WithTable, "current_stream", int(stream))
    pair = safe.Kernel(cu.cuModuleGetFunction(cu.cuModuleLoadData(PTX), "kernel_8_8"))
    pair(1, 1, Table(8), Table(8))
    pair(1, 1, Interface3(8, stream=int(other)), Table(8), stream=int(stream))
    assert follows(model, stream, job)
    memory = cu.cuMemAllocAsync(8, other)
    pair(1, 1, memory, Table(8))
    memory.close()
    cu.cuStreamSynchronize(other)
    cu.cuStreamSynchronize(stream)
    assert model.ledger.faults == []


@each(FRAMEWORKS)
def test_a_graphs_launch_follows_the_library_of_its_arrays(model, monkeypatch, producer):
    theirs, ours = cu.cuStreamCreate(1), cu.cuStreamCreate(1)
    monkeypatch.setattr(producers.WithTable, "current_stream", int(theirs))
    with safe.capture(ours) as recording:
        cu.cuMemsetD8Async(producer(8, stream=int(theirs)), 0, 8, ours)
    executable = cu.cuGraphInstantiate(recording.graph, 0)
    driver.cuMemsetD8Async(0, 0, 0, theirs)
    job = model.queues.pending[-1]
    cu.cuGraphLaunch(executable, ours)
    assert follows(model, ours, job)


@each(FRAMEWORKS)
def test_a_tensor_map_and_a_texture_keep_their_array(model, producer):
    stream, function, tensor_map = cu.cuStreamCreate(1), kernel(), cu.CUtensorMap()
    first, second = producer(8, stream=LEGACY), producer(8, stream=LEGACY)
    cu.cuTensorMapReplaceAddress(tensor_map, first)
    described = cu.CUDA_RESOURCE_DESC(resType=cu.CUresourcetype.CU_RESOURCE_TYPE_LINEAR)
    described.res.linear.devPtr = second
    texture = cu.cuTexObjectCreate(described, cu.CUDA_TEXTURE_DESC(), None)
    driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (texture, tensor_map), 0)
    are_alive = [weakref.ref(first), weakref.ref(second)]
    del first, second, described, texture, tensor_map
    assert all(each() for each in are_alive)
    cu.cuStreamSynchronize(stream)
    assert not any(each() for each in are_alive)


def test_a_thread_with_no_context_follows_the_array_in_its_own(model):
    memory = cu.cuMemAlloc(8)
    driver.cuMemsetD8Async(0, 0, 0, LEGACY)
    job, ours = model.queues.pending[-1], cu.cuStreamCreate(NON_BLOCKING)
    interface = {"data": (int(memory), False), "stream": LEGACY, "shape": (8,), "typestr": "|u1"}
    array = SimpleNamespace(__cuda_array_interface__=interface)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(cu.cuMemsetD8Async, array, 0, 8, ours).result()
    assert follows(model, ours, job)


@each(producers.ALL)
@pytest.mark.parametrize("wrap", [lambda array: array, safe.borrow], ids=["itself", "borrowed"])
@each_layer
def test_another_librarys_array_is_not_freed(standin, producer, wrap, layer):
    for free in (layer[0].cuMemFree, layer[1].cudaFree, lambda x: layer[0].cuMemFreeAsync(x, 0)):
        with pytest.raises(TypeError, match="another library|host buffer"):
            free(wrap(producer(8)))
    assert not [call for call in standin.calls if "Free" in call.symbol]


def test_each_stream_is_followed_once(model):
    (first, first_job), (second, second_job) = busy_stream(model), busy_stream(model)
    arrays = [Interface3(8, stream=int(stream)) for stream in (first, second, first)]
    model.called()
    driver.cuLaunchKernel(16, 1, 1, 1, 1, 1, 1, 0, 0, arrays, 0)
    assert model.called().count("cuStreamWaitEvent") == 2
    assert follows(model, 0, first_job) and follows(model, 0, second_job)


def test_a_refused_call_orders_nothing(model):
    theirs, _ = busy_stream(model)
    model.called()
    with pytest.raises(LengthError):
        driver.cuMemcpyDtoD(Interface3(8, stream=int(theirs)), Interface3(7), 8)
    assert model.called() == []


@each([Interface3, LikeCuPy, producers.Versioned, Table])
def test_describing_a_node_orders_nothing(model, monkeypatch, producer):
    (theirs, _), graph = busy_stream(model), cu.cuGraphCreate(0)
    monkeypatch.setattr(producers.WithTable, "current_stream", int(theirs))
    array = producer(8, stream=int(theirs))
    memset = cu.CUDA_MEMSET_NODE_PARAMS(dst=array, elementSize=1, width=8, height=1)
    launch = cu.CUDA_KERNEL_NODE_PARAMS(func=kernel(), kernelParams=(array,))
    cu.cuGraphAddMemsetNode(graph, [], memset, model.context.value)
    cu.cuGraphAddKernelNode(graph, [], launch)
    assert "cuEventRecord" not in model.called()
    assert set(array.streams_asked) <= {-1}


@each([Interface3, LikeCuPy, LikeJax, producers.Versioned])
@each_layer
@each_async_call
@pytest.mark.parametrize("flags", [0, NON_BLOCKING])
def test_a_capture_survives_an_array_from_outside(model, producer, layer, call, flags):
    (theirs, _), ours, function = busy_stream(model), cu.cuStreamCreate(flags), kernel()
    arrays = [producer(8, stream=named) for named in (int(theirs), LEGACY, PER_THREAD)]
    cu.cuStreamBeginCapture(ours, GLOBAL)
    model.called()
    for array in arrays:
        call(*layer, array, ours, function)
        assert set(array.streams_asked) <= {-1}
    assert not {"cuEventRecord", "cuStreamWaitEvent", "cuStreamSynchronize"} & {*model.called()}
    cu.cuStreamEndCapture(ours)


@each_async_call
def test_a_stream_outside_is_not_drawn_into_the_arrays_capture(model, call):
    theirs, ours, function = cu.cuStreamCreate(0), cu.cuStreamCreate(NON_BLOCKING), kernel()
    cu.cuStreamBeginCapture(theirs, GLOBAL)
    for named in int(theirs), LEGACY:
        call(cu, rt, Interface3(8, stream=named), ours, function)
    assert not model.captures.of(ours)
    cu.cuStreamEndCapture(theirs)


def test_streams_of_one_capture_are_ordered(model):
    origin, side, fork = cu.cuStreamCreate(0), cu.cuStreamCreate(0), cu.cuEventCreate(0)
    cu.cuStreamBeginCapture(origin, GLOBAL)
    cu.cuEventRecord(fork, origin)
    cu.cuStreamWaitEvent(side, fork, 0)
    cu.cuMemsetD8Async(0, 0, 0, side)
    cu.cuMemsetD8Async(Interface3(8, stream=int(side)), 0, 8, origin)
    cu.cuStreamEndCapture(origin)  # which fails unless the side has been joined


def test_where_no_event_can_be_recorded_the_host_waits(model):
    theirs, job = busy_stream(model)
    model.sabotage = lambda call: 999 if call.function.name == "cuEventRecord" else None
    cu.cuMemsetD8(Interface3(8, stream=int(theirs)), 0, 8)
    assert job not in model.queues.pending
