"""Programs that let go of everything at once. The model's device is as slow as CUDA allows."""

import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from graphs_in_use import foreign, work
from model.captures import GLOBAL, RELAXED
from model.ledger import STATUS
from recipes import SIZE, new_context

AUTO_FREE = cu.CUgraphInstantiate_flags.CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH
OUT_OF_MEMORY, NOT_PERMITTED = STATUS["CUDA_ERROR_OUT_OF_MEMORY"], 800


@pytest.fixture(params=["private", "shared"])
def stream(model, request):
    with cu.cuStreamCreate(1) as made:
        if request.param == "shared":
            int(made)
        yield made


def use(memory, stream):
    cu.cuMemsetD8Async(memory, 0, 1, stream)


def newest_memory(model):
    """Without int(), after which the program could have used the address on any stream."""
    return next(each for each in reversed(model.ledger.resources) if each.kind == "memory")


def drop_in_use(model, stream):
    memory = cu.cuMemAllocAsync(SIZE, cu.cuStreamCreate(1))
    resource = newest_memory(model)
    use(memory, stream)
    return resource


def test_a_drop_does_not_wait_and_the_free_comes_after_the_work(model, stream):
    resource = drop_in_use(model, stream)
    assert resource.alive and model.queues.users_of(resource) and not model.queues.device_waits
    cu.cuStreamSynchronize(stream)
    assert not resource.alive


def test_later_work_on_the_stream_does_not_hold_a_free_back(model, stream):
    resource, event = drop_in_use(model, stream), cu.cuEventCreate(0)
    cu.cuEventRecord(event, stream)
    use(kept := cu.cuMemAlloc(SIZE), stream)
    cu.cuEventSynchronize(event)
    assert not resource.alive and model.queues.users_of(model[kept])


def test_two_streams_that_the_program_names_are_not_ordered(model, stream):
    memory, other = cu.cuMemAlloc(SIZE), cu.cuStreamCreate(1)
    use(memory, stream)
    use(memory, other)
    first, second = model.queues.pending
    assert not first.is_before(second.follows)


def test_an_allocation_that_fails_finishes_the_pending_frees(model, stream):
    resource = drop_in_use(model, stream)
    model.sabotage = lambda call: (
        OUT_OF_MEMORY if "cuMemAlloc" in call.function.name and resource.alive else None
    )
    assert int(cu.cuMemAlloc(SIZE)) and not resource.alive


def test_a_host_buffer_is_kept_and_cannot_be_resized(model, stream):
    memory, buffer = cu.cuMemAlloc(SIZE), bytearray(4)
    cu.cuMemcpyDtoHAsync(buffer, memory, stream)
    with pytest.raises(BufferError):
        buffer.clear()
    cu.cuStreamSynchronize(stream)
    buffer.clear()


def test_a_view_outlives_closed_host_memory(model):
    with cu.cuMemAllocHost(SIZE) as memory:
        resource, view = model[memory], np.ndarray(SIZE, np.uint8, buffer=memory)
    del memory
    assert resource.alive
    del view
    assert not resource.alive


@pytest.mark.parametrize("fails", [False, True])
def test_a_using_block_keeps_for_another_librarys_work(model, stream, fails):
    memory, other = cu.cuMemAllocAsync(SIZE, cu.cuStreamCreate(1)), np.zeros(1)
    resource, watched = model[memory], weakref.ref(other)
    with suppress(KeyError), safe.using(stream, memory, other) as number:
        status.cuMemsetD8Async(resource.value, 0, 1, number)
        if fails:
            raise KeyError
    del memory, other
    assert resource.alive and watched() is not None
    cu.cuStreamSynchronize(stream)
    assert not resource.alive and watched() is None


def test_a_using_block_refuses_a_closed_owner(model, stream):
    (memory := cu.cuMemAlloc(SIZE)).close()
    with pytest.raises(cubind.ClosedError), safe.using(stream, memory):
        pytest.fail("the block ran")


