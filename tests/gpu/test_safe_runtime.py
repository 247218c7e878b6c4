"""cubind.safe.runtime, mixed with the driver's owners."""

import gc
import re
from pathlib import Path

import numpy as np
import pytest

import cubind
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from harness import cubin, cuda13, download, eventually, read_int
from runtime_harness import TO_DEVICE, TO_HOST, R, floats, pool_properties
from safe_harness import append_digit, is_allocated, new_stream, replay, strict, used, zero

pytestmark = strict
PAGE = Path(__file__).parents[2] / "docs" / "runtime.md"


def own_kernel(name):
    """A kernel whose library nothing else refers to."""
    return rt.cudaLibraryGetKernel(rt.cudaLibraryLoadData(cubin()), name)


def digit(number, value, stream=None):
    rt.cudaLaunchKernel(own_kernel("append_digit"), 1, 1, (number, np.int32(value)), 0, stream)


def test_the_manuals_programs():
    names = {}
    for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(code, names)
    assert (names["filled"] == 7).all()


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: rt.cudaMalloc(64),
        lambda: rt.cudaMallocManaged(64, rt.cudaMemAttachGlobal),
        lambda: rt.cudaMallocPitch(64, 2)[0],
        lambda: rt.cudaMalloc3D(rt.make_cudaExtent(64, 2, 2)).ptr,
    ],
)
def test_dropping_memory_frees_it(allocate):
    memory = allocate()
    address = int(memory)
    rt.cudaMemset(memory, 1, 64)
    assert is_allocated(address) and (download(memory, np.uint8, 64) == 1).all()
    del memory
    assert not is_allocated(address)


def test_a_volume_is_checked_against_its_size():
    volume = rt.cudaMalloc3D(rt.make_cudaExtent(100, 7, 5))
    rt.cudaMemset3D(volume, 1, rt.make_cudaExtent(volume.pitch, 7, 5))
    assert (download(volume.ptr, np.uint8, volume.pitch * 35) == 1).all()
    with pytest.raises(cubind.LengthError):
        rt.cudaMemset3D(volume, 0, rt.make_cudaExtent(100, 7, 6))


def test_a_node_keeps_a_volume_when_it_is_given_a_number_inside_it():
    graph, memory = cu.cuGraphCreate(0), rt.cudaMalloc3D(rt.make_cudaExtent(100, 7, 5)).ptr
    address, shape = int(memory), {"elementSize": 4, "width": 1, "height": 1, "value": 7}
    node = rt.cudaGraphAddMemsetNode(graph, [], rt.cudaMemsetParams(dst=memory, **shape))
    rt.cudaGraphMemsetNodeSetParams(node, rt.cudaMemsetParams(dst=address + 512, **shape))
    del memory
    replay(graph, new_stream())
    assert is_allocated(address) and read_int(address + 512) == 7


def test_pinned_memory_is_a_buffer():
    with rt.cudaMallocHost(16) as pinned, cu.cuMemAlloc(16) as memory:
        np.frombuffer(pinned, np.int32)[:] = [1, 2, 3, 4]
        rt.cudaMemcpy(memory, pinned, 16, TO_DEVICE)
        assert download(memory, np.int32, 4).tolist() == [1, 2, 3, 4]


def test_a_launch_checks_its_arguments():
    cubind.runtime.cudaGetLastError()  # earlier tests fail calls on purpose
    with pytest.raises(TypeError, match="2 arguments"):
        rt.cudaLaunchKernel(own_kernel("append_digit"), 1, 1, (zero(),), 0, None)
    kernel, number = own_kernel("append_digit"), zero()
    rt.cudaLaunchKernel(int(kernel), 1, 1, (number, np.int32(4)), 0, None)
    assert read_int(number) == 4
    rt.cudaGetLastError()  # raises if the check has left an error


def test_pool_memory_keeps_its_pool_and_stream():
    pool = rt.cudaMemPoolCreate(pool_properties())
    memory = rt.cudaMallocFromPoolAsync(4096, pool, new_stream())
    assert used(pool) == 4096
    del memory
    assert used(pool) == 0


