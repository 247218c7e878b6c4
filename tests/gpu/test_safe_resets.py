"""What a reset of the primary context destroys, and what its owners must still free."""

import multiprocessing
import warnings

import numpy as np
import pytest

import cubind
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from graphs_in_use import work
from graphs_in_use.work import graph_of
from harness import (
    C,
    cubin,
    device_location,
    eventually,
    read_int,
    require_functions,
)
from runtime_harness import require_runtime_functions
from safe_harness import (
    DESCRIPTOR,
    MEGABYTE,
    append_digit,
    is_allocated,
    new_pool,
    new_stream,
    own_kernel,
    strict,
    used,
    zero,
)

pytestmark = [strict, pytest.mark.isolated]
both_libraries = pytest.mark.parametrize("module", [cu, rt], ids=["driver", "runtime"])


def reset(module=cu):
    module.cuDevicePrimaryCtxReset(0) if module is cu else module.cudaDeviceReset()


def start_again():
    cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))


def is_active():
    return bool(cu.cuDevicePrimaryCtxGetState(0)[1])


def pool_memory(pool):
    memory = cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, new_stream())
    cu.cuCtxSynchronize()
    return memory


def named(module, name):
    return getattr(module, f"{'cu' if module is cu else 'cuda'}{name}")


def long_graph(stream):
    large = rt.cudaMalloc(1 << 30)
    with safe.capture(stream) as capture:
        for _ in range(100):
            rt.cudaMemsetAsync(large, 0, 1 << 30, stream)
    return capture.graph


@pytest.mark.parametrize("module", [rt, cubind.runtime], ids=["safe", "status"])
def test_owners_and_waiting_frees_may_outlive_it(module):
    owners = [rt.cudaStreamCreate(), rt.cudaEventCreate(), rt.cudaMalloc(4), rt.cudaMallocHost(4)]
    rt.cudaGraphLaunch(rt.cudaGraphInstantiate(long_graph(owners[0]), 0), owners[0])
    assert not rt.cudaStreamQuery(owners[0])
    cubind.runtime.cudaDeviceSynchronize()
    reset(module)
    rt.cudaSetDevice(0)
    later = rt.cudaMalloc(4)  # it may well have the address of the earlier memory
    owners.clear()
    assert is_allocated(int(later))


@both_libraries
@pytest.mark.parametrize("is_closed_early", [False, True])
def test_pool_memory_is_freed(module, is_closed_early):
    pool = new_pool()
    allocate = cu.cuMemAllocFromPoolAsync if module is cu else rt.cudaMallocFromPoolAsync
    for _ in range(2):
        memory = allocate(MEGABYTE, pool, new_stream())
        cu.cuMemsetD32(memory, 7, 1)
        reset(module)
        if is_closed_early:
            memory.close()
            assert not is_active()
        start_again()
        if not is_closed_early:
            assert (read_int(memory), used(pool)) == (7, MEGABYTE)
            memory.close()
        assert used(pool) == 0


@both_libraries
def test_a_plain_free_gives_memory_back_to_its_pool(module):
    pool = new_pool()
    memory = pool_memory(pool)
    reset(module)
    start_again()
    cu.cuMemFree(memory) if module is cu else rt.cudaFree(memory)
    assert used(pool) == 0


def test_memory_that_waits_for_a_queued_launch_is_freed():
    pool, stream = new_pool(), new_stream()
    graph = long_graph(stream)
    node = work.fill(zero()).add(graph)
    executable, buffers = cu.cuGraphInstantiate(graph, 0), [pool_memory(pool) for _ in range(8)]
    while buffers:
        work.fill(buffers.pop()).set_in(executable, node)
        cu.cuGraphLaunch(executable, stream)
    assert not cu.cuStreamQuery(stream)
    reset()
    start_again()
    assert eventually(lambda: cu.cuInit(0) or used(pool) == 0)


