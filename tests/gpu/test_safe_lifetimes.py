"""Owners on a real driver, where a use after destruction is a crash or a wrong value."""

import gc
import itertools
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from harness import (
    C,
    cubin,
    cuda13,
    device_location,
    download,
    eventually,
    kernel,
    read_int,
    require,
)
from safe_harness import (
    MEGABYTE,
    append_digit,
    is_allocated,
    launch,
    new_pool,
    new_stream,
    own_kernel,
    replay,
    strict,
    upload,
    used,
    zero,
)
from toolchain import ok

pytestmark = strict
NUMBERS = np.arange(32, dtype=np.float32)
PHYSICAL = cu.CUmemAllocationProp(type=C.CU_MEM_ALLOCATION_TYPE_PINNED, location=device_location())


@pytest.fixture
def page():
    require("VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED")
    return cu.cuMemGetAllocationGranularity(PHYSICAL, C.CU_MEM_ALLOC_GRANULARITY_MINIMUM)


def new_page(size):
    return cu.cuMemCreate(size, PHYSICAL, 0)


@pytest.mark.parametrize("route", ["close", "with", "cuMemFree", "status cuMemFree", "drop"])
def test_memory_is_freed_by(route):
    memory = cu.cuMemAlloc(4 * MEGABYTE)
    address = int(memory)
    assert is_allocated(address)
    if route == "with":
        with memory:
            pass
    elif route == "close":
        memory.close()
    elif route != "drop":
        (status if "status" in route else cu).cuMemFree(memory)
    assert is_allocated(address) == (route == "drop")
    del memory
    assert not is_allocated(address)


def test_a_closed_stream_is_not_the_default_stream():
    stream, number = new_stream(), zero()
    stream.close()
    with pytest.raises(cubind.ClosedError, match="CUstream"):
        cu.cuStreamQuery(stream)
    with pytest.raises(cubind.ClosedError):
        append_digit(number, 1, stream)
    append_digit(number, 2, safe.borrow(cu.CUstream(0)))
    assert read_int(number) == 2


def test_an_empty_allocation_is_open():
    with cu.cuMemAllocAsync(0, new_stream()) as nothing:
        assert (int(nothing), nothing.is_closed) == (0, False)


def test_ownership_is_given_away_and_taken_back():
    plain = cu.cuMemAlloc(4 * MEGABYTE).detach()
    assert is_allocated(plain)
    safe.own(plain)
    assert not is_allocated(plain)


def test_a_function_and_a_global_keep_their_module():
    module = cu.cuModuleLoadData(cubin())
    function = cu.cuModuleGetFunction(module, "scale_counter")
    counter, factor = (cu.cuModuleGetGlobal(module, name)[0] for name in ("counter", "factor"))
    module.close()
    cu.cuMemcpyHtoD(factor, np.array([6], np.int32))
    launch(function)
    cu.cuCtxSynchronize()
    del function, factor
    assert read_int(counter) == 42


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_pool_stream_and_memory_close_in_any_order(order):
    pool, stream, out = new_pool(), new_stream(), zero()
    memory = cu.cuMemAllocFromPoolAsync(4, pool, stream)
    cu.cuMemsetD32Async(memory, 42, 1, stream)
    cu.cuStreamSynchronize(stream)
    for index in order:
        (pool, stream, memory)[index].close()
        if not memory.is_closed:
            cu.cuMemcpyDtoD(out, memory, 4)
            assert read_int(out) == 42


def test_a_drop_works_on_a_thread_with_no_context():
    pool = new_pool()
    doomed = [cu.cuMemAlloc(4 * MEGABYTE), cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, None)]
    doomed += [new_stream(), own_kernel("nothing"), cu.cuMemAllocHost(64)]
    address = int(doomed[0])
    with ThreadPoolExecutor(1) as thread:
        thread.submit(doomed.clear).result()
        assert int(thread.submit(cu.cuCtxGetCurrent).result()) == 0
    assert not is_allocated(address) and used(pool) == 0


