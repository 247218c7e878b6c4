"""Values whose type follows a selector. The headers often leave their width unsaid, so each is also
fetched through ctypes into poisoned memory, which shows how many bytes the driver writes."""

import ctypes

import pytest

from cubind import driver as cu
from harness import C, address, cuda13, device_location, kernel, raw_driver
from toolchain import ok

ROOM = 2048
PAGE = 1 << 21


def enumerators(enum):
    return [member for member in enum if not member.name.endswith("_MAX")]


def each(enum):
    return pytest.mark.parametrize("selector", enumerators(enum), ids=lambda member: member.name)


def written_by(call):
    """The status of `call(buffer)`, and the bytes that it writes."""
    width = 0
    for poison in (0xA5, 0x5A):
        buffer = (ctypes.c_ubyte * ROOM)(*[poison] * ROOM)
        status = call(buffer)
        width = max([width, *(i + 1 for i, byte in enumerate(buffer) if byte != poison)])
    return status, bytes(buffer)[:width]


def assert_same(result, status, written):
    """A value of 4 bytes is signed: -1 is common, and no unsigned one reaches the top bit."""
    assert result[0] == status
    if status != 0:
        assert result[1] is None
        return
    expected = int.from_bytes(written, "little", signed=len(written) == 4)
    found = int(result[1])
    assert written and found == expected, f"the driver wrote {len(written)} bytes: {written.hex()}"


def test_every_device_attribute(gpu):
    for selector in enumerators(cu.CUdevice_attribute):
        raw = written_by(lambda out, s=int(selector): raw_driver().cuDeviceGetAttribute(out, s, 0))
        assert_same(cu.cuDeviceGetAttribute(selector, gpu.device), *raw)


@each(cu.CUfunction_attribute)
def test_every_function_attribute(selector):
    function = kernel("unpack")
    call = raw_driver().cuFuncGetAttribute
    raw = written_by(lambda out: call(out, int(selector), address(function)))
    assert_same(cu.cuFuncGetAttribute(selector, function), *raw)


def pointers_of_every_kind(gpu):
    pooled = gpu.own(cu.cuMemAllocFromPoolAsync(64, gpu.pool(), 0), cu.cuMemFree)
    return [gpu.alloc(64), gpu.pinned("u1", 64).ctypes.data, gpu.managed(64), pooled]


@each(cu.CUpointer_attribute)
def test_every_pointer_attribute(gpu, selector):
    call = raw_driver().cuPointerGetAttribute
    for pointer in pointers_of_every_kind(gpu):
        inside = int(pointer) + 8
        status, written = written_by(lambda out, p=inside: call(out, int(selector), address(p)))
        result = cu.cuPointerGetAttribute(selector, inside)
        if selector is C.CU_POINTER_ATTRIBUTE_P2P_TOKENS and status == 0:
            assert ctypes.string_at(ok(result).getPtr(), len(written)) == written
        else:
            assert_same(result, status, written)


def test_pointer_attributes_have_the_values_and_types_of_the_allocation(gpu):
    pointer = gpu.alloc(64)
    expected = {
        C.CU_POINTER_ATTRIBUTE_CONTEXT: gpu.context,
        C.CU_POINTER_ATTRIBUTE_MEMORY_TYPE: C.CU_MEMORYTYPE_DEVICE,
        C.CU_POINTER_ATTRIBUTE_DEVICE_POINTER: cu.CUdeviceptr(int(pointer) + 8),
        C.CU_POINTER_ATTRIBUTE_IS_MANAGED: False,
        C.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: 0,
        C.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: pointer,
        C.CU_POINTER_ATTRIBUTE_RANGE_SIZE: 64,
        C.CU_POINTER_ATTRIBUTE_MAPPED: True,
    }
    found = ok(cu.cuPointerGetAttributes(len(expected), list(expected), int(pointer) + 8))
    assert found == list(expected.values())


def test_memory_that_cuda_does_not_know_has_a_negative_ordinal():
    unknown = ctypes.create_string_buffer(8)
    selector = C.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    assert ok(cu.cuPointerGetAttributes(1, [selector], ctypes.addressof(unknown))) == [-2]


def test_a_pointer_attribute_is_set(gpu):
    pointer, selector = gpu.alloc(64), C.CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
    for value in (True, False):
        ok(cu.cuPointerSetAttribute(value, selector, pointer))
        assert ok(cu.cuPointerGetAttribute(selector, pointer)) is value


