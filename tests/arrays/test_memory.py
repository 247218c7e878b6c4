"""Device memory of cubind.safe as an array for other libraries, and streams as theirs."""

import threading

import numpy as np
import pytest

import cubind
import dlpack
from cubind import driver, runtime, safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt

SIZE, NON_BLOCKING = 64, 1
GLOBAL = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL


def pool():
    return cu.cuDeviceGetDefaultMemPool(0)


SOURCES = {
    "cuMemAlloc": lambda: cu.cuMemAlloc(SIZE),
    "cuMemAllocManaged": lambda: cu.cuMemAllocManaged(SIZE, 1),
    "cuMemAllocAsync": lambda: cu.cuMemAllocAsync(SIZE, cu.cuStreamCreate(0)),
    "cuMemAllocFromPoolAsync": lambda: cu.cuMemAllocFromPoolAsync(SIZE, pool(), 0),
    "cudaMalloc": lambda: rt.cudaMalloc(SIZE),
    "cudaMallocAsync": lambda: rt.cudaMallocAsync(SIZE, 0),
}


def is_allocated(model, address):
    model.finish()
    cu.cuInit(0)  # runs what was held back
    return address in [resource.value for resource in model.ledger.left()]


@pytest.mark.parametrize("source", SOURCES)
def test_it_describes_itself_as_bytes(model, source):
    memory = SOURCES[source]()
    for part, start, size in [(memory, 0, SIZE), (memory[8:24], 8, 16)]:
        assert part.nbytes == size
        assert part.__dlpack_device__()[0] == dlpack.CUDA
        interface = part.__cuda_array_interface__
        assert interface.pop("stream") != 0
        assert interface == {
            "version": 3,
            "data": (int(memory) + start, False),
            "shape": (size,),
            "strides": None,
            "typestr": "|u1",
        }
        for version, name in [(None, dlpack.LEGACY), ((1, 0), dlpack.VERSIONED)]:
            capsule = part.__dlpack__(max_version=version)
            tensor = dlpack.contents(id(capsule)).tensor
            assert dlpack.name_of(id(capsule)) == name
            assert tensor.data + tensor.byte_offset == int(memory) + start
            assert (tensor.ndim, tensor.shape[0], tensor.strides[0]) == (1, size, 1)
            assert (tensor.code, tensor.bits, tensor.lanes) == (dlpack.UINT, 8, 1)
            assert (tensor.device_type, tensor.device_id) == part.__dlpack_device__()


def test_sizes_that_cuda_chooses(standin):
    standin.give("cuMemAllocPitch", pPitch=512)
    standin.give("cudaMallocPitch", pitch=512)
    standin.give("cudaMalloc3D", pitchedDevPtr={"ptr": 4096, "pitch": 512, "ysize": 3})
    standin.give("cuPointerGetAttributes", data=[4096, 6 * 512, 2, 0])
    standin.give("cuModuleGetGlobal", bytes=40)
    assert cu.cuMemAllocPitch(100, 3, 4)[0].nbytes == 3 * 512
    assert rt.cudaMallocPitch(100, 3)[0].nbytes == 3 * 512
    assert rt.cudaMalloc3D(rt.cudaExtent(width=100, height=3, depth=2)).ptr.nbytes == 6 * 512
    assert cu.cuModuleGetGlobal(cu.cuModuleLoadData(b"image"), "table")[0].nbytes == 40


UNSIZED = {
    "cudaMalloc3D": lambda: rt.cudaMalloc3D(rt.cudaExtent(width=8, height=4, depth=2)).ptr,
    "cuIpcOpenMemHandle": lambda: cu.cuIpcOpenMemHandle(cu.CUipcMemHandle(), 1),
    "cudaIpcOpenMemHandle": lambda: rt.cudaIpcOpenMemHandle(rt.cudaIpcMemHandle_t(), 1),
    "cuMemPoolImportPointer": lambda: cu.cuMemPoolImportPointer(8, cu.CUmemPoolPtrExportData()),
    "cuExternalMemoryGetMappedBuffer": lambda: cu.cuExternalMemoryGetMappedBuffer(
        8, cu.CUDA_EXTERNAL_MEMORY_BUFFER_DESC()
    ),
    "own": lambda: safe.own(driver.CUdeviceptr(1 << 40)),
}