def test_a_free_on_another_thread_follows_the_per_thread_stream(gpu):
    pool, per_thread, function = new_pool(), cu.CUstream(2), kernel("append_digit")

    def use_slowly():
        cu.cuCtxSetCurrent(gpu.context)
        let_go, memory = gpu.hold(per_thread), cu.cuMemAllocFromPoolAsync(4, pool, per_thread)
        append_digit(memory, 7, per_thread, function)
        return [let_go, memory]

    with ThreadPoolExecutor(1) as thread:
        let_go, memory = thread.submit(use_slowly).result()
        memory.close()
        other = cu.cuMemAllocFromPoolAsync(4, pool, per_thread)
        cu.cuMemsetD32Async(other, 0, 1, per_thread)
        time.sleep(0.05)
        let_go()
        assert read_int(other) == 0


@pytest.mark.isolated
def test_a_host_pool_is_closed_under_a_queued_kernel(gpu):
    require("HOST_NUMA_MEMORY_POOLS_SUPPORTED")
    host = cu.CUmemLocation(type=C.CU_MEM_LOCATION_TYPE_HOST_NUMA, id=0)
    properties = cu.CUmemPoolProps(allocType=C.CU_MEM_ALLOCATION_TYPE_PINNED, location=host)
    stream, out, function = new_stream(), zero(), kernel("add")
    twenty_one = upload(np.array([21], np.float32))
    with cu.cuMemPoolCreate(properties) as pool:
        cu.cuMemPoolSetAccess(pool, [cu.CUmemAccessDesc(location=device_location(), flags=3)])
        with cu.cuMemAllocFromPoolAsync(4, pool, stream) as memory:
            let_go = gpu.hold(stream)
            launch(function, memory, twenty_one, out, np.int32(1), stream=stream)
            launch(function, out, memory, memory, np.int32(1), stream=stream)
    let_go()
    assert download(out, np.float32, 1)[0] == 42


@pytest.mark.isolated
def test_a_device_keeps_its_pool_until_that_is_closed():
    cu.cuDeviceSetMemPool(0, new_pool())
    with cu.cuMemAllocAsync(MEGABYTE, None):
        assert used(cu.cuDeviceGetMemPool(0)) == MEGABYTE
        assert used(cu.cuDeviceGetDefaultMemPool(0)) == 0
    with new_pool() as pool:
        cu.cuDeviceSetMemPool(0, pool)
    assert cu.cuDeviceGetMemPool(0) == cu.cuDeviceGetDefaultMemPool(0)


