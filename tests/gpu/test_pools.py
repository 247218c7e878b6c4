import multiprocessing
import os
from multiprocessing import reduction

import pytest

from cubind import driver as cu
from harness import (
    C,
    append_digit,
    attribute,
    cuda13,
    device_location,
    primary_context,
    read_int,
    require,
)
from toolchain import ok

MEGABYTE = 1 << 20
DESCRIPTOR = C.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR


def amount(pool, name):
    return int(ok(cu.cuMemPoolGetAttribute(pool, getattr(C, f"CU_MEMPOOL_ATTR_{name}"))))


def test_stream_ordered_memory_comes_from_the_default_pool(gpu):
    require("MEMORY_POOLS_SUPPORTED")
    stream, pool = gpu.stream(), ok(cu.cuDeviceGetDefaultMemPool(gpu.device))
    number = ok(cu.cuMemAllocAsync(4, stream))
    ok(cu.cuMemsetD32Async(number, 4, 1, stream))
    append_digit(number, 2, stream)
    assert read_int(number) == 42
    assert ok(cu.cuPointerGetAttribute(C.CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, number)) == pool
    ok(cu.cuMemFreeAsync(number, stream))


def test_an_empty_allocation_is_no_broken_promise():
    require("MEMORY_POOLS_SUPPORTED")
    pointer = ok(cu.cuMemAllocAsync(0, 0))
    assert int(pointer) == 0


def test_a_pool_accounts_for_its_memory(gpu):
    pool, stream = gpu.pool(), gpu.stream()
    ok(cu.cuMemPoolSetAttribute(pool, C.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, cu.cuuint64_t(2**40)))
    pointer = ok(cu.cuMemAllocFromPoolAsync(3 * MEGABYTE, pool, stream))
    assert amount(pool, "USED_MEM_CURRENT") == 3 * MEGABYTE
    ok(cu.cuMemFreeAsync(pointer, stream))
    ok(cu.cuStreamSynchronize(stream))
    assert (amount(pool, "USED_MEM_CURRENT"), amount(pool, "USED_MEM_HIGH")) == (0, 3 * MEGABYTE)
    assert amount(pool, "RELEASE_THRESHOLD") == 2**40
    assert amount(pool, "RESERVED_MEM_CURRENT") >= 3 * MEGABYTE
    ok(cu.cuMemPoolTrimTo(pool, 0))
    ok(cu.cuMemPoolSetAttribute(pool, C.CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0))
    assert amount(pool, "RESERVED_MEM_CURRENT") == amount(pool, "USED_MEM_HIGH") == 0


@pytest.mark.parametrize(
    "policy", ["FOLLOW_EVENT_DEPENDENCIES", "ALLOW_OPPORTUNISTIC", "ALLOW_INTERNAL_DEPENDENCIES"]
)
def test_reuse_policies_switch_off(gpu, policy):
    pool = gpu.pool()
    assert amount(pool, f"REUSE_{policy}") == 1
    ok(cu.cuMemPoolSetAttribute(pool, getattr(C, f"CU_MEMPOOL_ATTR_REUSE_{policy}"), 0))
    assert amount(pool, f"REUSE_{policy}") == 0


def test_a_pool_becomes_the_devices_current_one(gpu):
    pool = gpu.pool()
    gpu.callback(cu.cuDeviceSetMemPool, gpu.device, ok(cu.cuDeviceGetMemPool(gpu.device)))
    ok(cu.cuDeviceSetMemPool(gpu.device, pool))
    pointer = ok(cu.cuMemAllocAsync(MEGABYTE, 0))
    assert amount(pool, "USED_MEM_CURRENT") == MEGABYTE
    ok(cu.cuMemFreeAsync(pointer, 0))
    assert (
        ok(cu.cuMemPoolGetAccess(pool, device_location())) is C.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    )


@cuda13
def test_the_default_pool_of_a_location(gpu):
    found = ok(cu.cuMemGetDefaultMemPool(device_location(), C.CU_MEM_ALLOCATION_TYPE_PINNED))
    assert found == ok(cu.cuDeviceGetDefaultMemPool(gpu.device))


def append_in_child(descriptor, exported):
    ok(cu.cuInit(0))
    ok(cu.cuCtxSetCurrent(primary_context()))
    pool = ok(cu.cuMemPoolImportFromShareableHandle(descriptor.detach(), DESCRIPTOR, 0))
    number = ok(cu.cuMemPoolImportPointer(pool, exported))
    append_digit(number, 2)
    ok(cu.cuMemFreeAsync(number, 0))
    ok(cu.cuCtxSynchronize())


def test_pool_memory_is_shared_with_another_process(gpu):
    if not attribute("MEMPOOL_SUPPORTED_HANDLE_TYPES") & DESCRIPTOR:
        pytest.skip("pools cannot be exported as file descriptors")
    pool = gpu.pool(DESCRIPTOR)
    number = gpu.own(cu.cuMemAllocFromPoolAsync(4, pool, 0), cu.cuMemFree)
    ok(cu.cuMemsetD32(number, 4, 1))
    ok(cu.cuCtxSynchronize())
    descriptor = ok(cu.cuMemPoolExportToShareableHandle(pool, DESCRIPTOR, 0))
    gpu.callback(os.close, descriptor)
    shared = reduction.DupFd(descriptor), ok(cu.cuMemPoolExportPointer(number))
    child = multiprocessing.get_context("spawn").Process(target=append_in_child, args=shared)
    child.start()
    child.join()
    assert (child.exitcode, read_int(number)) == (0, 42)