@pytest.mark.parametrize("make_stream", [new_stream, lambda: rt.cudaStreamCreateWithFlags(1)])
def test_a_capture_keeps_what_either_library_used(make_stream):
    stream, result, log = make_stream(), zero(), []
    number = rt.cudaMalloc(4)
    address = int(number)
    with safe.capture(stream) as capture:
        rt.cudaMemsetAsync(number, 0, 4, stream)
        digit(number, 1, stream)
        append_digit(number, 2, stream)
        with rt.cudaMallocAsync(4, stream) as scratch:
            cu.cuMemcpyDtoDAsync(scratch, number, 4, stream)
            rt.cudaMemcpyAsync(result, scratch, 4, R.cudaMemcpyDeviceToDevice, stream)
        rt.cudaLaunchHostFunc(stream, log.append, "ran")
    executable = rt.cudaGraphInstantiate(capture.graph, 0)
    del number, capture
    gc.collect()
    assert is_allocated(address)
    for _ in range(2):
        cu.cuGraphLaunch(executable, stream)
    assert (read_int(result), log) == (12, ["ran"] * 2)
    del executable
    assert eventually(lambda: rt.cudaGetDevice() == 0 and not is_allocated(address))


def test_the_runtimes_own_capture_keeps_them_too():
    stream, number = rt.cudaStreamCreate(), zero()
    address = int(number)
    rt.cudaStreamBeginCapture(stream, R.cudaStreamCaptureModeGlobal)
    digit(number, 3, stream)
    graph = rt.cudaStreamEndCapture(stream)
    del number
    replay(graph, stream, 2)
    assert read_int(address) == 33
    del graph
    assert eventually(lambda: rt.cudaGetDevice() == 0 and not is_allocated(address))


@cuda13
def test_a_node_keeps_its_memory_until_it_is_given_other_memory():
    graph, stream, back = cu.cuGraphCreate(0), new_stream(), np.zeros(1, np.int32)
    first, second = rt.cudaMalloc(4), rt.cudaMalloc(4)
    rt.cudaMemset(first, 1, 4)
    rt.cudaMemset(second, 2, 4)
    rt.cudaDeviceSynchronize()
    address = int(first)
    node = rt.cudaGraphAddMemcpyNode1D(graph, [], back, first, 4, TO_HOST)
    del first
    replay(graph, stream)
    assert is_allocated(address) and back[0] == 0x01010101
    rt.cudaGraphMemcpyNodeSetParams1D(node, back, second, 4, TO_HOST)
    del second
    replay(graph, stream)
    assert back[0] == 0x02020202
    assert eventually(lambda: rt.cudaGetDevice() == 0 and not is_allocated(address))


def test_a_kernel_node_keeps_its_library():
    graph, number = rt.cudaGraphCreate(0), zero()
    params = rt.cudaKernelNodeParams(func=own_kernel("append_digit"))
    params.kernelParams = (number, np.int32(5)), (None, None)
    node = rt.cudaGraphAddKernelNode(graph, [], params)
    del params
    gc.collect()
    cu.cuGraphAddKernelNode(graph, [node], cu.cuGraphKernelNodeGetParams(node))
    replay(graph, new_stream())
    assert read_int(number) == 55


def test_a_texture_keeps_its_memory():
    memory, out = rt.cudaMalloc(32), rt.cudaMalloc(32)
    address, values = int(memory), np.arange(8, dtype=np.float32)
    rt.cudaMemcpy(memory, values, 32, TO_DEVICE)
    resource = rt.cudaResourceDesc(resType=R.cudaResourceTypeLinear)
    linear = resource.res.linear
    linear.devPtr, linear.desc, linear.sizeInBytes = memory, floats(), 32
    texture = rt.cudaCreateTextureObject(resource, rt.cudaTextureDesc(), None)
    del memory, resource, linear
    kernel = own_kernel("fetch_1d")
    rt.cudaLaunchKernel(kernel, 1, 8, (out, texture), 0, None)
    assert (download(out, np.float32, 8) == values).all()
    del texture
    assert not is_allocated(address)


def test_a_failure_raises_with_the_runtimes_status():
    with pytest.raises(cubind.CUDAError, match="cudaMalloc: cudaErrorMemoryAllocation"):
        rt.cudaMalloc(1 << 60)
    with pytest.raises(cubind.CUDAError):
        rt.cudaGetLastError()
    rt.cudaGetLastError()