@pytest.mark.parametrize("fault", [226, 700, 721, 810, 911])
def test_what_waits_is_released_when_the_context_is_lost(model, stream, fault):
    memory, buffer = cu.cuMemAlloc(SIZE), np.zeros(1)
    watched = weakref.ref(buffer)
    cu.cuMemcpyHtoDAsync(memory, buffer, stream)
    del buffer
    model.sabotage = lambda call: fault if "Query" in call.function.name else None
    assert watched() is not None
    cu.cuInit(0)
    assert watched() is None


def test_a_drop_in_another_librarys_callback_takes_effect_later(model, standin, stream):
    memory = cu.cuMemAllocAsync(SIZE, stream)
    resource = model[memory]
    use(memory, stream)
    handlers = dict(standin.handlers)
    standin.handlers.update(dict.fromkeys(handlers, lambda _: NOT_PERMITTED))
    del memory
    standin.handlers.update(handlers)
    assert resource.alive
    cu.cuStreamSynchronize(stream)
    assert not resource.alive


def test_a_status_free_refuses_an_owner_that_another_thread_is_using(model, stream):
    memory = cu.cuMemAlloc(SIZE)
    with model.paused("cuMemsetD8Async", lambda: use(memory, stream)):
        with pytest.raises(RuntimeError, match="in use"):
            status.cuMemFree(memory)
    assert status.cuMemFree(memory) == (0,) and memory.is_closed


def test_another_librarys_capture_survives_the_drop_of_an_export(model, stream):
    memory, kept = cu.cuMemAllocAsync(SIZE, cu.cuStreamCreate(1)), cu.cuMemAlloc(SIZE)
    resource, exported = model[memory], memory.__dlpack__()
    foreign.begin_capture(stream, GLOBAL)
    use(kept, stream)
    del memory, exported
    use(kept, stream)
    foreign.destroy_graph(foreign.end_capture(stream))
    use(kept, stream)
    cu.cuStreamSynchronize(stream)
    model.finish()
    cu.cuInit(0)
    assert not resource.alive


def test_a_capture_that_ends_with_its_stream_holds_back_no_export(model):
    stream = status.cuStreamCreate(1)[1]
    status.cuStreamBeginCapture(stream, RELAXED)
    status.cuStreamDestroy(stream)
    assert "during its capture" in model.ledger.faults.pop()
    model.captures.open.clear()
    memory = cu.cuMemAllocAsync(SIZE, cu.cuStreamCreate(1))
    resource = model[memory]
    memory.__dlpack__()
    del memory
    model.finish()
    cu.cuInit(0)
    assert not resource.alive


# The model reports a free node that does not follow a user.


def test_a_free_node_follows_a_fork(model, stream):
    with safe.capture(stream) as recording:
        memory, fork = cu.cuMemAllocAsync(SIZE, stream), recording.fork()
        resource = model[memory]
        use(memory, fork)
        del memory
        recording.join(fork)
    assert resource.releases == 1


def test_a_free_node_follows_a_conditional_body(model, stream):
    inner = cu.cuStreamCreate(1)
    with safe.capture(stream):
        memory = cu.cuMemAllocAsync(SIZE, stream)
        resource, graph = model[memory], cu.cuStreamGetCaptureInfo(stream)[2]
        _, body = work.add_conditional(graph, cu.cuStreamGetCaptureInfo(stream)[3])
        with safe.capture(inner, graph=body):
            use(memory, inner)
        memory.close()
    assert resource.releases == 1


def test_a_free_node_follows_an_earlier_capture(model, stream):
    graph = cu.cuGraphCreate(0)
    with safe.capture(stream, graph=graph):
        use(memory := cu.cuMemAllocAsync(SIZE, stream), stream)
    resource = model[memory]
    with safe.capture(stream, graph=graph):
        del memory
    assert resource.releases == 1


# The model reports an event that is made, recorded or destroyed in the wrong context.


@contextmanager
def on(context):
    cu.cuCtxPushCurrent(context)
    try:
        yield
    finally:
        cu.cuCtxPopCurrent()


@pytest.fixture
def second_device(model):
    with cu.cuDevicePrimaryCtxRetain(1) as context:
        yield context
        model.finish()
        cu.cuInit(0)


