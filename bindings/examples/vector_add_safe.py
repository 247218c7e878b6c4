"""Adds two vectors with cubind.safe: every error raises, and everything is freed when dropped."""

import numpy as np

from cubind import safe
from cubind.safe import driver as cu

SOURCE = "__global__ void add(float *a, const float *b) { a[threadIdx.x] += b[threadIdx.x]; }"
add = safe.compile(SOURCE, "add")

with cu.cuDevicePrimaryCtxRetain(0) as context:
    cu.cuCtxSetCurrent(context)
    a, b, sums = np.random.default_rng().random((3, 1024), np.float32)
    a_on_gpu, b_on_gpu = cu.cuMemAlloc(a.nbytes), cu.cuMemAlloc(b.nbytes)
    cu.cuMemcpyHtoD(a_on_gpu, a)
    cu.cuMemcpyHtoD(b_on_gpu, b)
    add(1, a.size, a_on_gpu, b_on_gpu)
    cu.cuMemcpyDtoH(sums, a_on_gpu)
print("correct" if np.array_equal(sums, a + b) else "wrong")
