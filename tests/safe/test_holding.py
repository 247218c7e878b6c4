"""What keeps what alive, beyond parents: running calls, structs, graphs, views and wrappers."""

import copy
import gc
import weakref

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from recipes import (
    SIZE,
    backed_by_array,
    backed_by_memory,
    ignore,
    launch,
    make,
    new_kernel,
    remember,
)


class Foreign:
    """Stands for another library's object."""


def copy_to(memory):
    return cu.CUDA_MEMCPY2D(dstDevice=memory, dstMemoryType=cu.CUmemorytype.CU_MEMORYTYPE_DEVICE)


USES = {
    "argument": ("cuMemsetD8", lambda memory: cu.cuMemsetD8(memory, 0, 1)),
    "status module": ("cuMemsetD8", lambda memory: status.cuMemsetD8(memory, 0, 1)),
    "member": ("cuMemcpy2D", lambda memory: cu.cuMemcpy2D(copy_to(memory))),
    "kernel argument": ("cuLaunchKernel", lambda memory: launch(new_kernel(8), memory)),
}


@pytest.mark.parametrize("use", USES)
def test_a_running_call_delays_destruction(model, use):
    function, call = USES[use]
    memory = cu.cuMemAlloc(SIZE)
    resource = model[memory]
    with model.paused(function, lambda: call(memory)):
        memory.close()
        assert memory.is_closed and resource.alive
    assert (resource.alive, resource.releases) == (False, 1)


def test_a_running_call_keeps_the_items_of_a_list_that_is_emptied(model):
    semaphores = [make("cuImportExternalSemaphore")]
    resource, signal = model[semaphores[0]], cu.cuSignalExternalSemaphoresAsync
    parameters = [cu.CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS()]
    with model.paused(signal.__name__, lambda: signal(semaphores, parameters, 0)):
        semaphores.clear()
        assert resource.alive
    cu.cuCtxSynchronize()
    assert not resource.alive


def test_other_threads_run_while_a_drop_is_in_the_driver(model):
    holder = model.droppable(lambda: cu.cuMemAlloc(SIZE))
    with model.paused("cuMemFree", holder.clear):
        with cu.cuMemAlloc(SIZE) as other:
            resource = model[other]
        assert not resource.alive


def test_a_member_keeps_its_owner_and_gives_it_back(model):
    memory = cu.cuMemAlloc(SIZE)
    resource, parameters = model[memory], status.CUDA_MEMCPY2D(dstDevice=memory)
    assert parameters.dstDevice is memory
    del memory
    assert resource.alive
    parameters.dstDevice = 0
    assert not resource.alive


def test_a_member_lets_go_when_another_union_arm_is_written(model):
    description = backed_by_memory(cu.cuMemAlloc(SIZE))
    resource = model[description.res.linear.devPtr]
    description.res.linear.sizeInBytes = 8
    assert resource.alive
    description.res.array.hArray = 5
    assert not resource.alive and description.res.linear.devPtr == cu.CUdeviceptr(5)


def test_copies_and_views_of_a_struct_keep_its_owners(model):
    original = backed_by_array(make("cuArrayCreate"))
    resource, assigned = model[original.res.array.hArray], cu.CUDA_RESOURCE_DESC()
    assigned.res = original.res
    holders = [copy.copy(original), original.res.array, assigned]
    del original, assigned
    while holders:
        assert resource.alive
        holders.pop(0)
    assert not resource.alive


def test_nodes_that_depend_on_each_other_do_not_keep_their_graph_for_ever(model):
    graph = cu.cuGraphCreate(0)
    first = cu.cuGraphAddEmptyNode(graph, [])
    cu.cuGraphAddEmptyNode(graph, [first])
    del graph, first
    assert model.ledger.left() == []


def test_a_destroyed_node_is_closed_and_its_graph_is_not(model):
    graph = cu.cuGraphCreate(0)
    node = cu.cuGraphAddEmptyNode(graph, [])
    cu.cuGraphDestroyNode(node)
    assert model.called().count("cuGraphDestroyNode") == 1
    assert node.is_closed and not graph.is_closed


def test_a_long_chain_of_parents_is_dropped_without_overflowing_the_stack(standin):
    with standin.native() as count:
        link = cu.cuMemAlloc(SIZE)
        for _ in range(100_000):
            link = safe.borrow(link, owner=Foreign)
        before = count()
        del link
        assert count() > before


def test_memory_is_freed_on_the_stream_that_is_named(model, standin):
    first, second = cu.cuStreamCreate(1), cu.cuStreamCreate(1)
    dropped, freed = cu.cuMemAllocAsync(SIZE, first), cu.cuMemAllocAsync(SIZE, first)
    child, streams = cu.cuMemGetAddressRange(freed), [int(first), int(second)]
    cu.cuMemFreeAsync(freed, second)
    del dropped, first, second, child
    assert [call.inputs["hStream"] for call in standin.calls_of("cuMemFreeAsync")] == streams


