import os

os.environ["CUTE_DSL_ARCH"] = "sm_90a"

from cuda.bindings import driver, runtime
from cutlass import Int32, cute


@cute.kernel
def greet(number: Int32):
    cute.printf("{}", number)


@cute.jit
def launch(number: Int32, stream: driver.CUstream):
    greet(number).launch(grid=(1, 1, 1), block=(1, 1, 1), stream=stream)


def test_a_kernel_that_takes_a_stream_compiles():
    for stream in (driver.CUstream(0x10), runtime.cudaStream_t(0x10)):
        compiled = cute.compile[cute.KeepPTX](launch, Int32(1), stream)
        assert ".entry" in compiled.__ptx__ and "greet" in compiled.__ptx__
