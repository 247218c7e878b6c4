"""Launches a kernel on PyTorch and CuPy arrays, in their streams. All share the primary context."""

from importlib.util import find_spec
from typing import Any

from cubind import driver
from helpers import check, compile_source, report, start_gpu, target_of, value

SOURCE = 'extern "C" __global__ void square(float *x) { x[threadIdx.x] *= x[threadIdx.x]; }'
COUNT = 256


def square(kernel: driver.CUfunction, array: Any, stream: Any) -> None:
    check(driver.cuLaunchKernel(kernel, 1, 1, 1, COUNT, 1, 1, 0, stream, (array,), 0))


def with_torch(kernel: driver.CUfunction) -> list[float]:
    import torch

    x = torch.arange(COUNT, dtype=torch.float32, device="cuda")
    square(kernel, x, torch.cuda.current_stream())
    return list(x.tolist())


def with_cupy(kernel: driver.CUfunction) -> list[float]:
    import cupy

    x = cupy.arange(COUNT, dtype=cupy.float32)
    square(kernel, x, cupy.cuda.get_current_stream())
    return list(x.tolist())


def main() -> None:
    device = start_gpu()
    if device is None:
        return
    module = value(driver.cuModuleLoadData(compile_source(SOURCE, [target_of(device)])))
    kernel = value(driver.cuModuleGetFunction(module, "square"))
    for name, run in (("torch", with_torch), ("cupy", with_cupy)):
        if find_spec(name):
            report(f"squares in {name}", run(kernel) == [i * i for i in range(COUNT)])
        else:
            print(f"{name} is not installed")
    check(driver.cuModuleUnload(module))


if __name__ == "__main__":
    main()
