"""A node is given other buffers, or the same again, while the program still has them all."""

import gc
import itertools
import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from graphs_in_use import foreign, work
from graphs_in_use.work import graph_of
from model.driver import UNKNOWN
from node_kinds import Payload
from recipes import SIZE, make, new_context, new_kernel


class Server:
    """An executable of one node. Its graph has none of the buffers."""

    launch = staticmethod(foreign.launch)

    def __init__(self, stream=0):
        self.stream = stream
        graph, self.node = graph_of(work.fill(64))
        self.executable = cu.cuGraphInstantiate(graph, 0)

    def serve(self, *buffers):
        for buffer in buffers:
            work.fill(buffer).set_in(self.executable, self.node)
            self.launch(self.executable, self.stream)


@pytest.fixture(autouse=True, params=[cu.cuGraphLaunch, foreign.launch], ids=["ours", "foreign"])
def launcher(request, monkeypatch):
    monkeypatch.setattr(Server, "launch", staticmethod(request.param))


def memory():
    """Stream-ordered, so that a close does not wait."""
    return cu.cuMemAllocAsync(SIZE, cu.cuStreamCreate(1))


def finish(model):
    model.finish()
    cu.cuInit(0)


def on_another_thread(action):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(action).result()


def test_swapping_buffers_never_waits(model):
    server, buffers = Server(), [memory() for _ in range(3)]
    server.serve(*buffers * 2)
    server.serve(*buffers * 10)
    assert not model.executables.replayed and not model.queues.device_waits


@pytest.mark.parametrize("in_executable", [False, True])
def test_changing_only_a_number_calls_nothing_more(model, in_executable):
    function, buffer = new_kernel(8, 4), memory()
    graph, node = graph_of(work.kernel(function, buffer, np.int32(1)))
    executable, resource = cu.cuGraphInstantiate(graph, 0), model[buffer]
    again = work.kernel(function, buffer, np.int32(2))
    model.called()
    again.set_in(executable, node) if in_executable else again.set(node)
    assert len(model.called()) == 1
    del function, buffer, again
    (graph if in_executable else executable).close()
    finish(model)
    assert resource.alive


@pytest.mark.parametrize("in_executable", [False, True])
def test_the_same_address_from_another_owner_is_another_use(model, in_executable):
    first, second = Payload(), Payload()
    old, new = (safe.borrow(cu.CUdeviceptr(64), owner=each) for each in (first, second))
    graph, node = graph_of(work.fill(128))
    executable = cu.cuGraphInstantiate(graph, 0)
    for given in (old, new):
        work.fill(given).set_in(executable, node) if in_executable else work.fill(given).set(node)
    is_alive = weakref.ref(second)
    del first, second, old, new, given
    assert is_alive()


@pytest.mark.parametrize("run", [lambda action: action(), on_another_thread])
def test_a_replaced_buffer_that_is_closed_later_waits_for_its_launch(model, run):
    server, old = Server(), memory()
    resource = model[old]
    server.serve(old, memory())
    model.called()
    run(old.close)
    assert resource.alive
    assert not [name for name in model.called() if "Graph" in name]  # it may be in use elsewhere
    finish(model)
    assert not resource.alive


def test_it_is_freed_by_its_close_if_the_launch_has_run(model):
    server, old = Server(), memory()
    resource = model[old]
    server.serve(old, memory())
    finish(model)
    old.close()
    assert not resource.alive


def test_a_buffer_that_comes_back_waits_for_its_latest_launch(model):
    server, first, second = Server(), memory(), memory()
    resource = model[first]
    server.serve(first, second)
    finish(model)
    server.serve(first, second)
    del first
    assert resource.alive
    finish(model)
    assert not resource.alive


def test_a_buffer_that_came_back_stays_while_the_node_has_it(model):
    server, first, second = Server(), memory(), memory()
    kept, replaced = model[first], model[second]
    server.serve(first, second, first)
    del first, second
    finish(model)
    assert kept.alive and not replaced.alive


@pytest.mark.parametrize("ends_first", [0, 1])
def test_a_buffer_waits_for_each_executable_that_had_it(model, ends_first):
    servers, shared = [Server(cu.cuStreamCreate(1)) for _ in range(2)], memory()
    resource = model[shared]
    for server in servers:
        server.serve(shared, 64)
    cu.cuStreamSynchronize(servers[ends_first].stream)
    del shared
    cu.cuInit(0)
    assert resource.alive
    finish(model)
    assert not resource.alive


def test_a_replaced_buffer_goes_with_the_last_child_that_kept_it(model):
    server, reserved = Server(), cu.cuMemAddressReserve(SIZE, 0, 0, 0)
    resource, mapping = model[reserved], cu.cuMemMap(reserved, SIZE, 0, make("cuMemCreate"), 0)
    server.serve(reserved, 64)
    del reserved
    finish(model)
    del mapping
    assert not resource.alive


def test_a_replaced_buffer_may_be_dropped_in_a_callback(model):
    server, buffers = Server(), model.droppable(memory)
    resource = model[buffers[0]]
    server.serve(*buffers, 64)
    cu.cuLaunchHostFunc(0, list.clear, buffers)
    model.finish()
    assert resource.alive and not buffers
    cu.cuInit(0)
    assert not resource.alive


