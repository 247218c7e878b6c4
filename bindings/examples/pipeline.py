"""Uploads, computes and downloads batches on three streams. Every temporary is simply dropped."""

import numpy as np

from cubind.safe import driver as cu
from helpers import compile_source, report, start_gpu, target_of

SOURCE = """
extern "C" __global__ void smooth(float *out, const float *in, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i];
    while (rounds--)
        x = 0.5f * x + 0.5f * in[i];
    out[i] = x + 1;
}
"""
BATCHES, ITEMS = 24, 1 << 20


def follow(later: cu.CUstream, earlier: cu.CUstream) -> None:
    event = cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING)
    cu.cuEventRecord(event, earlier)
    cu.cuStreamWaitEvent(later, event, 0)


def pinned_batches() -> np.ndarray:
    memory = cu.cuMemAllocHost(4 * BATCHES * ITEMS)
    return np.frombuffer(memory, np.float32).reshape(BATCHES, ITEMS)


def process(smooth: cu.CUfunction, batches: np.ndarray, results: np.ndarray) -> None:
    upload, compute, download = (cu.cuStreamCreate(1) for _ in range(3))
    for batch, result in zip(batches, results, strict=True):
        x = cu.cuMemAllocAsync(batch.nbytes, upload)
        cu.cuMemcpyHtoDAsync(x, batch, upload)
        follow(compute, upload)
        y = cu.cuMemAllocAsync(batch.nbytes, compute)
        cu.cuLaunchKernel(smooth, ITEMS // 256, 1, 1, 256, 1, 1, 0, compute, (y, x, np.int32(4000)))
        follow(download, compute)
        cu.cuMemcpyDtoHAsync(result, y, download)
    cu.cuStreamSynchronize(download)


def main() -> None:
    device = start_gpu()
    if device is None:
        return
    module = cu.cuModuleLoadData(compile_source(SOURCE, [target_of(device)]))
    batches, results = pinned_batches(), pinned_batches()
    batches[:] = np.arange(BATCHES)[:, None]
    process(cu.cuModuleGetFunction(module, "smooth"), batches, results)
    report(f"{BATCHES} batches", bool((results == batches + 1).all()))


if __name__ == "__main__":
    main()
