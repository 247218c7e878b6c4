"""The GPU as the tests use it."""

import ctypes
import functools
import gc
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cubind
from cubind import driver as cu
from cubind import nvrtc
from toolchain import compile_to, ok

POINTER = ctypes.c_void_p
KERNELS = Path(__file__).with_name("kernels.cu").read_text()

# Every enumerator under its bare name, as in C.
C = SimpleNamespace(
    **{
        name: member
        for enum in vars(cu).values()
        if isinstance(enum, type) and issubclass(enum, int)
        for name, member in enum.__members__.items()
    }
)

cuda13 = pytest.mark.skipif(cu.CUDA_VERSION < 13000, reason="uses the signatures of CUDA 13")


@functools.cache
def why_no_gpu():
    try:
        (status,) = cu.cuInit(0)
    except cubind.UnavailableError:
        return "no GPU: the NVIDIA driver is not installed"
    return None if status == 0 else f"no GPU: cuInit gave {status.name}"


@functools.cache
def primary_context():
    return ok(cu.cuDevicePrimaryCtxRetain(ok(cu.cuDeviceGet(0))))


@functools.cache
def raw_driver():
    """The driver through ctypes, for expected values that do not come through cubind."""
    return ctypes.CDLL("libcuda.so.1")


def address(value):
    """A handle or an address as an argument of raw_driver()."""
    return POINTER(int(value))


def attribute(name):
    selector = getattr(C, f"CU_DEVICE_ATTRIBUTE_{name}")
    return ok(cu.cuDeviceGetAttribute(selector, ok(cu.cuDeviceGet(0))))


def require(name):
    if not hasattr(C, f"CU_DEVICE_ATTRIBUTE_{name}") or not attribute(name):
        pytest.skip(f"the device lacks {name}")


def require_functions(*names):
    for name in names:
        if not (hasattr(cu, name) and cubind.available(getattr(cu, name))):
            pytest.skip(f"the driver lacks {name}")


def architecture():
    return 10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR")


def require_hopper():
    if architecture() < 90:
        pytest.skip("needs compute capability 9.0")


@functools.cache
def cubin(source=KERNELS):
    return compile_to("CUBIN", source, f"-arch=sm_{architecture()}")


@functools.cache
def ptx(source, *options):
    """PTX, if the driver can read what this NVRTC writes."""
    major, minor = ok(nvrtc.nvrtcVersion())
    if 1000 * major + 10 * minor > ok(cu.cuDriverGetVersion()):
        pytest.skip("NVRTC is newer than the driver, which cannot compile its PTX")
    return compile_to("PTX", source, f"-arch=compute_{architecture()}", *options)


@functools.cache
def shared_module():
    return ok(cu.cuModuleLoadData(cubin()))


def kernel(name):
    function = ok(cu.cuModuleGetFunction(shared_module(), name))
    # Loading a kernel lazily can wait for running ones, which would stall tests that hold one.
    ok(cu.cuFuncLoad(function))
    return function


def arguments(*values):
    """Kernel parameters from device pointers, NumPy scalars and ctypes values."""
    return values, (None,) * len(values)


def launch(function, *values, grid=1, block=1, stream=0):
    function = kernel(function) if isinstance(function, str) else function
    ok(cu.cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, stream, arguments(*values), 0))


def append_digit(number, digit, stream=0):
    launch("append_digit", number, np.int32(digit), stream=stream)


def download(pointer, dtype, shape):
    ok(cu.cuCtxSynchronize())
    array = np.empty(shape, dtype)
    ok(cu.cuMemcpyDtoH(array, pointer, array.nbytes))
    return array


def read_int(pointer):
    return int(download(pointer, np.int32, 1)[0])


def host_array(memory, dtype, count):
    size = np.dtype(dtype).itemsize * count
    return np.frombuffer((ctypes.c_char * size).from_address(int(memory)), dtype)