def test_an_occupancy_callbacks_exception_is_raised():
    with pytest.raises(ZeroDivisionError):
        cu.cuOccupancyMaxPotentialBlockSize(kernel("add"), lambda size: 1 // 0, 0, 0)


def test_a_close_in_a_host_function_is_held_back():
    stream, doomed, ran = new_stream(), [cu.cuMemAlloc(4 * MEGABYTE)], threading.Event()
    address = int(doomed[0])
    cu.cuLaunchHostFunc(stream, lambda _: (doomed[0].close(), ran.set()))
    assert ran.wait(10) and is_allocated(address)
    cu.cuCtxSynchronize()
    assert not is_allocated(address)


@cuda13
@pytest.mark.isolated
def test_a_closed_context_works_until_its_children_go(gpu):
    context = cu.cuCtxCreate(None, 0, 0)
    plain = cu.CUcontext(int(context))
    stream, number, function = new_stream(), zero(), own_kernel("append_digit")
    context.close()
    assert cu.cuCtxGetCurrent() == gpu.context
    cu.cuCtxPushCurrent(plain)
    append_digit(number, 7, stream, function)
    assert read_int(number) == 7
    assert cu.cuCtxPopCurrent() == plain
    del stream, number, function
    assert cu.cuCtxGetCurrent() == gpu.context


@pytest.mark.isolated
def test_the_primary_context_is_released_after_its_children(gpu):
    context = cu.cuDevicePrimaryCtxRetain(0)
    ok(status.cuDevicePrimaryCtxRelease(0))  # the fixture's reference
    try:
        cu.cuCtxSetCurrent(context)
        number = zero()
        context.close()
        assert read_int(number) == 0 and cu.cuDevicePrimaryCtxGetState(0)[1]
        del number
        assert not cu.cuDevicePrimaryCtxGetState(0)[1]
    finally:
        ok(status.cuDevicePrimaryCtxRetain(0))


@pytest.mark.isolated
def test_a_stream_keeps_its_green_context():
    everything = cu.cuDeviceGetDevResource(0, C.CU_DEV_RESOURCE_TYPE_SM)
    description = cu.cuDevResourceGenerateDesc([everything])
    number = zero()
    with cu.cuGreenCtxCreate(description, 0, C.CU_GREEN_CTX_DEFAULT_STREAM) as green:
        stream = cu.cuGreenCtxStreamCreate(green, C.CU_STREAM_NON_BLOCKING, 0)
    cu.cuMemsetD32Async(number, 42, 1, stream)
    cu.cuStreamSynchronize(stream)
    stream.close()
    assert read_int(number) == 42


@pytest.mark.isolated
def test_what_is_made_in_a_green_context_keeps_it():
    everything = cu.cuDeviceGetDevResource(0, C.CU_DEV_RESOURCE_TYPE_SM)
    description = cu.cuDevResourceGenerateDesc([everything])
    number = zero()
    with cu.cuGreenCtxCreate(description, 0, C.CU_GREEN_CTX_DEFAULT_STREAM) as green:
        cu.cuCtxPushCurrent(cu.cuCtxFromGreenCtx(green))
        stream, event = new_stream(), cu.cuEventCreate(0)
        cu.cuCtxPopCurrent()
    cu.cuMemsetD32Async(number, 42, 1, stream)
    cu.cuEventRecord(event, stream)
    cu.cuEventSynchronize(event)
    stream.close()
    event.close()
    assert read_int(number) == 42


def test_memory_keeps_another_librarys_stream():
    class Stream:
        def __init__(self):
            self.handle = ok(status.cuStreamCreate(1))
            weakref.finalize(self, status.cuStreamDestroy, self.handle)

        def __cuda_stream__(self):
            return 0, int(self.handle)

    pool, stream = new_pool(), Stream()
    memory, alive = cu.cuMemAllocFromPoolAsync(MEGABYTE, pool, stream), weakref.ref(stream)
    del stream
    assert alive() is not None
    memory.close()
    assert alive() is None and used(pool) == 0


def test_a_view_keeps_pinned_memory():
    with cu.cuMemHostAlloc(NUMBERS.nbytes, cu.CU_MEMHOSTALLOC_DEVICEMAP) as pinned:
        address, view = int(pinned), np.frombuffer(pinned, np.float32)
    cu.cuMemcpyDtoH(view, upload(NUMBERS))
    assert_array_equal(view, NUMBERS)
    assert status.cuMemHostGetFlags(address)[0] == 0
    del view
    assert status.cuMemHostGetFlags(address)[0] != 0


def test_registered_memory_keeps_its_buffer():
    require("HOST_REGISTER_SUPPORTED")
    array = np.full(MEGABYTE, 4, np.int32)
    alive = weakref.ref(array)
    registered = cu.cuMemHostRegister(array, cu.CU_MEMHOSTREGISTER_DEVICEMAP)
    on_device = cu.cuMemHostGetDevicePointer(registered, 0)
    del array, registered
    append_digit(on_device, 2)
    cu.cuCtxSynchronize()
    assert alive()[0] == 42
    del on_device
    assert alive() is None


def test_a_texture_keeps_its_memory():
    backing, out = cu.CUDA_RESOURCE_DESC(resType=C.CU_RESOURCE_TYPE_LINEAR), cu.cuMemAlloc(128)
    linear = backing.res.linear
    linear.devPtr, linear.sizeInBytes = upload(NUMBERS), NUMBERS.nbytes
    linear.format, linear.numChannels = C.CU_AD_FORMAT_FLOAT, 1
    texture, address = (
        cu.cuTexObjectCreate(backing, cu.CUDA_TEXTURE_DESC(), None),
        int(linear.devPtr),
    )
    del backing, linear
    launch("fetch_1d", out, texture, block=32)
    assert_array_equal(download(out, np.float32, 32), NUMBERS)
    assert is_allocated(address)
    del texture
    assert not is_allocated(address)


def test_a_surface_keeps_a_level_which_keeps_its_mipmap():
    shape = cu.CUDA_ARRAY3D_DESCRIPTOR(Width=8, Height=4, Flags=cu.CUDA_ARRAY3D_SURFACE_LDST)
    shape.Format, shape.NumChannels = C.CU_AD_FORMAT_FLOAT, 1
    backing, out = cu.CUDA_RESOURCE_DESC(resType=C.CU_RESOURCE_TYPE_ARRAY), cu.cuMemAlloc(128)
    backing.res.array.hArray = cu.cuMipmappedArrayGetLevel(cu.cuMipmappedArrayCreate(shape, 2), 0)
    surface = cu.cuSurfObjectCreate(backing)
    texture = cu.cuTexObjectCreate(backing, cu.CUDA_TEXTURE_DESC(), None)
    del backing
    launch("write_surface", surface, grid=4, block=8)
    launch("sample_2d", out, texture, np.float32(0), grid=4, block=8)
    assert_array_equal(download(out, np.float32, 32), NUMBERS)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
@pytest.mark.parametrize("pages_before", [0, 1])
def test_virtual_memory_closes_in_any_order(page, order, pages_before):
    reserved, physical = cu.cuMemAddressReserve(2 * page, 0, 0, 0), new_page(page)
    address = int(reserved) + pages_before * page
    mapping = cu.cuMemMap(address, page, 0, physical, 0)
    grant = cu.CUmemAccessDesc(
        location=device_location(), flags=C.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    )
    cu.cuMemSetAccess(mapping, page, [grant])
    for index in order:
        (reserved, physical, mapping)[index].close()
        if not mapping.is_closed:
            cu.cuMemsetD32(mapping, 40 + index, 1)
            assert read_int(mapping) == 40 + index
    assert status.cuMemRetainAllocationHandle(address)[0] != 0


def test_one_unmap_closes_two_adjacent_mappings(page):
    start = int(reserved := cu.cuMemAddressReserve(2 * page, 0, 0, 0))
    mappings = [cu.cuMemMap(start + at, page, 0, new_page(page), 0) for at in (0, page)]
    cu.cuMemUnmap(reserved, 2 * page)
    assert all(mapping.is_closed for mapping in mappings) and not reserved.is_closed
    assert status.cuMemRetainAllocationHandle(start + page)[0] != 0


def test_a_mapping_that_is_discarded_warns(page):
    reserved = cu.cuMemAddressReserve(page, 0, 0, 0)
    with pytest.warns(cubind.CUDAWarning, match="keep the result"):
        cu.cuMemMap(reserved, page, 0, new_page(page), 0)


def test_a_graph_keeps_what_its_nodes_were_given():
    graph, stream, memory = cu.cuGraphCreate(0), new_stream(), cu.cuMemAlloc(4 * MEGABYTE)
    address = int(memory)
    fill = cu.CUDA_MEMSET_NODE_PARAMS(dst=memory, value=4, elementSize=4, width=1, height=1)
    first = cu.cuGraphAddMemsetNode(graph, [], fill, cu.cuCtxGetCurrent())
    call = cu.CUDA_KERNEL_NODE_PARAMS(func=own_kernel("append_digit"))
    call.gridDimX = call.gridDimY = call.gridDimZ = 1
    call.blockDimX = call.blockDimY = call.blockDimZ = 1
    call.kernelParams = (memory, np.int32(2)), (None, None)
    second = cu.cuGraphAddKernelNode(graph, [first], call)
    cu.cuGraphAddEventRecordNode(graph, [second], cu.cuEventCreate(0))
    clone = cu.cuGraphClone(graph)
    del graph, memory, fill, first, call, second
    gc.collect()
    replay(clone, stream)
    assert read_int(address) == 42
    del clone
    assert eventually(lambda: cu.cuInit(0) or not is_allocated(address))


def test_a_user_object_is_released_by_its_last_owner():
    destroyed = []
    flags = C.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
    first = cu.cuUserObjectCreate("payload", destroyed.append, 2, flags)
    second = cu.cuUserObjectRetain(first, 3)
    first.close()
    assert not eventually(lambda: destroyed, seconds=0.2)
    second.close()
    assert eventually(lambda: destroyed) == ["payload"]
