"""Adds two vectors with cubind.safe: every error raises, and everything is freed when dropped."""

import numpy as np

from cubind.safe import driver as cu
from cubind.safe import nvrtc

SOURCE = 'extern "C" __global__ void add(float *a, float *b) { a[threadIdx.x] += b[threadIdx.x]; }'

cu.cuInit(0)
with cu.cuDevicePrimaryCtxRetain(0) as context:
    cu.cuCtxSetCurrent(context)
    program = nvrtc.nvrtcCreateProgram(SOURCE, "add.cu")
    nvrtc.nvrtcCompileProgram(program, ["-arch=sm_{}{}".format(*cu.cuDeviceComputeCapability(0))])
    add = cu.cuModuleGetFunction(cu.cuModuleLoadData(nvrtc.nvrtcGetCUBIN(program)), "add")

    a, b, sums = np.random.default_rng().random((3, 1024), np.float32)
    a_on_gpu, b_on_gpu = cu.cuMemAlloc(a.nbytes), cu.cuMemAlloc(b.nbytes)
    cu.cuMemcpyHtoD(a_on_gpu, a)
    cu.cuMemcpyHtoD(b_on_gpu, b)
    cu.cuLaunchKernel(add, 1, 1, 1, a.size, 1, 1, 0, None, (a_on_gpu, b_on_gpu))
    cu.cuMemcpyDtoH(sums, a_on_gpu)
print("correct" if np.array_equal(sums, a + b) else "wrong")
