"""Copies between two arrays, and host memory where CUDA takes a unified address."""

import ctypes

import numpy as np
import pytest

import cubind
import producers
from cubind import driver, runtime, safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from producers import CPU, Table, each

INT32, UINT32, FLOAT32, FLOAT16, BFLOAT16 = (
    (0, 32, 1),
    (1, 32, 1),
    (2, 32, 1),
    (2, 16, 1),
    (4, 16, 1),
)
SIZE, DEFAULT, UNIFIED = 48, 4, 4


def by_rows(to, source):
    driver.cuMemcpy2D(
        driver.CUDA_MEMCPY2D(
            srcMemoryType=UNIFIED, srcDevice=source, dstMemoryType=UNIFIED, dstDevice=to,
            WidthInBytes=16, Height=3,
        )
    )  # fmt: skip


def by_planes(to, source):
    params = runtime.cudaMemcpy3DParms(extent=runtime.make_cudaExtent(16, 3, 1))
    params.srcPtr, params.dstPtr = (runtime.make_cudaPitchedPtr(x, 16, 16, 3) for x in (source, to))
    rt.cudaGraphAddMemcpyNode(0x1000, [], params)


def in_batch(to, source):
    if not hasattr(cu, "cuMemcpyBatchAsync"):
        pytest.skip("CUDA 12.8")
    unrelated = Table(12, dtype=FLOAT16)
    cu.cuMemcpyBatchAsync(
        [unrelated, 16, to], [16, Table(6, dtype=INT32), source], [24, 24, SIZE], [], [], 0
    )