def test_a_replaced_buffer_may_be_dropped_in_a_global_capture(model):
    server, old = Server(), memory()
    resource = model[old]
    server.serve(old, 64)
    with cu.cuStreamCreate(1) as stream, safe.capture(stream, 0) as recording:
        del old
    finish(model)
    assert recording.graph and not resource.alive


def test_a_cycle_through_a_replaced_buffer_is_collected(model):
    server, array = Server(), Payload()
    array.owner = safe.borrow(cu.CUdeviceptr(128), owner=array)
    server.serve(array.owner, 64)
    finish(model)
    is_alive = weakref.ref(array)
    del array
    gc.collect()
    assert not is_alive()


@pytest.mark.parametrize(
    "end",
    [
        safe.Owner.close,
        status.cuGraphExecDestroy,
        lambda executable: foreign.destroy_executable(executable.detach()),
    ],
)
def test_the_end_of_the_executable_leaves_only_the_programs_buffers(model, end):
    server, old = Server(), memory()
    resource = model[old]
    server.serve(old, 64)
    end(server.executable)
    finish(model)
    assert resource.alive
    del old
    assert not resource.alive


@pytest.mark.parametrize("is_adopted", [False, True])
def test_a_replaced_buffer_keeps_nothing_in_another_context(model, is_adopted):
    old, server = memory(), Server()
    if is_adopted:
        handle, own_context = server.executable.detach(), cu.cuCtxPopCurrent()
        server.executable = safe.own(handle)
        cu.cuCtxPushCurrent(own_context)
    with new_context() as context:
        resource = model[context]
        cu.cuCtxPushCurrent(context)
        for each in (server, Server()):
            each.serve(old, 64)
        cu.cuCtxPopCurrent()
        del each
        finish(model)
    assert not resource.alive


def test_a_replaced_mapping_does_not_wait_for_later_launches(model):
    server, reserved = Server(), cu.cuMemAddressReserve(SIZE, 0, 0, 0)
    mapping, buffers = cu.cuMemMap(reserved, SIZE, 0, make("cuMemCreate"), 0), [memory(), memory()]
    server.serve(mapping, buffers[0])
    cu.cuCtxSynchronize()
    server.serve(*buffers * 2)
    cu.cuMemUnmap(mapping, SIZE)
    assert not model.mappings.overlapping("mapping", int(reserved), SIZE)


def test_an_executable_may_be_given_away_in_a_callback(model):
    server, old, given = Server(), memory(), []
    server.serve(old, 64)
    cu.cuLaunchHostFunc(0, lambda _: given.append(server.executable.detach()))
    model.called()
    model.finish()
    assert model.called() == []
    foreign.destroy_executable(*given)


def test_a_child_that_has_no_owner_and_no_clone_can_be_replaced(model):
    inner = graph_of(work.fill(64))[0]
    graph, node = graph_of(work.child(inner))
    executable, unowned = cu.cuGraphInstantiate(graph, 0), foreign.clone(inner)
    model.fail("cuGraphClone")
    for child in (unowned, inner):
        cu.cuGraphExecChildGraphNodeSetParams(executable, node, child)
    assert model[unowned].alive
    foreign.destroy_graph(unowned)


def test_what_waits_for_launches_is_released_after_a_fault(model, standin):
    server, buffers = Server(), [memory() for _ in range(50)]
    resources = [model[each] for each in buffers]
    server.serve(*buffers, 64)
    buffers.clear()
    model.queues.pending.clear()
    fault = cu.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS
    model.sabotage = lambda call: fault if call.function.name == "cuEventQuery" else None
    cu.cuInit(0)
    assert not [each for each in resources if each.alive]


def test_a_failure_of_any_one_of_cubinds_own_calls_frees_nothing_too_soon(model):
    for nth in itertools.count():
        server, old = Server(cu.cuStreamCreate(1)), memory()
        resource, calls = model[old], itertools.count()

        def sabotage(call, nth=nth, calls=calls):
            is_own = re.match(
                r"cu(Event(Create|Record|Query)|CtxRecord|Stream(Query|GetId))", call.symbol
            )
            return UNKNOWN if is_own and next(calls) == nth else None

        model.sabotage = sabotage
        server.serve(old, 64)
        del old
        finish(model)
        finish(model)
        assert not resource.alive and not model.ledger.faults
        model.sabotage = lambda _: None
        if next(calls) <= nth:
            break
    assert nth > 1


def test_two_threads_replace_one_buffer_at_once(model):
    servers, shared = [Server(cu.cuStreamCreate(1)) for _ in range(2)], memory()
    resource = model[shared]
    for server in servers:
        server.serve(shared)
    with model.paused("cuGraphExecMemsetNodeSetParams", lambda: servers[0].serve(64)):
        servers[1].serve(64)
    model.queues.run_until(model.queues.of(servers[0].stream).follows)
    shared.close()
    assert resource.alive
    finish(model)
    assert not resource.alive