NODES = {
    "kernel": lambda graph: work.kernel(own_kernel("append_digit"), zero(), np.int32(1)).add(graph),
    "copy": lambda graph: work.upload(zero(), cu.cuMemAllocHost(4)).add(graph),
    "write": lambda graph: work.write_value(zero()).add(graph),
    "host": lambda graph: work.host_call(lambda _: None).add(graph),
    "record": lambda graph: work.record(cu.cuEventCreate(0)).add(graph),
    "wait": lambda graph: work.wait(cu.cuEventCreate(0)).add(graph),
    "child": lambda graph: work.child(graph_of(work.fill(zero()))[0]).add(graph),
    "conditional": lambda graph: work.fill(zero()).add(work.add_conditional(graph)[1]),
    "allocation": work.add_allocation,
}


@pytest.mark.parametrize("kind", NODES)
@pytest.mark.parametrize("is_closed_early", [False, True])
def test_a_graph_can_be_closed_and_lets_go_of_its_memory(kind, is_closed_early):
    pool = new_pool()
    graph = graph_of(work.fill(pool_memory(pool)))[0]
    NODES[kind](graph)
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphLaunch(executable, None)
    cu.cuCtxSynchronize()
    if kind == "allocation":  # CUDA would keep its user object for good
        executable.close()
    reset()
    if not is_closed_early:
        start_again()
    del graph, executable
    start_again()
    assert eventually(lambda: cu.cuInit(0) or used(pool) == 0)


def test_virtual_memory_is_given_back_with_no_context():
    size = 64 * MEGABYTE
    properties = cu.CUmemAllocationProp(
        type=C.CU_MEM_ALLOCATION_TYPE_PINNED, location=device_location()
    )
    start = cu.cuMemAddressReserve(size, 0, 0, 0)
    mapping = cu.cuMemMap(start, size, 0, cu.cuMemCreate(size, properties, 0), 0)
    address = int(start)
    reset()
    cu.cuMemRetainAllocationHandle(address).close()
    del start, mapping
    assert not is_active()
    with pytest.raises(cubind.CUDAError, match="INVALID_VALUE"):
        cu.cuMemRetainAllocationHandle(address)
    start_again()


@both_libraries
def test_a_library_still_runs_and_can_be_closed(module):
    library = named(module, "LibraryLoadData")(cubin())
    kernel = named(module, "LibraryGetKernel")(library, "append_digit")
    append_digit(zero(), 1, function=kernel)
    reset(module)
    start_again()
    number = zero()
    append_digit(number, 7, function=kernel)
    assert read_int(number) == 7
    del kernel
    library.close()


@both_libraries
def test_callbacks_are_unregistered(module):
    require_functions("cuLogsRegisterCallback")
    if module is rt:
        require_runtime_functions("cudaLogsRegisterCallback")
    lines = []
    log = named(module, "LogsRegisterCallback")(lambda *line: lines.append(line))
    notice = named(module, "DeviceRegisterAsyncNotification")(0, lambda *_: None)
    reset(module)
    start_again()
    log.close()
    notice.close()
    lines.clear()
    assert cubind.driver.cuMemAlloc(1 << 60)[0] != 0 and lines == []


@pytest.mark.parametrize("current", ["another context", "none"])
def test_the_runtime_spares_a_primary_context_that_is_not_current(current):
    memory = rt.cudaMalloc(4)
    address = int(memory)
    arguments = (None, 0, 0) if cu.CUDA_VERSION >= 13000 else (0, 0)
    cu.cuCtxSetCurrent(None if current == "none" else cu.cuCtxCreate(*arguments))
    rt.cudaDeviceReset()
    start_again()
    assert is_allocated(address)
    memory.close()
    assert not is_allocated(address)


def close_an_import_after_a_reset(received):
    warnings.simplefilter("error")
    cu.cuInit(0)
    start_again()
    memory = received.get(timeout=30)
    address = int(memory)
    reset()
    start_again()
    assert read_int(memory) == 7
    memory.close()
    assert not is_allocated(address)


def test_imported_pool_memory_is_freed():
    memory, spawn = pool_memory(new_pool(DESCRIPTOR)), multiprocessing.get_context("spawn")
    cu.cuMemsetD32(memory, 7, 1)
    cu.cuCtxSynchronize()
    sent = spawn.Queue()
    child = spawn.Process(target=close_an_import_after_a_reset, args=(sent,), daemon=True)
    child.start()
    sent.put(memory)
    child.join(60)
    assert child.exitcode == 0
