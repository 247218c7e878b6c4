import os

import numpy as np
import pytest

from cubind import driver as cu
from harness import C, append_digit, device_location, download, read_int, require
from toolchain import ok

DESCRIPTOR = C.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR


def properties(handle_types=0):
    return cu.CUmemAllocationProp(
        type=C.CU_MEM_ALLOCATION_TYPE_PINNED,
        location=device_location(),
        requestedHandleTypes=handle_types,
    )


@pytest.fixture
def page(gpu):
    require("VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED")
    return ok(cu.cuMemGetAllocationGranularity(properties(), C.CU_MEM_ALLOC_GRANULARITY_MINIMUM))


def create(gpu, size, handle_types=0):
    return gpu.own(cu.cuMemCreate(size, properties(handle_types), 0), cu.cuMemRelease)


def map_in_a_row(gpu, page, *handles, access=C.CU_MEM_ACCESS_FLAGS_PROT_READWRITE):
    size = page * len(handles)
    base = ok(cu.cuMemAddressReserve(size, 0, 0, 0))
    gpu.callback(lambda: ok(cu.cuMemAddressFree(base, size)))
    for number, handle in enumerate(handles):
        ok(cu.cuMemMap(int(base) + number * page, page, 0, handle, 0))
        gpu.callback(cu.cuMemUnmap, int(base) + number * page, page)
    grant = cu.CUmemAccessDesc(location=device_location(), flags=access)
    ok(cu.cuMemSetAccess(base, size, [grant], 1))
    return base


def test_two_allocations_form_one_range(gpu, page):
    first, second = create(gpu, page), create(gpu, page)
    forward, backward = (
        map_in_a_row(gpu, page, first, second),
        map_in_a_row(gpu, page, second, first),
    )
    data = np.arange(page // 2, dtype=np.int32)
    ok(cu.cuMemcpyHtoD(forward, data, data.nbytes))
    np.testing.assert_array_equal(download(backward, np.int32, data.size), np.roll(data, page // 4))


def test_a_mapping_tells_its_access_handle_and_properties(gpu, page):
    handle = create(gpu, page)
    base = map_in_a_row(gpu, page, handle, access=C.CU_MEM_ACCESS_FLAGS_PROT_READ)
    assert ok(cu.cuMemGetAccess(device_location(), base)) == C.CU_MEM_ACCESS_FLAGS_PROT_READ
    retained = ok(cu.cuMemRetainAllocationHandle(int(base) + 8))
    assert retained == handle
    ok(cu.cuMemRelease(retained))
    found = ok(cu.cuMemGetAllocationPropertiesFromHandle(handle))
    assert found.type is C.CU_MEM_ALLOCATION_TYPE_PINNED
    assert (found.location.type, found.location.id) == (C.CU_MEM_LOCATION_TYPE_DEVICE, 0)


def test_an_allocation_travels_as_a_file_descriptor(gpu, page):
    require("HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED")
    handle = create(gpu, page, DESCRIPTOR)
    descriptor = ok(cu.cuMemExportToShareableHandle(handle, DESCRIPTOR, 0))
    imported = gpu.own(cu.cuMemImportFromShareableHandle(descriptor, DESCRIPTOR), cu.cuMemRelease)
    os.close(descriptor)
    original, alias = map_in_a_row(gpu, page, handle), map_in_a_row(gpu, page, imported)
    ok(cu.cuMemsetD32(original, 4, 1))
    append_digit(alias, 2)
    assert read_int(original) == 42


@pytest.mark.isolated
def test_an_array_gets_its_memory_later(gpu, page):
    require("DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED")
    descriptor = cu.CUDA_ARRAY3D_DESCRIPTOR(
        Width=64,
        Height=64,
        Format=C.CU_AD_FORMAT_UNSIGNED_INT8,
        NumChannels=1,
        Flags=cu.CUDA_ARRAY3D_DEFERRED_MAPPING,
    )
    tiles = properties()
    tiles.allocFlags.usage = cu.CU_MEM_CREATE_USAGE_TILE_POOL
    backing = gpu.own(cu.cuMemCreate(page, tiles, 0), cu.cuMemRelease)
    array = gpu.own(cu.cuArray3DCreate(descriptor), cu.cuArrayDestroy)
    assert 64 * 64 <= ok(cu.cuArrayGetMemoryRequirements(array, gpu.device)).size <= page

    mapping = cu.CUarrayMapInfo(resourceType=C.CU_RESOURCE_TYPE_ARRAY, deviceBitMask=1)
    mapping.resource.array, mapping.memHandle.memHandle = array, backing
    mapping.memOperationType = C.CU_MEM_OPERATION_TYPE_MAP
    mapping.memHandleType = C.CU_MEM_HANDLE_TYPE_GENERIC
    ok(cu.cuMemMapArrayAsync([mapping], 1, 0))
    ok(cu.cuStreamSynchronize(0))
    row = bytearray(64)
    ok(cu.cuMemcpyHtoA(array, 0, bytes(range(64)), 64))
    ok(cu.cuMemcpyAtoH(row, array, 0, 64))
    assert row == bytes(range(64))