def device_location():
    return cu.CUmemLocation(type=C.CU_MEM_LOCATION_TYPE_DEVICE, id=0)


def eventually(condition, seconds=10):
    """CUDA releases user objects on a thread of its own, some time after their last use."""
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        ok(cu.cuCtxSynchronize())
        gc.collect()
        time.sleep(0.01)
    return condition()


class Gpu(ExitStack):
    """Makes resources that last until the end of one test."""

    def __init__(self):
        super().__init__()
        self.device = ok(cu.cuDeviceGet(0))
        self.context = primary_context()

    def own(self, result, destroy):
        handle = ok(result)
        self.callback(lambda: ok(destroy(handle)))
        return handle

    def alloc(self, size):
        pointer = self.own(cu.cuMemAlloc(size), cu.cuMemFree)
        ok(cu.cuMemsetD8(pointer, 0, size))
        ok(cu.cuCtxSynchronize())
        return pointer

    def upload(self, array):
        pointer = self.alloc(array.nbytes)
        ok(cu.cuMemcpyHtoD(pointer, array, array.nbytes))
        ok(cu.cuCtxSynchronize())
        return pointer

    def pinned(self, dtype, count):
        """A zeroed host array that the GPU can reach at the same address."""
        size = np.dtype(dtype).itemsize * count
        memory = self.own(cu.cuMemHostAlloc(size, cu.CU_MEMHOSTALLOC_DEVICEMAP), cu.cuMemFreeHost)
        array = host_array(memory, dtype, count)
        array[:] = 0
        return array

    def managed(self, size):
        require("CONCURRENT_MANAGED_ACCESS")
        return self.own(cu.cuMemAllocManaged(size, C.CU_MEM_ATTACH_GLOBAL), cu.cuMemFree)

    def stream(self):
        return self.own(cu.cuStreamCreate(C.CU_STREAM_NON_BLOCKING), cu.cuStreamDestroy)

    def event(self, flags=0):
        return self.own(cu.cuEventCreate(flags), cu.cuEventDestroy)

    def graph(self):
        return self.own(cu.cuGraphCreate(0), cu.cuGraphDestroy)

    def instantiate(self, graph):
        return self.own(cu.cuGraphInstantiate(graph, 0), cu.cuGraphExecDestroy)

    def module(self, image):
        return self.own(cu.cuModuleLoadData(image), cu.cuModuleUnload)

    def library(self, image):
        loaded = cu.cuLibraryLoadData(image, None, None, 0, None, None, 0)
        return self.own(loaded, cu.cuLibraryUnload)

    def pool(self, handle_types=0):
        require("MEMORY_POOLS_SUPPORTED")
        properties = cu.CUmemPoolProps(
            allocType=C.CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes=handle_types,
            location=device_location(),
        )
        return self.own(cu.cuMemPoolCreate(properties), cu.cuMemPoolDestroy)

    def hold(self, stream):
        """Keeps the stream busy until the returned function is called."""
        gc.collect()  # freeing an earlier test's memory or module would wait for this kernel
        flags = self.pinned(np.int32, 2)
        flag = flags.ctypes.data
        launch("wait_for", cu.CUdeviceptr(flag), cu.CUdeviceptr(flag + 4), stream=stream)
        return lambda: flags.__setitem__(0, 1)


def replay(executable, times=1):
    for _ in range(times):
        ok(cu.cuGraphLaunch(executable, 0))
    ok(cu.cuCtxSynchronize())


def digit_node(number, digit, params=None):
    """Fills a kernel node's parameters, of any version, with a launch of append_digit."""
    params = params or cu.CUDA_KERNEL_NODE_PARAMS()
    params.func = kernel("append_digit")
    params.gridDimX = params.gridDimY = params.gridDimZ = 1
    params.blockDimX = params.blockDimY = params.blockDimZ = 1
    params.kernelParams = ((int(number), digit), (POINTER, ctypes.c_int))
    return params