def test_pinned_memory_is_a_buffer_whose_views_delay_the_free(model):
    with cu.cuMemAllocHost(16) as pinned:
        resource, view = model[pinned], np.frombuffer(pinned, np.int32)
        assert isinstance(pinned, safe.HostMemory)
        assert (view.ctypes.data, view.size, view.flags.writeable) == (int(pinned), 4, True)
    with pytest.raises(cubind.ClosedError):
        memoryview(pinned)
    assert resource.alive
    del view
    assert not resource.alive


def test_pinned_memory_in_a_member_is_checked_and_refused_once_closed(model):
    pinned = cu.cuMemAllocHost(16)
    plane = cu.CUDA_MEMCPY2D(srcMemoryType=1, srcHost=pinned, WidthInBytes=17, Height=1)
    with pytest.raises(cubind.LengthError):
        cu.cuMemcpy2D(plane)
    plane.WidthInBytes = 16
    pinned.close()
    with pytest.raises(cubind.ClosedError):
        cu.cuMemcpy2D(plane)


def test_registered_bytes_stay_read_only(model):
    with cu.cuMemHostRegister(remember(bytes(64)), 8) as registered:
        assert memoryview(registered).readonly and memoryview(safe.borrow(registered)).readonly


def test_registered_memory_keeps_its_buffer_locked(model, standin):
    buffer = remember(bytearray(64))
    with cu.cuMemHostRegister(buffer, 0), pytest.raises(BufferError):
        buffer.clear()
    assert standin.calls_of("cuMemHostRegister")[0].inputs["bytesize"] == 64
    buffer.append(0)


@pytest.mark.parametrize("writable", [True, False])
def test_an_array_without_a_buffer_format_can_be_registered(model, writable):
    times = remember(np.zeros(8, "datetime64[s]"))[:]
    times.flags.writeable = writable
    with cu.cuMemHostRegister(times, 8) as registered:
        assert int(registered) == times.ctypes.data
        assert memoryview(registered).readonly != writable


def test_a_buffer_is_released_only_after_it_is_unregistered(model):
    array, seen = remember(np.zeros(8))[:], []
    registered = cu.cuMemHostRegister(array, 0)
    resource = model[registered]
    weakref.finalize(array, lambda: seen.append(resource.alive))
    del array, registered
    assert seen == [False]


def test_a_buffer_that_refers_to_its_registration_is_collected(model):
    class Pinned(bytearray):
        pass

    buffer = Pinned(64)
    buffer.registration = cu.cuMemHostRegister(buffer, 0)
    resource = model[buffer.registration]
    del buffer
    gc.collect()
    assert not resource.alive


def test_each_retain_is_an_owner_of_its_own(model):
    first, second = cu.cuDevicePrimaryCtxRetain(1), cu.cuDevicePrimaryCtxRetain(1)
    resource = model[first]
    first.close()
    assert first == second and not second.is_closed and resource.references == 1
    second.close()

    created = cu.cuUserObjectCreate(None, ignore, 2, 1)
    resource, retained = model[created], cu.cuUserObjectRetain(created, 3)
    assert resource.references == 5
    del retained
    assert resource.references == 2


def test_a_context_waits_for_children_made_under_another_retain(model):
    first, second = cu.cuDevicePrimaryCtxRetain(1), cu.cuDevicePrimaryCtxRetain(1)
    resource = model[first]
    cu.cuCtxPushCurrent(first)
    stream = cu.cuStreamCreate(1)
    second.close()
    event = cu.cuEventCreate(0)
    first.close()
    memory = cu.cuMemAlloc(SIZE)
    cu.cuCtxPopCurrent()
    del stream, event
    assert resource.alive
    del memory
    assert not resource.alive


@pytest.mark.parametrize(
    "name", ["cuStreamCreate", "cuEventCreate", "cuMemAlloc", "cuGraphCreate", "cuModuleLoadData"]
)
def test_own_adopts_a_foreign_handle(model, name):
    plain = make(name).detach()
    owner = safe.own(plain)
    assert isinstance(owner, type(plain)) and owner == plain and hash(owner) == hash(plain)
    del owner
    assert model[plain].releases == 1


def test_nvidias_bindings_take_an_owner_and_give_handles_to_adopt(model):
    nvidia = pytest.importorskip("cuda.bindings.driver")
    with cu.cuStreamCreate(1) as stream:
        theirs = nvidia.CUstream(int(stream))
        assert int(nvidia.CUstream(_ptr=stream.getPtr())) == int(stream)
        assert safe.borrow(theirs) == stream
        stream.detach()
    safe.own(theirs)
    assert model[theirs].releases == 1