@pytest.mark.parametrize("their_stream", ["own", "legacy", "per thread"])
@pytest.mark.parametrize("dropper", ["here", "there", "a thread with no context"])
def test_a_temporary_that_another_device_reads(model, stream, second_device, their_stream, dropper):
    holder = model.droppable(lambda: cu.cuMemAllocAsync(SIZE, stream))
    resource = newest_memory(model)
    with on(second_device):
        theirs = {"own": cu.cuStreamCreate(1), "legacy": 1, "per thread": 2}[their_stream]
        use(holder[0], theirs)
        if dropper == "there":
            holder.clear()
    with ThreadPoolExecutor(1) as thread:
        holder.clear() if dropper == "here" else thread.submit(holder.clear).result()
    assert resource.alive
    model.finish()
    cu.cuStreamSynchronize(stream)
    assert not resource.alive


def test_a_copy_follows_the_work_of_another_device(model, second_device):
    memory = cu.cuMemAlloc(SIZE)
    with on(second_device):
        use(memory, 0)
    cu.cuMemcpyDtoH(bytearray(1), memory)
    assert not model.queues.pending


def test_the_free_of_an_export_follows_a_consumer_on_another_device(model, stream, second_device):
    with on(second_device):
        theirs = cu.cuStreamCreate(1)
    memory = cu.cuMemAllocAsync(SIZE, stream)
    resource, exported = model[memory], memory.__dlpack__(stream=int(theirs))
    status.cuMemsetD8Async(resource.value, 0, 1, int(theirs))
    del memory, exported
    assert resource.alive
    model.finish()
    cu.cuInit(0)
    assert not resource.alive


@pytest.mark.parametrize("end", ["close", "status destroy", "release", "reset"])
def test_memory_outlives_the_context_of_a_stream_that_used_it(model, end):
    memory = cu.cuMemAlloc(SIZE)
    context = cu.cuDevicePrimaryCtxRetain(1) if end in ("release", "reset") else new_context()
    with on(context):
        _, theirs = status.cuStreamCreate(1)
        use(memory, theirs)
        status.cuStreamDestroy(theirs)
    model.queues.run_all()
    if end == "status destroy":
        status.cuCtxDestroy(context.detach())
    elif end == "reset":
        cu.cuDevicePrimaryCtxReset(1)
    context.close()
    cu.cuMemcpyDtoH(bytearray(1), memory)
    assert model.ledger.faults == []


def graph_with_open_memory(stream):
    with safe.capture(stream) as recording:
        memory = cu.cuMemAllocAsync(SIZE, stream)
        use(memory, stream)
    return recording.graph, memory


@pytest.mark.parametrize("launches", [0, 2])
@pytest.mark.parametrize("dropped", ["before the launches", "after them", "last"])
def test_memory_that_a_capture_leaves_open_goes_with_its_graph(model, stream, launches, dropped):
    graph, memory = graph_with_open_memory(stream)
    resource = newest_memory(model)
    memory = None if dropped == "before the launches" else memory
    executable = cu.cuGraphInstantiate(graph, 0)
    assert model[executable].made_with["flags"] == AUTO_FREE
    for _ in range(launches):
        cu.cuGraphLaunch(executable, stream)
    memory = memory if dropped == "last" else None
    assert not resource.releases
    del graph, executable, memory
    model.finish()
    cu.cuInit(0)
    assert resource.releases == bool(launches)


def test_the_flags_of_a_graph_that_frees_its_memory_stay(model, stream):
    with safe.capture(stream) as recording:
        use(cu.cuMemAllocAsync(SIZE, stream), stream)
    assert model[cu.cuGraphInstantiate(recording.graph, 0)].made_with["flags"] == 0


def test_the_programs_struct_of_flags_is_left_as_it_was(model, stream):
    graph, _memory = graph_with_open_memory(stream)
    params = cu.CUDA_GRAPH_INSTANTIATE_PARAMS()
    executable = cu.cuGraphInstantiateWithParams(graph, params)
    assert model[executable].made_with["instantiateParams"]["flags"] == AUTO_FREE
    assert params.flags == 0


def test_a_copy_of_a_graphs_memory_follows_the_launch(model, stream):
    graph, memory = graph_with_open_memory(stream)
    cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), stream)
    assert model.queues.pending
    cu.cuMemcpyDtoH(bytearray(1), memory)
    assert not model.queues.pending


