"""What differs between platforms."""

import ctypes
import os
import pickle
import platform
import sys

import pytest

import cubind
from cubind import driver, safe


def test_this_is_the_platform_that_make_asked_for():
    if not (wanted := os.environ.get("CUBIND_PLATFORM")):
        pytest.skip("only `make matrix-platforms` asks for one")
    machine = platform.machine().replace("AMD64", "x86_64")
    assert f"{platform.system().lower()}-{machine}" == wanted
    if sys.platform == "linux":
        assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"


def test_a_long_reaches_a_kernel_with_the_width_of_this_platform(standin):
    def launch(value):
        return driver.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, ((value,), (ctypes.c_ulong,)), 0)

    limit = 1 << 8 * ctypes.sizeof(ctypes.c_ulong)
    assert launch(limit - 1) == (0,)
    with pytest.raises(OverflowError):
        launch(limit)


@pytest.mark.skipif(sys.platform != "win32", reason="Linux can send them")
@pytest.mark.parametrize("kind", [driver.CUmemoryPool, driver.CUdeviceptr])
def test_windows_says_that_it_cannot_send_pools(kind):
    with pytest.raises(cubind.UnavailableError, match="on Windows"):
        pickle.dumps(safe.borrow(kind(16)))
