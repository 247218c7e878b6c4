"""CUBIND_TRACE prints one line for each call."""

import re

import pytest

from processes import run_python

PROGRAM = """
import contextlib, threading
import numpy as np
from standin import recorder
standin = recorder.load()
import cubind
from cubind import driver, nvrtc, runtime
from cubind.safe import driver as cu

class Tensor:
    __cuda_array_interface__ = {"data": (4096, False)}
    def __repr__(self):
        raise SystemExit("it was printed")

standin.give("cuMemAlloc", dptr=0x7000)
standin.give("cuDeviceGetCount", count=3)
standin.fail("cuInit", 100)
driver.cuDeviceGetCount()
with cu.cuMemAlloc(1024) as memory:
    cu.cuMemcpyHtoD(Tensor(), np.zeros(4))
with contextlib.suppress(cubind.CUDAError):
    cu.cuInit(0)
runtime.cudaSetDevice(device=1)
nvrtc.nvrtcCreateProgram(b"line\\n" * 9999, "caf\\udce9%s", 0, [], [])
driver.cuMemcpy2D(driver.CUDA_MEMCPY2D(Height=7))
driver.cuGraphAddEmptyNode(16, [32] * 9999, 9999)
threads = [threading.Thread(target=driver.cuStreamQuery, args=[0]) for _ in range(8)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
"""


@pytest.fixture(scope="module")
def lines():
    done = run_python("-c", PROGRAM, CUBIND_TRACE="1")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    return done.stderr.splitlines()


def test_each_call_has_one_short_line(lines):
    found = [re.fullmatch(r"cubind: (\w+)\(.*\) -> .+ \[\d+\.\d us\]", line) for line in lines]
    explaining = ("cuLogsDumpToMemory", "cuGetErrorString")
    assert [match[1] for match in found if match[1] not in explaining] == [
        *("cuDeviceGetCount", "cuMemAlloc", "cuMemcpyHtoD", "cuMemFree", "cuInit"),
        *("cudaSetDevice", "nvrtcCreateProgram", "cuMemcpy2D", "cuGraphAddEmptyNode"),
        *["cuStreamQuery"] * 8,
    ]
    assert max(map(len, lines)) < 300


@pytest.mark.parametrize(
    "text",
    [
        "cuDeviceGetCount() -> CUDA_SUCCESS, 3 [",
        "cuMemAlloc(bytesize=1024) -> CUDA_SUCCESS, <CUdeviceptr 0x7000> [",
        "cuMemcpyHtoD(dstDevice=<Tensor>, srcHost=<ndarray>",
        "cuMemFree(dptr=0x7000) -> CUDA_SUCCESS",
        "cuInit(Flags=0) -> CUDA_ERROR_NO_DEVICE",
        "cudaSetDevice(device=1) -> cudaSuccess",
        "name='caf\\udce9%s'",
        "CUDA_MEMCPY2D(Height=7)",
        "9999 in all",
    ],
)
def test_a_line_has_arguments_status_and_outputs(lines, text):
    assert text in "\n".join(lines)


@pytest.mark.parametrize("setting", ["", "0"])
def test_it_is_silent_when_off(setting):
    done = run_python("-c", PROGRAM, CUBIND_TRACE=setting)
    assert (done.returncode, done.stderr) == (0, "")
