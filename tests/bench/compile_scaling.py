"""NVRTC's speed-up on N threads and on N processes. Each worker compiles as much as one alone."""

import importlib
import multiprocessing
import statistics
import time
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import child
from ctypes_driver import check

SOURCE = """
template <int N> __device__ float series(float x) { return sinf(x * N) + series<N - 1>(x + N); }
template <> __device__ float series<0>(float x) { return x; }
extern "C" __global__ void k%s(float *x) { x[threadIdx.x] = series<2>(x[threadIdx.x]); }
"""
_barrier = None


def _use_barrier(barrier):
    global _barrier
    _barrier = barrier


def _compile(nvrtc):
    options = [b"-arch=sm_90"]
    if check("nvrtcVersion", nvrtc.nvrtcVersion())[1:] >= (12, 9):
        options.append(b"--no-cache")
    source = (SOURCE % uuid.uuid4().hex).encode()
    _, program = check("nvrtcCreateProgram", nvrtc.nvrtcCreateProgram(source, b"k.cu", 0, [], []))
    check("nvrtcCompileProgram", nvrtc.nvrtcCompileProgram(program, len(options), options))
    check("nvrtcDestroyProgram", nvrtc.nvrtcDestroyProgram(program))


def _work(package, compiles, together):
    nvrtc = importlib.import_module(f"{package}.nvrtc")
    if together:
        _barrier.wait(child.TIME_LIMIT / 4)
    start, running = time.monotonic(), time.thread_time()
    for _ in range(compiles):
        _compile(nvrtc)
    return start, time.monotonic(), time.thread_time() - running


def _run(pool, workers, package, compiles):
    """Gives the seconds that all took, and the share of its time that a worker slept."""
    jobs = [pool.submit(_work, package, compiles, workers > 1) for _ in range(workers)]
    starts, ends, running = zip(*(job.result() for job in jobs), strict=True)
    return max(ends) - min(starts), 1 - sum(running) / (sum(ends) - sum(starts))


def main(package, workers, compiles, rounds):
    context = multiprocessing.get_context("spawn")
    _use_barrier(context.Barrier(workers))
    with (
        ThreadPoolExecutor(workers) as threads,
        ProcessPoolExecutor(workers, context, _use_barrier, (_barrier,)) as processes,
    ):
        ways = (threads, 1), (threads, workers), (processes, workers)
        for way in ways:
            _run(*way, package, 1)
        samples = [[_run(*way, package, compiles) for way in ways] for _ in range(rounds)]
    (alone, _), (on_threads, asleep), (on_processes, _) = (
        map(statistics.median, zip(*way, strict=True)) for way in zip(*samples, strict=True)
    )
    return {
        "asleep": 100 * asleep,
        "ms": 1e3 * alone / compiles,
        "threads": workers * alone / on_threads,
        "processes": workers * alone / on_processes,
    }


if __name__ == "__main__":
    child.send(main(**child.request()))
