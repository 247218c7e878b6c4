import ctypes
import mmap
import multiprocessing

import numpy as np
import pytest

import cubind
from cubind import driver as cu
from harness import (
    C,
    append_digit,
    cuda13,
    device_location,
    download,
    host_array,
    primary_context,
    read_int,
    require,
)
from toolchain import ok

MEMSETS = [(8, np.uint8, 0xAB), (16, np.uint16, 0xABCD), (32, np.uint32, 0xDEADBEEF)]


def test_an_allocation_knows_its_range(gpu):
    pointer = gpu.alloc(4096)
    assert ok(cu.cuMemGetAddressRange(int(pointer) + 100)) == (pointer, 4096)
    free, total = ok(cu.cuMemGetInfo())
    assert 0 < free < total == ok(cu.cuDeviceTotalMem(gpu.device))


def test_too_large_an_allocation_fails_cleanly():
    assert cu.cuMemAlloc(1 << 46) == (C.CUDA_ERROR_OUT_OF_MEMORY, None)


def test_sizes_above_32_bits_arrive_whole(gpu):
    size = (1 << 32) + 8
    if ok(cu.cuMemGetInfo())[0] < 2 * size:
        pytest.skip("too little free memory")
    pointer = gpu.alloc(size)
    ok(cu.cuMemsetD8(pointer, 1, size - 4))
    assert list(download(int(pointer) + size - 8, np.uint8, 8)) == [1] * 4 + [0] * 4


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(("bits", "dtype", "value"), MEMSETS)
def test_memset_fills_just_its_elements(gpu, bits, dtype, value, asynchronous):
    pointer = gpu.alloc(64)
    suffix, stream = ("Async", [gpu.stream()]) if asynchronous else ("", [])
    ok(getattr(cu, f"cuMemsetD{bits}{suffix}")(pointer, value, 5, *stream))
    assert list(download(pointer, dtype, 8)) == [value] * 5 + [0] * 3


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(("bits", "dtype", "value"), MEMSETS)
def test_pitched_memset_fills_a_rectangle(gpu, bits, dtype, value, asynchronous):
    pointer, pitch = ok(cu.cuMemAllocPitch(100, 4, 4))
    gpu.callback(cu.cuMemFree, pointer)
    ok(cu.cuMemsetD8(pointer, 0, pitch * 4))
    suffix, stream = ("Async", [0]) if asynchronous else ("", [])
    ok(getattr(cu, f"cuMemsetD2D{bits}{suffix}")(pointer, pitch, value, 5, 3, *stream))
    expected = np.zeros((4, pitch * 8 // bits), dtype)
    expected[:3, :5] = value
    np.testing.assert_array_equal(download(pointer, dtype, expected.shape), expected)


def test_a_kernel_writes_pinned_host_memory(gpu):
    address = gpu.own(cu.cuMemAllocHost(4), cu.cuMemFreeHost)
    number = host_array(address, np.int32, 1)
    number[0] = 4
    append_digit(ok(cu.cuMemHostGetDevicePointer(address, 0)), 2)
    ok(cu.cuCtxSynchronize())
    assert number[0] == 42


def test_host_allocation_flags_read_back(gpu):
    address = gpu.own(cu.cuMemHostAlloc(64, cu.CU_MEMHOSTALLOC_PORTABLE), cu.cuMemFreeHost)
    assert ok(cu.cuMemHostGetFlags(address)) & cu.CU_MEMHOSTALLOC_PORTABLE


def test_a_kernel_writes_a_registered_buffer():
    require("HOST_REGISTER_SUPPORTED")
    buffer = np.frombuffer(mmap.mmap(-1, 4096), np.int32)
    buffer[0] = 4
    ok(cu.cuMemHostRegister(buffer, buffer.nbytes, cu.CU_MEMHOSTREGISTER_DEVICEMAP))
    append_digit(ok(cu.cuMemHostGetDevicePointer(buffer, 0)), 2)
    ok(cu.cuCtxSynchronize())
    ok(cu.cuMemHostUnregister(buffer))
    assert buffer[0] == 42


def test_managed_memory_is_shared_with_the_host(gpu):
    pointer, stream = gpu.managed(4096), gpu.stream()
    number = host_array(pointer, np.int32, 1)
    number[0] = 4
    ok(cu.cuStreamAttachMemAsync(stream, pointer, 0, C.CU_MEM_ATTACH_SINGLE))
    append_digit(pointer, 2, stream)
    ok(cu.cuStreamSynchronize(stream))
    assert number[0] == 42


@cuda13
def test_a_batch_prefetch_sends_each_range_to_its_place(gpu):
    pointers, stream = [gpu.managed(1 << 21) for _ in range(3)], gpu.stream()
    places = [device_location(), cu.CUmemLocation(type=C.CU_MEM_LOCATION_TYPE_HOST)]
    ok(cu.cuMemPrefetchBatchAsync(pointers, [1 << 21] * 3, 3, places, [0, 2], 2, 0, stream))
    ok(cu.cuStreamSynchronize(stream))
    last = C.CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION
    found = [ok(cu.cuMemRangeGetAttribute(4, last, pointer, 1 << 21)) for pointer in pointers]
    assert found == [0, 0, -1]


def test_a_refused_copy_leaves_the_buffer_alone(gpu):
    pointer = gpu.upload(np.ones(1024, np.uint8))
    short, frozen = bytearray(16), bytes(16)
    with pytest.raises(cubind.LengthError):
        cu.cuMemcpyDtoH(short, pointer, 1024)
    with pytest.raises(TypeError):
        cu.cuMemcpyDtoH(frozen, pointer, 16)
    assert not any(short) and not any(frozen)


def append_in_child(memory_handle, event_handle):
    ok(cu.cuInit(0))
    ok(cu.cuCtxSetCurrent(primary_context()))
    number = ok(cu.cuIpcOpenMemHandle(memory_handle, C.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS))
    ok(cu.cuStreamWaitEvent(0, ok(cu.cuIpcOpenEventHandle(event_handle)), 0))
    append_digit(number, 2)
    ok(cu.cuCtxSynchronize())
    ok(cu.cuIpcCloseMemHandle(number))


def test_pickled_ipc_handles_work_in_another_process(gpu):
    number = gpu.alloc(ctypes.sizeof(ctypes.c_int))
    event = gpu.event(C.CU_EVENT_INTERPROCESS | C.CU_EVENT_DISABLE_TIMING)
    append_digit(number, 4)
    ok(cu.cuEventRecord(event, 0))
    handles = ok(cu.cuIpcGetMemHandle(number)), ok(cu.cuIpcGetEventHandle(event))
    child = multiprocessing.get_context("spawn").Process(target=append_in_child, args=handles)
    child.start()
    child.join()
    assert (child.exitcode, read_int(number)) == (0, 42)
