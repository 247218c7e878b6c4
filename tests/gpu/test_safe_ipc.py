import multiprocessing
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cubind.safe import driver as cu
from harness import C, primary_context, read_int
from safe_harness import (
    DESCRIPTOR,
    MEGABYTE,
    append_digit,
    new_pool,
    new_stream,
    strict,
    upload,
    used,
)

pytestmark = strict
SPAWN = multiprocessing.get_context("spawn")
DATA = np.arange(1000, 1256, dtype=np.int32)


def run_in_child(function, *arguments):
    child = SPAWN.Process(target=function, args=arguments, daemon=True)
    child.start()
    child.join(100)
    ended = child.exitcode
    child.kill()
    assert ended == 0


def enter_context():
    warnings.simplefilter("error")
    cu.cuInit(0)
    cu.cuCtxSetCurrent(primary_context())


def contents(memory):
    found = np.zeros_like(DATA)
    cu.cuMemcpyDtoH(found, memory)
    return found.tolist()


@pytest.fixture
def pool():
    return new_pool(DESCRIPTOR)


@pytest.fixture
def memory(pool):
    with cu.cuMemAllocFromPoolAsync(DATA.nbytes, pool, new_stream()) as memory:
        cu.cuCtxSynchronize()
        cu.cuMemcpyHtoD(memory, DATA)
        cu.cuCtxSynchronize()
        yield memory
    assert used(pool) == 0


def import_on_threads(pool, exported):
    enter_context()

    def import_and_close(_):
        enter_context()
        for _ in range(1000):
            with cu.cuMemPoolImportPointer(pool, exported) as memory:
                assert contents(memory) == DATA.tolist()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(import_and_close, range(4)))


def test_four_threads_of_a_child_import_and_close_one_allocation(pool, memory):
    os.close(cu.cuMemPoolExportToShareableHandle(pool, DESCRIPTOR, 0))  # CUDA wants this first
    run_in_child(import_on_threads, pool, cu.cuMemPoolExportPointer(memory))
    assert contents(memory) == DATA.tolist()


def close_one_of_two(first, queue):
    enter_context()
    second, pool, same_pool = queue.get(), queue.get(), queue.get()
    assert int(first) == int(second) and int(pool) == int(same_pool)
    first.close()
    pool.close()
    assert contents(second) == DATA.tolist()
    same_pool.close()
    append_digit(second, 7)
    cu.cuCtxSynchronize()
    second.close()


def test_closing_one_import_leaves_the_other_usable(pool, memory):
    queue = SPAWN.Queue()
    for sent in (memory, pool, pool):
        queue.put(sent)
    run_in_child(close_one_of_two, memory, queue)
    assert read_int(memory) == 10007


def free_behind_work(memory):
    enter_context()
    stream, copy = new_stream(), cu.cuMemAlloc(DATA.nbytes)
    slow = cu.cuMemAlloc(256 * MEGABYTE)
    for _ in range(50):
        cu.cuMemsetD8Async(slow, 0, 256 * MEGABYTE, stream)
    cu.cuMemcpyDtoDAsync(copy, memory, DATA.nbytes, stream)
    cu.cuMemFreeAsync(memory, stream)
    cu.cuStreamSynchronize(stream)
    assert contents(copy) == DATA.tolist()


def test_an_import_is_freed_after_the_work_on_its_stream(memory):
    run_in_child(free_behind_work, memory)


def wait_for_event(queue, memory):
    event = queue.get(timeout=60)
    enter_context()
    cu.cuEventSynchronize(event)
    assert cu.cuEventQuery(event) is True
    append_digit(memory, 2)
    cu.cuCtxSynchronize()


def test_an_event_travels_to_a_child(memory):
    stream = new_stream()
    event = cu.cuEventCreate(C.CU_EVENT_INTERPROCESS | C.CU_EVENT_DISABLE_TIMING)
    append_digit(memory, 4, stream)
    cu.cuEventRecord(event, stream)
    queue = SPAWN.Queue()
    queue.put(event)
    run_in_child(wait_for_event, queue, memory)
    assert read_int(memory) == 100042


def open_twice(handle):
    enter_context()
    flags = C.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
    first, second = cu.cuIpcOpenMemHandle(handle, flags), cu.cuIpcOpenMemHandle(handle, flags)
    first.close()
    assert contents(second) == DATA.tolist()
    second.close()


def test_plain_memory_is_opened_twice_by_its_handle():
    memory = upload(DATA)
    run_in_child(open_twice, cu.cuIpcGetMemHandle(memory))
