"""Compiles a kernel once, then links it with different device functions, each inlined into it."""

from cubind import nvjitlink
from helpers import compile_source, link, report, run_once, start_gpu, target_of

KERNEL = """
extern __device__ int step(int x);
extern "C" __global__ void twice(int *out, int x) { *out = step(step(x)); }
"""
# What each step makes of 5, applied twice.
STEPS = {"x + 1": 7, "x * x": 625}


def main() -> None:
    device = start_gpu()
    target = target_of(device)
    options = [target, "-dlto", "-rdc=true"]
    kernel = compile_source(KERNEL, options)
    for expression, expected in STEPS.items():
        step = compile_source(f"__device__ int step(int x) {{ return {expression}; }}", options)
        cubin = link(nvjitlink.InputType.LTOIR, [kernel, step], [target, "-lto"])
        print(f"nvJitLink linked the kernel with `{expression}`: {len(cubin)} bytes")
        if device is not None:
            report(f"{expression}, twice", run_once(cubin, "twice", 5) == expected)


if __name__ == "__main__":
    main()
