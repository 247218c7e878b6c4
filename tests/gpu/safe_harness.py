"""The GPU through cubind.safe. What is checked behind its back goes through the status module."""

import numpy as np
import pytest

from cubind import driver as status
from cubind.safe import driver as cu
from harness import C, attribute, cubin, device_location, kernel, require
from toolchain import ok

MEGABYTE = 1 << 20
DESCRIPTOR = C.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

# A failed destruction is only a warning, which no test may let pass.
strict = pytest.mark.filterwarnings(
    "error::cubind.CUDAWarning", "error::pytest.PytestUnraisableExceptionWarning"
)


def new_stream():
    return cu.cuStreamCreate(C.CU_STREAM_NON_BLOCKING)


def new_pool(handle_types=0):
    require("MEMORY_POOLS_SUPPORTED")
    if handle_types & ~attribute("MEMPOOL_SUPPORTED_HANDLE_TYPES"):
        pytest.skip("pools cannot be exported as file descriptors")
    properties = cu.CUmemPoolProps(
        allocType=C.CU_MEM_ALLOCATION_TYPE_PINNED,
        handleTypes=handle_types,
        location=device_location(),
    )
    return cu.cuMemPoolCreate(properties)


def used(pool):
    cu.cuCtxSynchronize()
    return int(cu.cuMemPoolGetAttribute(pool, C.CU_MEMPOOL_ATTR_USED_MEM_CURRENT))


def is_allocated(address):
    return status.cuMemGetAddressRange(address)[0] == 0


def is_capturing(stream):
    return ok(status.cuStreamIsCapturing(stream)) is not C.CU_STREAM_CAPTURE_STATUS_NONE


def upload(array):
    memory = cu.cuMemAlloc(array.nbytes)
    cu.cuMemcpyHtoD(memory, array)
    cu.cuCtxSynchronize()
    return memory


def zero():
    return upload(np.zeros(1, np.int32))


def own_kernel(name):
    """A function whose module nothing else refers to."""
    return cu.cuModuleGetFunction(cu.cuModuleLoadData(cubin()), name)


def launch(function, *values, grid=1, block=1, stream=None):
    function = kernel(function) if isinstance(function, str) else function
    cu.cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, stream, values)


def append_digit(number, digit, stream=None, function="append_digit"):
    launch(function, number, np.int32(digit), stream=stream)


def replay(graph, stream, times=1):
    with cu.cuGraphInstantiate(graph, 0) as executable:
        for _ in range(times):
            cu.cuGraphLaunch(executable, stream)
        cu.cuStreamSynchronize(stream)