@pytest.fixture(params=UNSIZED)
def unsized(standin, request):
    """Memory of SIZE bytes, from a call that has no argument for that."""
    standin.give("cudaMalloc3D", pitchedDevPtr={"ptr": 4096, "pitch": 8, "ysize": 4})
    standin.handlers["cuPointerGetAttributes"] = lambda call: call.give(
        data=[call.inputs["ptr"], SIZE, 2, 0]
    )
    return UNSIZED[request.param]()


def test_memory_whose_size_only_cuda_knows_is_checked_too(unsized):
    cu.cuMemsetD8(unsized, 0, SIZE)
    with pytest.raises(cubind.LengthError):
        cu.cuMemsetD8(unsized, 0, SIZE + 1)
    pitched = rt.cudaPitchedPtr(ptr=unsized, pitch=8, xsize=8, ysize=4)
    rt.cudaMemset3D(pitched, 0, rt.make_cudaExtent(8, 4, 2))
    with pytest.raises(cubind.LengthError):
        rt.cudaMemset3D(pitched, 0, rt.make_cudaExtent(8, 4, 3))


def test_a_copy_may_run_on_into_the_next_mapping(standin):
    standin.give("cuMemAddressReserve", ptr=1 << 30)
    addresses, backing = cu.cuMemAddressReserve(2 * SIZE, 0, 0, 0), cu.cuMemCreate(SIZE, None, 0)
    first = cu.cuMemMap(addresses, SIZE, 0, backing, 0)
    second = cu.cuMemMap(int(addresses) + SIZE, SIZE, 0, backing, 0)
    assert (addresses.nbytes, first.nbytes, second.nbytes) == (2 * SIZE, SIZE, SIZE)
    cu.cuMemsetD8(addresses, 0, 2 * SIZE)
    cu.cuMemsetD8(first, 0, 2 * SIZE)
    with pytest.raises(cubind.LengthError):
        cu.cuMemsetD8(first, 0, 2 * SIZE + 1)


BOUNDS = [None, 0, 5, -5, SIZE, 999, -999, np.int64(7), 2**70]


def test_a_slice_is_as_pythons(model):
    memory = cu.cuMemAlloc(SIZE)
    for key in (slice(start, stop) for start in BOUNDS for stop in BOUNDS):
        expected, part = range(SIZE)[key], memory[key]
        assert (int(part) - int(memory), part.nbytes) == (expected.start, len(expected))
    assert (int(memory[8:][4:-4]) - int(memory), memory[8:][4:-4].nbytes) == (12, SIZE - 16)
    assert memory[5:5].__cuda_array_interface__["data"][0] == 0


@pytest.mark.parametrize("key", [3, "a", (slice(1), slice(1)), slice(0, 8, 2), slice(1.5)])
def test_other_keys_are_refused(model, key):
    with pytest.raises((TypeError, ValueError)):
        cu.cuMemAlloc(SIZE)[key]


def test_a_part_keeps_its_whole(model):
    part = cu.cuMemAlloc(SIZE)[:8][:4]
    address = int(part)
    assert is_allocated(model, address)
    del part
    assert not is_allocated(model, address)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("version", [None, (1, 0), (9, 0)])
@pytest.mark.parametrize("ending", ["unused", "here", "another thread", "a native thread"])
def test_a_dlpack_consumer_keeps_it_past_close(standin, model, source, version, ending):
    with SOURCES[source]() as memory:
        address, capsule = int(memory), memory.__dlpack__(max_version=version)
    managed = None if ending == "unused" else dlpack.consume(capsule)
    assert is_allocated(model, address)
    del capsule
    assert is_allocated(model, address) == bool(managed)
    if ending == "here":
        dlpack.delete(managed)
    elif ending == "another thread":
        thread = threading.Thread(target=dlpack.delete, args=[managed])
        thread.start()
        thread.join()
    elif managed:
        deleter = dlpack.ctypes.cast(managed.deleter, dlpack.c_void_p).value
        standin.fire(deleter, dlpack.ctypes.addressof(managed))
    assert not is_allocated(model, address)


