import array
import ctypes

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cubind import driver as cu
from harness import C, cuda13, download
from toolchain import ok

DATA = np.arange(64, dtype=np.uint8)
HOST, DEVICE, ARRAY = C.CU_MEMORYTYPE_HOST, C.CU_MEMORYTYPE_DEVICE, C.CU_MEMORYTYPE_ARRAY
WRITABLE = {
    "bytearray": lambda: bytearray(64),
    "memoryview": lambda: memoryview(bytearray(80))[16:],
    "array": lambda: array.array("I", [0] * 16),
    "ctypes": lambda: (ctypes.c_double * 8)(),
    "numpy": lambda: np.zeros((4, 4), np.int32),
    "fortran": lambda: np.zeros((2, 8), np.int32, order="F"),
}


def byte_array(gpu, width, height=0):
    descriptor = cu.CUDA_ARRAY_DESCRIPTOR(
        Width=width, Height=height, Format=C.CU_AD_FORMAT_UNSIGNED_INT8, NumChannels=1
    )
    return gpu.own(cu.cuArrayCreate(descriptor), cu.cuArrayDestroy)


@pytest.mark.parametrize("kind", WRITABLE)
def test_every_kind_of_buffer_makes_a_round_trip(gpu, kind):
    buffer, copy = WRITABLE[kind](), gpu.alloc(64)
    ok(cu.cuMemcpyDtoH(buffer, gpu.upload(DATA), 64))
    assert memoryview(buffer).tobytes("A") == DATA.tobytes()
    ok(cu.cuMemcpyHtoD(copy, buffer, 64))
    assert_array_equal(download(copy, np.uint8, 64), DATA)


def test_bytes_and_addresses_are_sources(gpu):
    pointer = gpu.alloc(64)
    ok(cu.cuMemcpyHtoD(pointer, DATA.tobytes(), 32))
    ok(cu.cuMemcpyHtoD(int(pointer) + 32, DATA.ctypes.data + 32, 32))
    assert_array_equal(download(pointer, np.uint8, 64), DATA)


@pytest.mark.parametrize("name", ["cuMemcpy", "cuMemcpyDtoD", "cuMemcpyAsync", "cuMemcpyDtoDAsync"])
def test_device_to_device(gpu, name):
    source, target = gpu.upload(DATA), gpu.alloc(64)
    stream = [gpu.stream()] if name.endswith("Async") else []
    ok(getattr(cu, name)(target, source, 60, *stream))
    assert list(download(target, np.uint8, 64)) == [*range(60), 0, 0, 0, 0]


def test_peer_copies_within_one_context(gpu):
    first, second, third = gpu.upload(DATA), gpu.alloc(64), gpu.alloc(64)
    ok(cu.cuMemcpyPeer(second, gpu.context, first, gpu.context, 64))
    ok(cu.cuMemcpyPeerAsync(third, gpu.context, second, gpu.context, 64, 0))
    assert_array_equal(download(third, np.uint8, 64), DATA)


def test_asynchronous_copies_wait_their_turn(gpu):
    source, target = gpu.pinned(np.uint8, 64), gpu.pinned(np.uint8, 64)
    pointer, stream = gpu.alloc(64), gpu.stream()
    release = gpu.hold(stream)
    ok(cu.cuMemcpyHtoDAsync(pointer, source, 64, stream))
    ok(cu.cuMemcpyDtoHAsync(target, pointer, 64, stream))
    source[:] = DATA
    release()
    ok(cu.cuStreamSynchronize(stream))
    assert_array_equal(target, DATA)


def test_copies_through_one_dimensional_arrays(gpu):
    first, second, third = (byte_array(gpu, 128) for _ in range(3))
    pointer, result = gpu.alloc(64), bytearray(64)
    ok(cu.cuMemcpyHtoA(first, 4, DATA, 64))
    ok(cu.cuMemcpyAtoA(second, 8, first, 4, 64))
    ok(cu.cuMemcpyAtoD(pointer, second, 8, 64))
    ok(cu.cuMemcpyDtoA(third, 16, pointer, 64))
    ok(cu.cuMemcpyAtoH(result, third, 16, 64))
    assert result == DATA.tobytes()

    pinned = gpu.pinned(np.uint8, 64)
    ok(cu.cuMemcpyHtoAAsync(first, 0, DATA[::-1].copy(), 64, 0))
    ok(cu.cuMemcpyAtoHAsync(pinned, first, 0, 64, 0))
    ok(cu.cuStreamSynchronize(0))
    assert_array_equal(pinned, DATA[::-1])