def test_own_refuses_what_it_cannot_destroy(model):
    for unowned in (5, None, cu.CUfunction(5), cu.CUdevice(0)):
        with pytest.raises(TypeError):
            safe.own(unowned)


def test_own_makes_no_second_owner(model):
    stream = cu.cuStreamCreate(1)
    resource = model[stream]
    for again in (stream, cu.CUstream(int(stream))):
        try:
            safe.own(again)
        except (TypeError, ValueError):
            pass
        assert resource.alive


def test_borrow_keeps_the_owner_for_as_long_as_children_need_it(model):
    plain, foreign = status.cuStreamCreate(1)[1], Foreign()
    weakref.finalize(foreign, status.cuStreamDestroy, plain)
    resource, borrowed = model[plain], safe.borrow(plain, owner=foreign)
    memory = cu.cuMemAllocAsync(SIZE, borrowed)
    borrowed.close()
    del foreign
    assert resource.alive
    del memory
    assert (resource.alive, resource.releases) == (False, 1)


def test_borrow_keeps_both_the_handles_resource_and_its_owners(model):
    with cu.cuStreamCreate(1) as stream, cu.cuMemAlloc(SIZE) as memory:
        resources, borrowed = (model[stream], model[memory]), safe.borrow(stream, owner=memory)
    assert all(resource.alive for resource in resources)
    borrowed.close()
    assert model.ledger.left() == []


@pytest.mark.parametrize("form", ["number", "another library's", "borrowed from another library"])
def test_memory_keeps_a_stream_that_it_was_given_as(model, form):
    stream, foreign = cu.cuStreamCreate(1), Foreign()
    resource = model[stream]
    if form == "number":
        given = int(stream)
    else:
        weakref.finalize(foreign, status.cuStreamDestroy, stream.detach())
        foreign.__cuda_stream__ = lambda: (0, resource.value)
        given = safe.borrow(foreign) if "borrowed" in form else foreign
    memory = cu.cuMemAllocAsync(SIZE, given)
    del stream, foreign, given
    assert resource.alive
    del memory
    assert not resource.alive


def test_the_destroy_function_given_a_borrowed_handle_closes_both(model):
    stream = cu.cuStreamCreate(1)
    resource, borrowed = model[stream], safe.borrow(stream)
    cu.cuStreamDestroy(borrowed)
    assert stream.is_closed and borrowed.is_closed and resource.releases == 1


def test_a_finalizer_in_a_cycle_can_still_use_its_owners(model):
    stream = cu.cuStreamCreate(1)

    class Worker:
        def __del__(self):
            cu.cuStreamSynchronize(self.stream)

    worker = Worker()
    worker.stream, worker.itself = stream, worker
    del stream, worker
    gc.collect()
    assert "cuStreamSynchronize" in model.called()


@pytest.mark.parametrize("moved", [1, 3])
def test_references_that_are_moved_into_a_graph_are_not_released(model, moved):
    with cu.cuUserObjectCreate(None, ignore, 3, 1) as created:
        resource, graph = model[created], cu.cuGraphCreate(0)
        cu.cuGraphRetainUserObject(graph, created, moved, 1)
        assert created.is_closed == (moved == 3)
    assert resource.references == moved


def test_a_library_keeps_its_image_only_if_it_is_preserved(model):
    image, preserved = bytearray(b"image\0"), cu.CUlibraryOption.CU_LIBRARY_BINARY_IS_PRESERVED
    with cu.cuLibraryLoadData(image):
        image.append(0)
    with cu.cuLibraryLoadData(image, None, None, [preserved], [1]), pytest.raises(BufferError):
        image.append(0)
    image.append(0)


def test_a_graph_keeps_what_a_nodes_attribute_was_given(model):
    node, value = make("cuGraphAddEmptyNode"), cu.CUlaunchAttributeValue()
    with cu.cuEventCreate(0) as event:
        resource, value.programmaticEvent.event = model[event], event
        attribute = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT
        cu.cuGraphKernelNodeSetAttribute(node, attribute, value)
    assert resource.alive
    del node
    assert not resource.alive


def test_an_object_that_holds_its_own_borrowed_handle_is_collected(model):
    foreign = Foreign()
    foreign.stream = safe.borrow(cu.CUstream(5), owner=foreign)
    alive = weakref.ref(foreign)
    del foreign
    gc.collect()
    assert alive() is None


def test_a_borrowed_stream_0_and_an_empty_allocation_are_open(model, standin):
    with safe.borrow(cu.CUstream(0)) as default, cu.cuMemAllocAsync(0, default) as nothing:
        assert not default.is_closed and not nothing.is_closed and default and nothing
        cu.cuMemsetD8Async(nothing, 0, 0, default)
    (call,) = standin.calls_of("cuMemsetD8Async")
    assert (call.inputs["dstDevice"], call.inputs["hStream"]) == (0, 0)
