"""The real runtime, as far as it goes without a driver."""

import os
import shlex
import subprocess
import sys

import pytest

import cubind
from cubind import driver, runtime
from cubind.safe import runtime as safe_runtime

NO_DRIVER = runtime.cudaError_t.cudaErrorInsufficientDriver
MAJOR = runtime.CUDART_VERSION // 1000

without_a_driver = pytest.mark.skipif(cubind.available(driver.cuInit), reason="there is a driver")
ALL_NEEDS_A_DRIVER = sys.platform == "win32" and MAJOR >= 13


def printed_by(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.skipif(ALL_NEEDS_A_DRIVER, reason="this runtime answers nothing by itself")
def test_what_needs_no_driver():
    status, version = runtime.cudaRuntimeGetVersion()
    assert (status, version // 1000) == (0, MAJOR)
    assert runtime.getLocalRuntimeVersion() == (0, version)
    assert runtime.cudaGetErrorName(NO_DRIVER) == (0, b"cudaErrorInsufficientDriver")
    status, channels = runtime.cudaCreateChannelDesc(8, 16, 0, 32, 2)
    assert (status, channels.x, channels.y, channels.w, channels.f) == (0, 8, 16, 32, 2)


@without_a_driver
@pytest.mark.skipif(not ALL_NEEDS_A_DRIVER, reason="this runtime answers these by itself")
def test_a_runtime_that_answers_nothing_by_itself_gives_errors():
    assert runtime.cudaRuntimeGetVersion() == (NO_DRIVER, None)
    with pytest.raises(cubind.PostCallError, match="cudaGetErrorName.* not null"):
        runtime.cudaGetErrorName(NO_DRIVER)
    with pytest.raises(cubind.CUDAError, match="cudaErrorInsufficientDriver"):
        safe_runtime.cudaGetDeviceCount()


@without_a_driver
def test_a_call_gives_status_35():
    assert runtime.cudaGetDeviceCount() == runtime.cudaMalloc(16) == (NO_DRIVER, None)
    assert runtime.cudaGetLastError() == (NO_DRIVER,)
    assert NO_DRIVER == 35


@without_a_driver
def test_so_does_the_last_error_before_any_call():
    assert printed_by("from cubind import runtime; print(+runtime.cudaGetLastError()[0])") == ["35"]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a C compiler")
def test_an_older_copy_that_is_loaded_gives_way_to_the_wheels(tmp_path):
    _, installed = runtime.cudaRuntimeGetVersion()
    if installed == 1000 * MAJOR:
        pytest.skip("no release is older than the installed one")
    old = tmp_path / f"libcudart.so.{MAJOR}"
    source = f"int cudaRuntimeGetVersion(int *version) {{ *version = {MAJOR}000; return 0; }}"
    compiler = shlex.split(os.environ.get("CC", "cc"))
    options = ["-shared", "-fPIC", f"-Wl,-soname,{old.name}", "-o", old, "-xc", "-"]
    subprocess.run([*compiler, *options], input=source, text=True, check=True)
    code = f"""
import ctypes, cubind
ctypes.CDLL({str(old)!r}, ctypes.RTLD_GLOBAL)
from cubind import runtime
print(runtime.cudaRuntimeGetVersion()[1], cubind.available(runtime.cudaMalloc))
"""
    assert printed_by(code) == [str(installed), "True"]
