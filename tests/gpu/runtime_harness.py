"""The GPU through cubind.runtime. Results are read back through the driver."""

import functools
from types import SimpleNamespace

import pytest

import cubind
from cubind import runtime as rt
from harness import arguments, cubin
from toolchain import ok

# Every enumerator under its bare name, as in C.
R = SimpleNamespace(
    **{
        name: member
        for enum in vars(rt).values()
        if isinstance(enum, type) and issubclass(enum, int)
        for name, member in enum.__members__.items()
    }
)
TO_DEVICE, TO_HOST, ANY_WAY = (
    R.cudaMemcpyHostToDevice,
    R.cudaMemcpyDeviceToHost,
    R.cudaMemcpyDefault,
)


def require_runtime_functions(*names):
    for name in names:
        if not (hasattr(rt, name) and cubind.available(getattr(rt, name))):
            pytest.skip(f"the runtime lacks {name}")


@functools.cache
def shared_library():
    require_runtime_functions("cudaLibraryLoadData")
    return ok(rt.cudaLibraryLoadData(cubin(), None, None, 0, None, None, 0))


def runtime_kernel(name):
    return ok(rt.cudaLibraryGetKernel(shared_library(), name))


def run(name, *values, grid=1, block=1, stream=0):
    ok(rt.cudaLaunchKernel(runtime_kernel(name), grid, block, arguments(*values), 0, stream))


def floats():
    return ok(rt.cudaCreateChannelDesc(32, 0, 0, 0, R.cudaChannelFormatKindFloat))


def pool_properties(handle_types=0):
    return rt.cudaMemPoolProps(
        allocType=R.cudaMemAllocationTypePinned,
        handleTypes=handle_types,
        location=rt.cudaMemLocation(type=R.cudaMemLocationTypeDevice, id=0),
    )
