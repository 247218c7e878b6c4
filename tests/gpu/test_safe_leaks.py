"""Free device memory is one number for all processes, so these tests need the GPU to themselves."""

import gc
import os
from pathlib import Path

import numpy as np
import pytest

from cubind.safe import capture
from cubind.safe import driver as cu
from graphs_in_use import work
from harness import C, kernel
from safe_harness import MEGABYTE, append_digit, new_pool, new_stream, own_kernel, strict, zero

alone = pytest.mark.skipif(
    "PYTEST_XDIST_WORKER" in os.environ, reason="measures free device memory: run it without xdist"
)
pytestmark = [strict, alone]
LEVEL = 4 * MEGABYTE  # 42 bytes a round in 100,000 rounds


def levels():
    gc.collect()
    cu.cuCtxSynchronize()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return np.array([-cu.cuMemGetInfo()[0], resident])


def growth(one_round, rounds):
    """Bytes of device memory and of process memory, once the driver's caches are warm."""

    def repeat(times):
        for number in range(times):
            one_round()
            if number % 100 == 99:
                gc.collect(0)
                cu.cuCtxSynchronize()
        return levels()

    # The driver keeps memory for the most streams that ever lived at once, so that must not vary.
    gc.disable()
    try:
        before = repeat(rounds // 10)
        steps = np.array([repeat(rounds // 10) - before for _ in range(10)]).T
    finally:
        gc.enable()
    print(f"{rounds} rounds, KiB by tenths: device {steps[0] // 1024}, process {steps[1] // 1024}")
    return steps[:, -1]


@pytest.fixture(autouse=True)
def anchors(gpu):
    """Small allocations that keep the driver from mapping and unmapping a block in every round."""
    with cu.cuMemAlloc(4096), cu.cuMemAllocAsync(4096, None):
        yield


def test_100_000_rounds_leave_memory_level():
    def one_round():
        stream = new_stream()
        made = [stream, cu.cuEventCreate(0), cu.cuMemAlloc(4096), cu.cuMemAllocAsync(4096, stream)]
        made.append(cu.cuGraphAddEmptyNode(cu.cuGraphCreate(0), []))
        made.append(made)

    assert max(growth(one_round, 100_000)) < LEVEL


def test_larger_resources_leave_memory_level():
    shape = cu.CUDA_ARRAY_DESCRIPTOR(Width=64, Height=64, NumChannels=1)
    shape.Format = C.CU_AD_FORMAT_FLOAT

    def one_round():
        backing = cu.CUDA_RESOURCE_DESC(resType=C.CU_RESOURCE_TYPE_ARRAY)
        backing.res.array.hArray = cu.cuArrayCreate(shape)
        cu.cuTexObjectCreate(backing, cu.CUDA_TEXTURE_DESC(), None)
        cu.cuMemAllocFromPoolAsync(4096, new_pool(), new_stream())
        memoryview(cu.cuMemAllocHost(1 << 16))[:] = bytes(1 << 16)
        own_kernel("nothing")

    assert max(growth(one_round, 300)) < LEVEL


def test_drops_during_captures_leave_memory_level():
    stream, number, function = new_stream(), zero(), kernel("append_digit")

    def one_round():
        doomed = [cu.cuMemAlloc(4096), cu.cuMemAllocAsync(4096, stream)]
        doomed += [cu.cuEventCreate(0), new_stream()]
        with capture(stream, C.CU_STREAM_CAPTURE_MODE_GLOBAL) as recording:
            side = recording.fork()
            doomed.clear()
            append_digit(number, 1, side, function)
            recording.join(side)
        cu.cuGraphInstantiate(recording.graph, 0)

    assert max(growth(one_round, 10_000)) < LEVEL


@pytest.mark.parametrize("update", ["whole executable", "executable's node", "graph's node"])
def test_100_000_updates_with_fresh_buffers_leave_memory_level(update):
    stream, function, graph = new_stream(), kernel("append_digit"), cu.cuGraphCreate(0)

    def fresh_work():
        return work.kernel(function, cu.cuMemAllocAsync(4096, stream), np.int32(1))

    node = fresh_work().add(graph)
    executable = cu.cuGraphInstantiate(graph, 0)

    def one_round():
        if update == "executable's node":
            fresh_work().set_in(executable, node)
        else:
            fresh_work().set(node)
        if update == "whole executable":
            cu.cuGraphExecUpdate(executable, graph)
        cu.cuGraphLaunch(executable, stream)

    assert max(growth(one_round, 100_000)) < LEVEL


def test_the_measure_sees_a_leak():
    leaked = []
    device, _ = growth(lambda: leaked.append(cu.cuMemAlloc(4096)), 10_000)
    leaked.clear()
    _, process = growth(lambda: leaked.append(cu.cuEventCreate(0)), 100_000)
    assert device > LEVEL and process > LEVEL