COPIES = {
    "cuMemcpyDtoD": lambda to, source: driver.cuMemcpyDtoD(to, source, SIZE),
    "cuMemcpyAsync": lambda to, source: cu.cuMemcpyAsync(to, source, SIZE, 0),
    "cudaMemcpy": lambda to, source: runtime.cudaMemcpy(to, source, SIZE, DEFAULT),
    "cudaMemcpy2D": lambda to, source: rt.cudaMemcpy2D(to, 16, source, 16, 16, 3, DEFAULT),
    "cuMemcpy2D": by_rows,
    "node": by_planes,
    "batch": in_batch,
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_must_not_scramble_the_items(copy):
    floats, by_column = Table(3, 4, dtype=FLOAT32), Table(3, 4, strides=(1, 3), dtype=FLOAT32)
    copy(floats, Table(3, 1, 4, strides=(4, 1, 1), dtype=FLOAT32))
    copy(by_column, Table(3, 4, strides=(1, 3), dtype=FLOAT32))
    copy(Table(12, dtype=FLOAT32), by_column)
    copy(floats, Table(SIZE))
    copy(Table(12, dtype=INT32), Table(12, dtype=UINT32))
    for to, source in (floats, by_column), (by_column, floats), (floats, safe.borrow(by_column)):
        with pytest.raises(ValueError, match="different orders"):
            copy(to, source)
    with pytest.raises(TypeError, match="convert int32 to float32"):
        copy(floats, Table(12, dtype=INT32))
    with pytest.raises(TypeError, match="convert bfloat16 to float16"):
        copy(Table(24, dtype=FLOAT16), Table(24, dtype=BFLOAT16))


@each(producers.ALL)
def test_a_host_buffer_is_compared_too(standin, producer):
    floats, right = producer(3, 4, dtype=FLOAT32), np.zeros((3, 4), np.float32)
    for host in right, right.view(np.uint8), bytearray(SIZE), (ctypes.c_float * 12)():
        cu.cuMemcpyHtoD(floats, host)
    standin.calls.clear()
    for host in np.zeros(6), right.astype(">f4"), np.asfortranarray(right), (ctypes.c_int * 12)():
        with pytest.raises((TypeError, ValueError), match=r"does not convert|different orders"):
            driver.cuMemcpyHtoD(floats, host, SIZE)
        with pytest.raises((TypeError, ValueError), match=r"does not convert|different orders"):
            cu.cuMemcpyDtoH(host, floats)
    assert not [call for call in standin.calls if "Memcpy" in call.function.name]


def test_only_the_safe_layer_compares_two_buffers():
    to, source = np.zeros(12, np.float32), np.zeros(6)
    assert runtime.cudaMemcpy(to, source, SIZE, DEFAULT) == (0,)
    with pytest.raises(TypeError, match="float64 to float32"):
        rt.cudaMemcpy(to, source, SIZE, DEFAULT)


def test_three_dimensions_in_two_orders():
    one, other = (Table(2, 2, 3, strides=x, dtype=INT32) for x in [(1, 2, 4), (2, 1, 4)])
    with pytest.raises(ValueError, match="different orders"):
        cu.cuMemcpyDtoD(one, other, SIZE)


def test_a_part_of_a_borrowed_array_keeps_its_gaps():
    borrowed = safe.borrow(Table(4, 8, strides=(16, 1)))
    for whole in borrowed, borrowed[:], safe.borrow(borrowed), borrowed[:40][:]:
        cu.cuMemsetD2D8(whole, 16, 0, 8, 3)
        with pytest.raises(ValueError, match="not contiguous"):
            cu.cuMemsetD8(whole, 0, 9)
        with pytest.raises(BufferError, match="not contiguous"):
            whole.__dlpack__()
    cu.cuMemsetD8(borrowed[2:], 0, 6)
    for start, size in (2, 7), (8, 1):
        with pytest.raises(ValueError, match="not contiguous"):
            cu.cuMemsetD8(borrowed[start:], 0, size)
    with pytest.raises(cubind.LengthError):
        cu.cuMemsetD8(borrowed[:4], 0, 5)


@pytest.mark.parametrize("host", [np.zeros(24, np.uint8), bytearray(24), Table(24, device=CPU)])
def test_a_unified_address_may_be_pageable(standin, host):
    address = getattr(host, "address", None) or np.frombuffer(host, np.uint8).ctypes.data
    cu.cuMemcpyAsync(16, host, 24, 0)
    assert standin.calls_of("cuMemcpyAsync")[0].inputs["src"] == address
    with pytest.raises(cubind.LengthError):
        driver.cuMemcpy(host, 16, 25)
    with pytest.raises(TypeError, match="on the GPU or pinned"):
        cu.cuMemcpyDtoD(16, host, 24)
    if hasattr(cu, "cuMemcpyBatchAsync"):
        cu.cuMemcpyBatchAsync([16], [host], [24], [], [], 0)
        assert standin.calls_of("cuMemcpyBatchAsync")[0].inputs["srcs"] == [address]
        operation = driver.CUDA_MEMCPY3D_BATCH_OP()
        operation.src.op.ptr.ptr = host
        assert int(operation.src.op.ptr.ptr) == address


def test_one_integer_is_an_address_only_as_in_cuda_bindings(standin):
    holder = np.array([0x1000], np.uint64)
    with pytest.raises(TypeError):
        driver.CUdeviceptr(np.zeros(4))
    cu.cuMemcpy(16, holder, 8)
    driver.cuMemcpy(16, Table(1, dtype=INT32, device=CPU), 4)
    first, second = (call.inputs["src"] for call in standin.calls_of("cuMemcpy"))
    assert first == holder.ctypes.data and second != 0


class LikeTorch(Table):
    def is_pinned(self):
        return True


@pytest.mark.parametrize(
    "host", [np.zeros(1, np.int64), LikeTorch(1, dtype=(0, 64, 1), device=CPU)]
)
def test_pinned_memory_passes_for_device_memory(standin, host):
    address = getattr(host, "address", None) or host.ctypes.data
    producers.give_pointer_attributes(standin, DEVICE_POINTER=address, MEMORY_TYPE=1)
    cu.cuStreamWriteValue64(0, host, 1, 0)
    assert standin.calls_of("cuStreamWriteValue64")[0].inputs["addr"] == address
    with pytest.raises(cubind.LengthError):
        cu.cuMemsetD8(host, 0, 9)