def test_a_copy_follows_the_launch_of_a_graph_that_has_no_owner(model, stream):
    memory = cu.cuMemAlloc(SIZE)
    status.cuStreamBeginCapture(stream, RELAXED)
    use(memory, stream)
    _, graph = status.cuStreamEndCapture(stream)
    _, executable = status.cuGraphInstantiate(graph, 0)
    status.cuGraphLaunch(executable, stream)
    assert model.queues.users_of(model[memory])
    cu.cuMemcpyDtoH(bytearray(1), memory)
    assert not model.queues.pending
    status.cuGraphExecDestroy(executable)
    status.cuGraphDestroy(graph)


@pytest.mark.parametrize("change", ["set", "destroy"])
def test_a_captured_using_block_keeps_for_all_its_nodes(model, stream, change):
    memory, other = cu.cuMemAlloc(SIZE), cu.cuMemAlloc(SIZE)
    resource = model[memory]
    with safe.capture(stream) as recording, safe.using(stream, memory) as number:
        for _ in range(2):
            status.cuMemsetD8Async(resource.value, 0, 1, number)
    last = cu.cuGraphGetNodes(recording.graph)[-1]
    work.fill(other).set(last) if change == "set" else cu.cuGraphDestroyNode(last)
    del memory
    model.finish()
    cu.cuInit(0)
    assert resource.alive


@pytest.mark.parametrize("wrap", [lambda x: [(x,)], lambda x: cu.CUDA_MEMSET_NODE_PARAMS(dst=x)])
def test_a_using_block_looks_inside_lists_and_structs(model, stream, wrap):
    memory = cu.cuMemAllocAsync(SIZE, cu.cuStreamCreate(1))
    resource = newest_memory(model)
    with safe.using(stream, wrap(memory)) as number:
        status.cuMemsetD8Async(resource.value, 0, 1, number)
    cu.cuMemcpyDtoH(bytearray(1), memory)
    assert not model.queues.pending


def test_a_using_block_locks_a_buffer(model, stream):
    with safe.using(stream, buffer := bytearray(4)) as number:
        status.cuMemsetD8Async(int(kept := cu.cuMemAlloc(SIZE)), 0, 1, number)
    with pytest.raises(BufferError):
        buffer.clear()
    kept.close()


def test_an_allocation_that_fails_waits_for_nothing_that_cannot_help(model, stream):
    memory = cu.cuMemAlloc(SIZE)
    cu.cuMemcpyHtoDAsync(memory, bytearray(4), stream)
    model.sabotage = lambda call: OUT_OF_MEMORY if "cuMemAlloc" in call.function.name else None
    with pytest.raises(cubind.CUDAError):
        cu.cuMemAlloc(SIZE)
    assert model.queues.pending


def test_an_export_from_a_thread_that_has_ended_is_freed(model, stream):
    def export():
        model.enter_context()
        return [cu.cuMemAllocAsync(SIZE, stream).__dlpack__()]

    with ThreadPoolExecutor(1) as thread:
        holder = thread.submit(export).result()
    resource = newest_memory(model)
    holder.clear()
    for _ in range(2):
        model.finish()
        cu.cuInit(0)
    assert not resource.alive


def test_no_thread_asks_about_the_work_of_a_context_that_is_being_destroyed(model, standin):
    memory, context = cu.cuMemAlloc(SIZE), new_context()
    with on(context):
        cu.cuMemcpyHtoDAsync(int(memory), bytearray(4), 0)
    with model.paused("cuCtxDestroy", context.close):
        standin.calls.clear()
        cu.cuInit(0)
        assert [call.function.name for call in standin.calls] == ["cuInit"]


def test_a_kept_array_is_let_go_in_relaxed_capture_mode(model, stream):
    modes, array = [], np.zeros(1)
    weakref.finalize(array, lambda: modes.append(model.captures.mode.value))
    with safe.using(stream, array):
        use(memory := cu.cuMemAlloc(SIZE), stream)
    del array
    with safe.capture(cu.cuStreamCreate(1), GLOBAL):
        model.queues.run_all()
        cu.cuInit(0)
    assert modes == [RELAXED] and not memory.is_closed