def test_an_interface_consumer_keeps_it_past_close(model):
    with cu.cuMemAlloc(SIZE) as memory:
        address = memory.__cuda_array_interface__["data"][0]
    assert is_allocated(model, address)
    del memory
    assert not is_allocated(model, address)


def test_our_own_calls_do_not_count_as_consumers(model):
    with cu.cuMemAlloc(SIZE) as memory:
        address = int(memory)
        cu.cuMemsetD8(memory, 0, 8)
        rt.cudaPointerGetAttributes(memory)
        driver.cuLaunchKernel(16, 1, 1, 1, 1, 1, 1, 0, 0, (memory,), 0)
        safe.borrow(memory).close()
    assert not is_allocated(model, address)


def test_closed_memory_offers_nothing(model):
    with cu.cuMemAlloc(SIZE) as memory:
        pass
    for use in ("nbytes", "__cuda_array_interface__", "__dlpack__", "__dlpack_device__"):
        with pytest.raises(cubind.ClosedError):
            getattr(memory, use)()
    with pytest.raises(cubind.ClosedError):
        memory[:1]


def test_what_dlpack_cannot_be_asked_for(model):
    memory = cu.cuMemAlloc(SIZE)
    memory.__dlpack__(copy=False, dl_device=memory.__dlpack_device__(), stream=-1)
    for wish in {"copy": True}, {"dl_device": (dlpack.CPU, 0)}, {"dl_device": (dlpack.CUDA, 77)}:
        with pytest.raises(BufferError):
            memory.__dlpack__(**wish)
    for wish in {"stream": -2}, {"stream": "1"}, {"max_version": 1}, {"dl_device": "cuda"}:
        with pytest.raises((TypeError, ValueError)):
            memory.__dlpack__(**wish)


def test_a_consumer_follows_the_stream_of_the_allocation(model):
    ours, theirs = cu.cuStreamCreate(NON_BLOCKING), cu.cuStreamCreate(NON_BLOCKING)
    memory = cu.cuMemAllocAsync(SIZE, ours)
    job, part = model.queues.pending[-1], memory[8:]
    number = int(ours)
    model.called()
    part.__dlpack__(stream=-1), part.__dlpack__(stream=number)
    assert "cuStreamWaitEvent" not in model.called()
    for asked, stream in [(int(theirs), theirs), (None, 0)]:
        part.__dlpack__(stream=asked)
        assert job.is_before(model.queues.end_of(model.queues.of(stream)))
    assert job in model.queues.pending
    assert part.__cuda_array_interface__["stream"] is None and job not in model.queues.pending


def test_an_export_does_not_break_a_capture(model):
    stream = cu.cuStreamCreate(0)
    memory = cu.cuMemAllocAsync(SIZE, cu.cuStreamCreate(0))
    cu.cuStreamBeginCapture(stream, GLOBAL)
    memory.__dlpack__(stream=int(stream)), memory.__dlpack__()
    cu.cuStreamEndCapture(stream)


STREAMS = {
    "owner": lambda: cu.cuStreamCreate(0),
    "with priority": lambda: cu.cuStreamCreateWithPriority(0, 0),
    "of the runtime": lambda: rt.cudaStreamCreateWithFlags(0),
    "plain": lambda: driver.cuStreamCreate(0)[1],
    "null": driver.CUstream,
    "per thread": lambda: driver.CUstream(driver.CU_STREAM_PER_THREAD),
    "the runtime's class": lambda: runtime.cudaStream_t(48),
    "member": lambda: driver.CUlaunchConfig(hStream=48).hStream,
    "borrowed": lambda: safe.borrow(driver.CUstream(48)),
}


@pytest.mark.parametrize("kind", STREAMS)
def test_every_stream_offers_its_protocol(kind):
    stream = STREAMS[kind]()
    assert stream.__cuda_stream__() == (0, int(stream))


def test_a_closed_stream_does_not():
    with cu.cuStreamCreate(0) as stream:
        pass
    with pytest.raises(cubind.ClosedError):
        stream.__cuda_stream__()


def test_other_handles_pose_as_neither():
    for handle in cu.cuEventCreate(0), driver.CUevent(16), driver.CUdeviceptr(16):
        for name in "__cuda_stream__", "__dlpack__", "__cuda_array_interface__":
            assert not hasattr(handle, name)
