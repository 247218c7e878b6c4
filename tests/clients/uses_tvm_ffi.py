import pytest
import tvm_ffi.testing
from cuda.bindings import driver, runtime
from tvm_ffi.cpp.nvrtc import nvrtc_compile


def test_a_stream_becomes_a_pointer():
    echo = tvm_ffi.get_global_func("testing.echo")
    assert echo(driver.CUstream(0x1230)).value == 0x1230
    assert echo(runtime.cudaStream_t(0x40)).value == 0x40


def test_a_kernel_compiles():
    cubin = nvrtc_compile('extern "C" __global__ void nothing() {}', arch="sm_80")
    assert cubin.startswith(b"\x7fELF") and b"nothing" in cubin
    with pytest.raises(RuntimeError, match="undeclared"):
        nvrtc_compile("__global__ void broken() { undeclared; }", arch="sm_80")
