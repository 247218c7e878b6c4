"""Compiles variants of a kernel in parallel, on threads: every call releases the GIL."""

import time
from concurrent.futures import ThreadPoolExecutor

from helpers import compile_source, report, run_once, start_gpu, target_of

SOURCE = """
extern "C" __global__ void power(int *out, int x) {
    *out = 1;
    for (int i = 0; i < EXPONENT; i++) *out *= x;
}
"""
EXPONENTS = range(16)


def main() -> None:
    device = start_gpu()
    target = target_of(device)

    def build(exponent: int) -> bytearray:
        return compile_source(SOURCE, [target, f"-DEXPONENT={exponent}"])

    start = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        cubins = list(pool.map(build, EXPONENTS))
    print(f"NVRTC compiled {len(cubins)} kernels in {time.perf_counter() - start:.2f} s")
    if device is not None:
        powers = [run_once(cubin, "power", 3) for cubin in cubins]
        report("powers of 3", powers == [3**exponent for exponent in EXPONENTS])


if __name__ == "__main__":
    main()
