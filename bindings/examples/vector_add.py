"""Adds two vectors: NVRTC compiles, nvJitLink links and, if there is a GPU, the driver launches."""

import ctypes

import numpy as np

from cubind import driver, nvjitlink
from helpers import check, compile_source, link, report, start_gpu, target_of, value

SOURCE = """
extern "C" __global__ void add(float *out, const float *a, const float *b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}
"""
COUNT = 100_000
BLOCK = 256


def run(cubin: bytearray) -> None:
    module = value(driver.cuModuleLoadData(cubin))
    kernel = value(driver.cuModuleGetFunction(module, "add"))
    stream = value(driver.cuStreamCreate(0))

    a, b = np.random.default_rng().random((2, COUNT), np.float32)
    out = np.empty_like(a)
    on_gpu = [value(driver.cuMemAlloc(a.nbytes)) for _ in range(3)]
    check(driver.cuMemcpyHtoDAsync(on_gpu[1], a, a.nbytes, stream))
    check(driver.cuMemcpyHtoDAsync(on_gpu[2], b, b.nbytes, stream))

    arguments = (*on_gpu, COUNT), (None, None, None, ctypes.c_int)
    blocks = (COUNT + BLOCK - 1) // BLOCK
    check(driver.cuLaunchKernel(kernel, blocks, 1, 1, BLOCK, 1, 1, 0, stream, arguments, 0))
    check(driver.cuMemcpyDtoHAsync(out, on_gpu[0], out.nbytes, stream))
    check(driver.cuStreamSynchronize(stream))

    for pointer in on_gpu:
        check(driver.cuMemFree(pointer))
    check(driver.cuStreamDestroy(stream))
    check(driver.cuModuleUnload(module))
    report(f"{COUNT} sums", np.array_equal(out, a + b))


def main() -> None:
    device = start_gpu()
    target = target_of(device)
    code = compile_source(SOURCE, [target, "-rdc=true"])
    print(f"NVRTC compiled the kernel with {target}: {len(code)} bytes")
    cubin = link(nvjitlink.InputType.CUBIN, [code], [target])
    print(f"nvJitLink linked it: {len(cubin)} bytes")
    if device is not None:
        run(cubin)


if __name__ == "__main__":
    main()
