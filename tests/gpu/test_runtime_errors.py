"""The runtime's last error, beside other packages that use the same library."""

import subprocess
import sys

import pytest

from cubind import runtime as rt
from harness import cubin
from runtime_harness import R
from toolchain import ok

pytestmark = pytest.mark.isolated

# Each step prints a status. The kernel writes to an address that is not mapped.
STEPS = """
import ctypes, sys
from {package} import driver, runtime as rt
def show(*results):
    print([int(result[0]) for result in results])
def errors():
    return rt.cudaPeekAtLastError(), rt.cudaGetLastError(), rt.cudaGetLastError()
show(*errors())
show(rt.cudaSetDevice(99), rt.cudaSetDevice(0), *errors())
show(rt.cudaMalloc(1 << 60), rt.cudaSetDevice(99), *errors())
stream, event = rt.cudaStreamCreate()[1], rt.cudaEventCreate()[1]
memory = rt.cudaMalloc(1 << 30)[1]
for _ in range(100):
    rt.cudaMemsetAsync(memory, 0, 1 << 30, stream)
rt.cudaEventRecord(event, stream)
show(rt.cudaStreamQuery(stream), rt.cudaEventQuery(event), *errors())
show(rt.cudaEventElapsedTime(event, event), *errors())
show(driver.cuMemFree(16), *errors())
module = driver.cuModuleLoadData(sys.stdin.buffer.read())[1]
function = driver.cuModuleGetFunction(module, b"append_digit")[1]
arguments = (16, 1), (ctypes.c_void_p, ctypes.c_int)
driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0)
show(rt.cudaDeviceSynchronize(), *errors())
show(rt.cudaMalloc(4), *errors())
"""


def test_it_is_as_in_cuda_bindings():
    pytest.importorskip("cuda.bindings.runtime")
    ours, theirs = (
        subprocess.check_output([sys.executable, "-c", STEPS.format(package=name)], input=cubin())
        for name in ("cubind", "cuda.bindings")
    )
    assert ours.decode() == theirs.decode()
    assert ours.splitlines()[1] == b"[101, 0, 101, 101, 0]"


def fail():
    assert rt.cudaSetDevice(99) == (R.cudaErrorInvalidDevice,)


@pytest.mark.parametrize("first", ["theirs", "ours"])
@pytest.mark.parametrize("package", ["torch", "cupy"])
def test_our_failure_is_not_theirs(package, first):
    if first == "ours":
        ok(rt.cudaSetDevice(0))
    other = pytest.importorskip(package)
    values = other.arange(4, device="cuda") if package == "torch" else other.arange(4)
    fail()
    assert (values + 1).tolist() == [1, 2, 3, 4]
    assert rt.cudaGetLastError() == (R.cudaErrorInvalidDevice,)
    assert rt.cudaGetLastError() == (R.cudaSuccess,)
    ok(rt.cudaMemset(values, 0, 16))
    assert values.tolist() == [0, 0, 2, 3]