@each(cu.CUmemPool_attribute)
def test_every_pool_attribute(gpu, selector):
    pool = gpu.pool()
    ok(cu.cuMemPoolSetAttribute(pool, C.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 2**64 - 1))
    gpu.own(cu.cuMemAllocFromPoolAsync(64, pool, 0), cu.cuMemFree)
    call = raw_driver().cuMemPoolGetAttribute
    raw = written_by(lambda out: call(address(pool), int(selector), out))
    assert_same(cu.cuMemPoolGetAttribute(pool, selector), *raw)


@each(cu.CUgraphMem_attribute)
def test_every_graph_memory_attribute(gpu, selector):
    raw = written_by(lambda out: raw_driver().cuDeviceGetGraphMemAttribute(0, int(selector), out))
    assert len(raw[1]) == 8
    assert_same(cu.cuDeviceGetGraphMemAttribute(gpu.device, selector), *raw)


@cuda13
def test_every_range_attribute_follows_advice(gpu):
    pointer, host = gpu.managed(PAGE), cu.CUmemLocation(type=C.CU_MEM_LOCATION_TYPE_HOST)
    ok(cu.cuMemAdvise(pointer, PAGE, C.CU_MEM_ADVISE_SET_READ_MOSTLY, device_location()))
    ok(cu.cuMemAdvise(pointer, PAGE, C.CU_MEM_ADVISE_SET_PREFERRED_LOCATION, host))
    ok(cu.cuMemAdvise(pointer, PAGE, C.CU_MEM_ADVISE_SET_ACCESSED_BY, device_location()))
    ok(cu.cuMemPrefetchAsync(pointer, PAGE, device_location(), 0, 0))
    ok(cu.cuCtxSynchronize())
    expected = {
        C.CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: 1,
        C.CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION: -1,
        C.CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY: [0, -2, -2],
        C.CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION: 0,
        C.CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE: C.CU_MEM_LOCATION_TYPE_HOST,
        C.CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE: C.CU_MEM_LOCATION_TYPE_DEVICE,
        C.CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID: 0,
    }
    sizes = [12 if isinstance(value, list) else 4 for value in expected.values()]
    singly = [
        ok(cu.cuMemRangeGetAttribute(size, selector, pointer, PAGE))
        for size, selector in zip(sizes, expected, strict=True)
    ]
    together = ok(cu.cuMemRangeGetAttributes(sizes, list(expected), len(sizes), pointer, PAGE))
    assert singly == together == list(expected.values())

    ok(cu.cuMemAdvise(pointer, PAGE, C.CU_MEM_ADVISE_SET_PREFERRED_LOCATION, device_location()))
    selector = C.CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID
    assert ok(cu.cuMemRangeGetAttribute(4, selector, pointer, PAGE)) == 0


@pytest.mark.parametrize("scope", ["", "Global"])
@each(cu.CUcoredumpSettings)
def test_every_coredump_attribute(selector, scope):
    call, size = getattr(raw_driver(), f"cuCoredumpGetAttribute{scope}"), ctypes.c_size_t()
    result = getattr(cu, f"cuCoredumpGetAttribute{scope}")(selector)
    if status := call(int(selector), None, ctypes.byref(size)):
        assert result == (status, None)
        return
    status, written = written_by(lambda out: call(int(selector), out, ctypes.byref(size)))
    if selector in (C.CU_COREDUMP_FILE, C.CU_COREDUMP_PIPE) and status == 0:
        assert ok(result) == written.partition(b"\0")[0]
    else:
        assert_same(result, status, written)


@pytest.mark.isolated
def test_coredump_attributes_of_each_type_are_set(tmp_path):
    values = {
        C.CU_COREDUMP_FILE: bytes(tmp_path / "core"),
        C.CU_COREDUMP_GENERATION_FLAGS: C.CU_COREDUMP_SKIP_ABORT | C.CU_COREDUMP_SKIP_LOCAL_MEMORY,
        C.CU_COREDUMP_ENABLE_ON_EXCEPTION: True,
    }
    for selector, value in values.items():
        ok(cu.cuCoredumpSetAttributeGlobal(selector, value))
        assert ok(cu.cuCoredumpGetAttributeGlobal(selector)) == value
    ok(cu.cuCoredumpSetAttribute(C.CU_COREDUMP_FILE, bytes(tmp_path / "local")))
    assert ok(cu.cuCoredumpGetAttribute(C.CU_COREDUMP_FILE)) == bytes(tmp_path / "local")
