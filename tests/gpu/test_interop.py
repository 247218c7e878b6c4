"""Objects cross to and from other libraries in one process. Each is skipped if it is absent."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest

from cubind import driver as cu
from harness import POINTER, C, append_digit, cubin, download, kernel, launch, read_int, replay
from toolchain import ok

pytestmark = pytest.mark.isolated
OTHERS = ("cuda.bindings", "cuda.core", "torch", "cupy", "numpy")


def add(out, a, b, count, stream):
    params = (out, a, b, count), (POINTER, POINTER, POINTER, ctypes.c_int)
    ok(cu.cuLaunchKernel(kernel("add"), 1, 1, 1, count, 1, 1, 0, stream, params, 0))


def test_cubind_imports_none_of_them():
    script = f"""
import sys
from cubind import driver, nvjitlink, nvrtc
assert driver.cuInit(0) == (0,) and nvrtc.nvrtcVersion()[0] == 0 and nvjitlink.version()
print([name for name in {OTHERS} if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_the_runtime_api(gpu):
    runtime = pytest.importorskip("cuda.bindings.runtime")
    their_stream, their_event = ok(runtime.cudaStreamCreate()), ok(runtime.cudaEventCreate())
    number, our_stream, our_event = ok(runtime.cudaMalloc(4)), gpu.stream(), gpu.event()
    ok(cu.cuMemsetD32Async(number, 1, 1, their_stream))
    append_digit(cu.CUdeviceptr(number), 2, their_stream)
    ok(cu.cuEventRecord(their_event, their_stream))
    ok(runtime.cudaStreamWaitEvent(our_stream, their_event, 0))

    ours, to_device = gpu.alloc(4), runtime.cudaMemcpyKind.cudaMemcpyDeviceToDevice
    ok(runtime.cudaMemcpyAsync(int(ours), number, 4, to_device, our_stream))
    ok(runtime.cudaEventRecord(our_event, our_stream))
    ok(cu.cuEventSynchronize(our_event))
    assert read_int(ours) == 12

    ok(runtime.cudaStreamBeginCapture(our_stream, runtime.cudaStreamCaptureMode(0)))
    append_digit(ours, 3, our_stream)
    executable = gpu.instantiate(ok(runtime.cudaStreamEndCapture(our_stream)))
    ok(runtime.cudaGraphLaunch(executable, their_stream))
    assert read_int(ours) == 123


def test_nvidias_driver_bindings(gpu):
    theirs = pytest.importorskip("cuda.bindings.driver")
    number, graph = ok(theirs.cuMemAlloc(4)), gpu.graph()
    selector = theirs.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE
    assert ok(cu.cuDeviceGetAttribute(selector, ok(theirs.cuDeviceGet(0)))) == 32
    assert ok(theirs.cuDeviceGetAttribute(C.CU_DEVICE_ATTRIBUTE_WARP_SIZE, gpu.device)) == 32

    fill = theirs.CUDA_MEMSET_NODE_PARAMS()
    fill.dst, fill.value, fill.elementSize, fill.width, fill.height = number, 4, 4, 1, 1
    node = ok(cu.cuGraphAddMemsetNode(graph, [], 0, fill, ok(theirs.cuCtxGetCurrent())))
    empty = ok(theirs.cuGraphAddEmptyNode(graph, [theirs.CUgraphNode(int(node))], 1))
    ok(cu.cuGraphAddEmptyNode(graph, [empty], 1))
    ours = ok(cu.cuGraphMemsetNodeGetParams(node))
    ours.value = 5
    ok(theirs.cuGraphMemsetNodeSetParams(node, theirs.CUDA_MEMSET_NODE_PARAMS(ours.getPtr())))
    replay(gpu.instantiate(graph))
    append_digit(number, 6)
    params = (int(number), 7), (POINTER, ctypes.c_int)
    legacy = cu.CUstream(cu.CU_STREAM_LEGACY)
    ok(theirs.cuLaunchKernel(kernel("append_digit"), 1, 1, 1, 1, 1, 1, 0, legacy, params, 0))
    assert read_int(number) == 567


def test_cuda_core(gpu):
    core = pytest.importorskip("cuda.core")
    if not hasattr(core, "Device"):
        core = pytest.importorskip("cuda.core.experimental")
    device = core.Device(0)
    device.set_current()
    stream = device.create_stream()
    buffer = device.allocate(4, stream=stream)
    number = cu.CUdeviceptr(int(buffer.handle))
    ok(cu.cuMemsetD32Async(buffer.handle, 1, 1, stream))
    append_digit(number, 2, stream.handle)
    their_kernel = core.ObjectCode.from_cubin(cubin()).get_kernel("append_digit")
    launch(their_kernel.handle, number, np.int32(3), stream=stream)

    ours = gpu.stream()
    event = stream.record()
    ok(cu.cuStreamWaitEvent(ours, event.handle, 0))
    wrapped = core.Stream.from_handle(int(ours))
    core.launch(wrapped, core.LaunchConfig(grid=1, block=1), their_kernel, buffer, np.int32(4))
    assert read_int(number) == 1234
    buffer.close()


def test_pytorch(gpu):
    torch = pytest.importorskip("torch")
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        a = torch.arange(64, dtype=torch.float32, device="cuda")
        b, out = 2 * a, torch.zeros_like(a)
        add(out.data_ptr(), a.data_ptr(), b.data_ptr(), 64, stream.cuda_stream)
        assert torch.equal(out, 3 * a)
    assert ok(cu.cuCtxGetCurrent()) == gpu.context
    assert download(out, np.float32, 64).tolist() == out.tolist()

    # A tensor of one element has __int__, which must not be taken for its address.
    single = torch.full((1,), 4, dtype=torch.int32, device="cuda")
    assert read_int(single) == 4
    ours = gpu.stream()
    ok(cu.cuMemsetD32Async(single, 21, 1, ours))
    with torch.cuda.stream(torch.cuda.ExternalStream(int(ours))):
        assert (single * 2).item() == 42
    if hasattr(stream, "__cuda_stream__"):
        assert ok(cu.cuStreamGetId(stream)) == ok(cu.cuStreamGetId(stream.cuda_stream))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        add(
            out.data_ptr(),
            out.data_ptr(),
            a.data_ptr(),
            64,
            torch.cuda.current_stream().cuda_stream,
        )
    graph.replay()
    graph.replay()
    assert torch.equal(out, 5 * a)


def test_cupy(gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a = cupy.asarray(np.arange(64, dtype=np.float32))
        out = cupy.empty_like(a)
        add(out.data.ptr, a.data.ptr, a.data.ptr, 64, stream)
        assert out.get().tolist() == list(range(0, 128, 2))
    assert download(out[8:], np.float32, 2).tolist() == [16, 18]

    ours = gpu.upload(np.array([4], np.int32))
    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(int(ours), 4, ours), 0)
    view = cupy.ndarray((1,), np.int32, memory)
    append_digit(ours, 2)
    assert view.get().tolist() == [42]
    ok(cu.cuMemsetD32(view, 7, 1))
    assert read_int(ours) == 7