@pytest.mark.parametrize("name", ["cuMemcpy2D", "cuMemcpy2DUnaligned", "cuMemcpy2DAsync"])
def test_a_rectangle_goes_to_an_array_and_back(gpu, name):
    copy, stream = getattr(cu, name), [0] if name.endswith("Async") else []
    picture, result, middle = DATA.reshape(8, 8), np.zeros((3, 4), np.uint8), byte_array(gpu, 4, 3)
    extent = {"WidthInBytes": 4, "Height": 3}
    there = cu.CUDA_MEMCPY2D(srcMemoryType=HOST, srcHost=picture, srcPitch=8, **extent)
    there.srcXInBytes, there.srcY = 2, 5
    there.dstMemoryType, there.dstArray = ARRAY, middle
    back = cu.CUDA_MEMCPY2D(srcMemoryType=ARRAY, srcArray=middle, **extent)
    back.dstMemoryType, back.dstHost, back.dstPitch = HOST, result, 4
    ok(copy(there, *stream))
    ok(copy(back, *stream))
    ok(cu.cuStreamSynchronize(0))
    assert_array_equal(result, picture[5:8, 2:6])


@pytest.mark.parametrize(
    "name", ["cuMemcpy3D", "cuMemcpy3DAsync", "cuMemcpy3DPeer", "cuMemcpy3DPeerAsync"]
)
def test_a_box_is_cut_from_a_volume(gpu, name):
    volume, target = DATA.reshape(4, 4, 4), gpu.alloc(12)
    box = cu.CUDA_MEMCPY3D()
    if "Peer" in name:
        box = cu.CUDA_MEMCPY3D_PEER(srcContext=gpu.context, dstContext=gpu.context)
    box.srcMemoryType, box.srcDevice, box.srcPitch, box.srcHeight = DEVICE, gpu.upload(DATA), 4, 4
    box.dstMemoryType, box.dstDevice, box.dstPitch, box.dstHeight = DEVICE, target, 2, 3
    box.srcXInBytes, box.srcY, box.srcZ = 2, 1, 1
    box.WidthInBytes, box.Height, box.Depth = 2, 3, 2
    ok(getattr(cu, name)(box, *([0] if name.endswith("Async") else [])))
    assert_array_equal(download(target, np.uint8, (2, 3, 2)), volume[1:3, 1:4, 2:4])


@cuda13
@pytest.mark.parametrize("count", [1, 2, 40])
def test_a_batch_makes_every_copy(gpu, count):
    source, target, stream = int(gpu.upload(DATA)), int(gpu.alloc(64)), gpu.stream()
    order = cu.CUmemcpyAttributes(srcAccessOrder=C.CU_MEMCPY_SRC_ACCESS_ORDER_STREAM)
    targets = [cu.CUdeviceptr(target + i) for i in range(count)]
    sources = np.array([source + 63 - i for i in range(count)], np.uint64)
    ok(cu.cuMemcpyBatchAsync(targets, sources, [1] * count, count, [order], [0], 1, stream))
    assert list(download(target, np.uint8, 64)) == [*DATA[::-1][:count], *[0] * (64 - count)]


@cuda13
def test_a_batch_of_boxes(gpu):
    source, targets, stream = gpu.upload(DATA), [gpu.alloc(4), gpu.alloc(4)], gpu.stream()
    operations = [cu.CUDA_MEMCPY3D_BATCH_OP() for _ in targets]
    for number, operation in enumerate(operations):
        operation.src.type = operation.dst.type = C.CU_MEMCPY_OPERAND_TYPE_POINTER
        operation.src.op.ptr.ptr, operation.src.op.ptr.rowLength = int(source) + 4 * number, 8
        operation.dst.op.ptr.ptr = targets[number]
        operation.extent = cu.CUextent3D(width=2, height=2, depth=1)
        operation.srcAccessOrder = C.CU_MEMCPY_SRC_ACCESS_ORDER_STREAM
    ok(cu.cuMemcpy3DBatchAsync(2, operations, 0, stream))
    found = [list(download(target, np.uint8, 4)) for target in targets]
    assert found == [[0, 1, 8, 9], [4, 5, 12, 13]]
