"""What it costs that queued work keeps and orders what it uses, on a real GPU.

Ours and its baseline take turns. Each figure is the median of its turns, in nanoseconds.
"""

import ctypes
import importlib
import importlib.util
import statistics
import sys
import time
import timeit
from pathlib import Path

import numpy as np

import child
import workload
from cubind import driver as status
from cubind.safe import driver as cu

sys.path.append(str(Path(__file__).parents[2] / "bindings/examples"))

LAUNCHES = 200


def compare(ours, baseline, turns, count):
    times = {ours: [], baseline: []}
    for _ in range(turns):
        for action, taken in times.items():
            cu.cuCtxSynchronize()
            start = time.perf_counter_ns()
            action()
            taken.append((time.perf_counter_ns() - start) / count)
    return dict(zip(("ours", "baseline"), map(statistics.median, times.values()), strict=True))


def compare_launches(arrays, stream, turns, private_stream=None):
    """The floor gets the arguments packed, and the stream as a number."""
    function = cu.cuModuleGetFunction(cu.cuModuleLoadData(workload.PTX), "k5")
    cells = [ctypes.c_uint64() for _ in range(5)]
    table = (ctypes.c_void_p * 5)(*map(ctypes.addressof, cells))
    names = {"cu": cu, "floor": importlib.import_module("floor"), "f": function}
    names |= {"s": private_stream or stream, "given": (*arrays, np.float32(2), np.uint32(7))}
    ours = timeit.Timer("cu.cuLaunchKernel(f, 1, 1, 1, 32, 1, 1, 0, s, given)", globals=names)
    plain = f"{int(function)}, 1, 1, 1, 32, 1, 1, 0, {int(stream)}, {ctypes.addressof(table)}, 0"
    floor = timeit.Timer(f"floor.cuLaunchKernel({plain})", globals=names)
    return compare(lambda: ours.timeit(LAUNCHES), lambda: floor.timeit(LAUNCHES), turns, LAUNCHES)


def launch_rows(turns):
    stream, other = cu.cuStreamCreate(1), cu.cuStreamCreate(1)
    own = [cu.cuMemAllocAsync(128, stream) for _ in range(3)]
    yield "three own allocations", compare_launches(own, other, turns, stream)
    yield "the same on a stream that has been shared", compare_launches(own, other, turns)
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        torch.cuda.set_stream(torch.cuda.Stream())
        tensors = [torch.ones(32, device="cuda") for _ in range(3)]
        current = torch.cuda.current_stream().cuda_stream
        yield "three tensors, current stream", compare_launches(tensors, current, turns)
        yield "three tensors, another stream", compare_launches(tensors, other, turns, stream)


def process_preallocated(pipeline, smooth, batches, results, slots):
    """The example's pipeline, as a careful program writes it."""
    upload, compute, download = (cu.cuStreamCreate(1) for _ in range(3))
    for number, (batch, result) in enumerate(zip(batches, results, strict=True)):
        x, y, uploaded, computed, downloaded = slots[number % 2]
        cu.cuStreamWaitEvent(upload, computed, 0)
        cu.cuMemcpyHtoDAsync(x, batch, upload)
        cu.cuEventRecord(uploaded, upload)
        cu.cuStreamWaitEvent(compute, uploaded, 0)
        cu.cuStreamWaitEvent(compute, downloaded, 0)
        blocks = pipeline.ITEMS // 256
        cu.cuLaunchKernel(smooth, blocks, 1, 1, 256, 1, 1, 0, compute, (y, x, np.int32(4000)))
        cu.cuEventRecord(computed, compute)
        cu.cuStreamWaitEvent(download, computed, 0)
        cu.cuMemcpyDtoHAsync(result, y, download)
        cu.cuEventRecord(downloaded, download)
    cu.cuStreamSynchronize(download)


def pipeline_rows(turns):
    pipeline, helpers = importlib.import_module("pipeline"), importlib.import_module("helpers")
    image = helpers.compile_source(pipeline.SOURCE, [helpers.target_of(cu.cuDeviceGet(0))])
    smooth = cu.cuModuleGetFunction(cu.cuModuleLoadData(image), "smooth")
    batches, results = (list(pipeline.pinned_batches()) for _ in range(2))
    slots = [
        [cu.cuMemAlloc(4 * pipeline.ITEMS) for _ in "xy"] + [cu.cuEventCreate(2) for _ in range(3)]
        for _ in range(2)
    ]

    def measure(repeats=1):
        given = smooth, batches * repeats, results * repeats
        return compare(
            lambda: pipeline.process(*given),
            lambda: process_preallocated(pipeline, *given, slots),
            turns,
            pipeline.BATCHES * repeats,
        )

    yield "pipeline, default pool", measure()
    yield "pipeline, default pool, ten times as long", measure(10)
    threshold = cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    cu.cuMemPoolSetAttribute(cu.cuDeviceGetMemPool(0), threshold, cu.cuuint64_t(1 << 30))
    yield "pipeline, pool that keeps its memory", measure()


def graph_rows(turns):
    """The baseline is the status module on plain addresses, which keeps nothing."""
    function = cu.cuModuleGetFunction(cu.cuModuleLoadData(workload.PTX), "k5")
    buffers = [cu.cuMemAlloc(128) for _ in range(2)]

    def swapping(driver, kernel, memory):
        def result_of(returned):
            return returned if driver is cu else returned[1]

        settings = [cu.CUDA_KERNEL_NODE_PARAMS() for _ in memory]
        for setting, buffer in zip(settings, memory, strict=True):
            setting.gridDimX = setting.gridDimY = setting.gridDimZ = 1
            setting.blockDimX = setting.blockDimY = setting.blockDimZ = 1
            setting.func, setting.kernelParams = kernel, workload.typed_arguments(5, buffer)
        stream, graph = result_of(driver.cuStreamCreate(1)), result_of(driver.cuGraphCreate(0))
        dependencies = ([],) if driver is cu else ([], 0)
        node = result_of(driver.cuGraphAddKernelNode(graph, *dependencies, settings[0]))
        executable = result_of(driver.cuGraphInstantiate(graph, 0))

        def swap():
            for setting in settings * (LAUNCHES // 2):
                driver.cuGraphExecKernelNodeSetParams(executable, node, setting)
                driver.cuGraphLaunch(executable, stream)

        return swap

    others = [status.cuMemAlloc(128)[1] for _ in range(2)]
    baseline = swapping(status, int(function), list(map(int, others)))
    ours = swapping(cu, function, buffers)
    yield "give a graph's node another buffer, and launch", compare(ours, baseline, turns, LAUNCHES)


def measure_all(turns):
    cu.cuInit(0)
    cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
    rows = {}
    for group in launch_rows(turns), graph_rows(turns), pipeline_rows(turns // 4 + 1):
        try:
            for name, row in group:
                rows[name] = row
        except Exception as error:
            rows[group.__name__] = {"error": child.describe(error)}
    return rows


if __name__ == "__main__":
    child.send(child.attempt(measure_all, child.request()["turns"]))
