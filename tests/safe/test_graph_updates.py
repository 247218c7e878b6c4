"""What an update or a removal replaces is let go, once no node and no queued launch needs it."""

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime
from graphs_in_use import foreign, work
from graphs_in_use.work import graph_of
from node_kinds import KINDS, Watched, memory, watched
from recipes import SIZE, new_kernel

every_kind = pytest.mark.parametrize("kind", KINDS)
both_spellings = pytest.mark.parametrize("generic", [False, True], ids=["typed", "generic"])


def at_the_top(made):
    return graph_of(made)


def in_a_body(made):
    graph = cu.cuGraphCreate(0)
    return graph, made.add(work.add_conditional(graph)[1])


def in_a_child(made):
    graph, node = graph_of(work.child(graph_of(made)[0]))
    return graph, cu.cuGraphGetNodes(cu.cuGraphChildGraphNodeGetGraph(node))[0]


def in_a_clone(made):
    graph, node = graph_of(made)
    clone = cu.cuGraphClone(graph)
    return clone, cu.cuGraphNodeFindInClone(node, clone)


def in_a_capture(made):
    with cu.cuStreamCreate(1) as stream, safe.capture(stream) as recording:
        made.enqueue(stream)
    return recording.graph, int(cu.cuGraphGetNodes(recording.graph)[0])


every_place = pytest.mark.parametrize(
    "place", [at_the_top, in_a_body, in_a_child, in_a_clone, in_a_capture]
)


@every_kind
@both_spellings
def test_changing_a_node(model, kind, generic):
    old, new = watched(model, kind), watched(model, kind)
    graph, node = graph_of(old.work)
    new.work.set(node, generic)
    assert old.is_gone() and new.is_kept()
    cu.cuGraphDestroyNode(node)
    assert new.is_gone() and not graph.is_closed


@every_kind
@both_spellings
def test_changing_a_node_of_an_executable(model, kind, generic):
    first, second, third = (watched(model, kind) for _ in range(3))
    graph, node = graph_of(first.work)
    executable = cu.cuGraphInstantiate(graph, 0)
    second.work.set_in(executable, node, generic)
    foreign.launch(executable, 0)
    third.work.set_in(executable, node, generic)
    assert first.is_kept() and second.is_kept()
    del graph, node
    assert first.is_gone() and second.is_gone() and third.is_kept()


@every_place
@pytest.mark.parametrize("removes", [False, True], ids=["changed", "removed"])
def test_a_graph_and_its_executable_let_go_separately(model, place, removes):
    old, new = watched(model, "kernel"), watched(model, "kernel")
    graph, node = place(old.work)
    executable = cu.cuGraphInstantiate(graph, 0)
    new.work.set_in(executable, node)
    model.finish()
    assert old.is_kept()
    cu.cuGraphDestroyNode(node) if removes else work.kernel(new_kernel()).set(node)
    assert old.is_gone() and new.is_kept()


@every_place
def test_updating_a_whole_executable(model, place):
    first, second, third = (watched(model, "kernel") for _ in range(3))
    executable = cu.cuGraphInstantiate(place(first.work)[0], 0)
    for old, new in ((first, second), (second, third)):
        cu.cuGraphLaunch(executable, 0)
        cu.cuGraphExecUpdate(executable, place(new.work)[0])
        assert old.is_kept() and old.is_gone() and new.is_kept()


def test_a_refused_update_changes_nothing(model):
    old, refused = watched(model, "fill"), [watched(model, "kernel") for _ in range(3)]
    graph, node = graph_of(old.work)
    executable = cu.cuGraphInstantiate(graph, 0)
    for attempt in (
        lambda made: cu.cuGraphExecUpdate(executable, graph_of(made)[0]),
        lambda made: made.set_in(executable, node),
        lambda made: made.set(node),
    ):
        with pytest.raises(cubind.CUDAError):
            attempt((used := refused.pop()).work)
        assert used.is_gone() and old.is_kept()


def test_a_whole_update_pairs_nodes_by_their_places_and_not_their_handles(model):
    moved = watched(model, "fill")
    graph, first = graph_of(work.fill(64))
    second = moved.work.add(graph, [first])
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphDestroyNode(first)
    work.fill(64).add(graph, [second])
    cu.cuGraphExecUpdate(executable, graph)
    work.fill(64).set_in(executable, second)
    del graph, first, second
    model.finish()
    assert moved.is_kept()


@both_spellings
@pytest.mark.parametrize("form", [lambda child: child, int], ids=["owner", "number"])
def test_replacing_the_child_of_an_executable(model, generic, form):
    first, second, third = (watched(model, "kernel") for _ in range(3))
    graph, node = graph_of(work.child(graph_of(first.work)[0]))
    executable = cu.cuGraphInstantiate(graph, 0)
    work.child(graph_of(work.kernel(new_kernel()))[0]).set(node)
    for old, new in ((first, second), (second, third)):
        cu.cuGraphLaunch(executable, 0)
        with graph_of(new.work)[0] as child:
            work.child(form(child)).set_in(executable, node, generic)
        assert old.is_kept() and old.is_gone() and new.is_kept()


@pytest.mark.parametrize("layer", [cu, status], ids=["safe", "status"])
def test_replacing_the_child_of_a_graph(model, layer):
    old, new = watched(model, "kernel"), watched(model, "kernel")
    graph, node = graph_of(work.child(graph_of(old.work)[0]))
    layer.cuGraphNodeSetParams(node, work.child(graph_of(new.work)[0]).params())
    with cu.cuGraphInstantiate(graph, 0):
        assert old.is_gone() and new.is_kept()


@pytest.mark.parametrize("ends", ["close", "status destroy", "status update"])
def test_a_launch_keeps_what_an_update_gave_to_an_adopted_executable(model, ends):
    graph, node = graph_of(work.fill(64))
    executable, used = safe.own(cu.CUgraphExec(foreign.instantiate(graph))), watched(model, "fill")
    used.work.set_in(executable, node)
    cu.cuGraphLaunch(executable, 0)
    if ends == "status update":
        status.cuGraphExecUpdate(executable, graph)
    else:
        executable.close() if ends == "close" else status.cuGraphExecDestroy(executable)
    assert used.is_kept() and used.is_gone()


def test_another_librarys_executable_lets_go_of_a_whole_update_at_its_end(model):
    executable, used = foreign.instantiate(graph_of(work.fill(64))[0]), watched(model, "fill")
    cu.cuGraphExecUpdate(executable, graph_of(used.work)[0])
    assert used.is_kept()
    foreign.destroy_executable(executable)
    assert used.is_gone()


def test_a_node_that_is_only_a_number_keeps_its_latest_owners(model):
    graph, old, new = foreign.new_graph(), watched(model, "fill"), watched(model, "fill")
    node = int(status.cuGraphAddMemsetNode(graph, None, 0, work.fill(64).given, 0)[1])
    old.work.set(node)
    new.work.set(node)
    assert old.is_gone() and new.is_kept()
    work.fill(64).set(node)
    assert new.is_gone()
    foreign.destroy_graph(graph)


@pytest.mark.parametrize("in_executable", [False, True])
@pytest.mark.parametrize("offset", [0, 8])
@pytest.mark.parametrize(
    "build",
    [work.fill, work.write_value, lambda at: work.kernel(new_kernel(8), np.uint64(int(at)))],
    ids=["member", "list item", "kernel argument"],
)
def test_an_old_owner_stays_while_a_number_names_it(model, build, offset, in_executable):
    given = memory()
    resource, address = model[given], int(given) + offset
    first = build(given) if build in (work.fill, work.write_value) else None
    graph, node = graph_of(first or work.kernel(new_kernel(8), given))
    executable = cu.cuGraphInstantiate(graph, 0) if in_executable else None
    del given, first
    if executable:
        build(64).set(node)
    for new_address in (address, address, 64):
        assert resource.alive
        build(new_address).set_in(executable, node) if executable else build(new_address).set(node)
        model.finish()
        cu.cuInit(0)
    assert not resource.alive


def test_new_views_of_one_array_do_not_pile_up(model):
    array, target = np.zeros(64, np.int32), memory()
    first = Watched(model, work.upload(target, view := array[:]), view)
    del view
    graph, node = graph_of(first.work)
    work.upload(target, array[1:]).set(node)
    assert first.is_gone() and not graph.is_closed


def test_an_attribute_is_replaced_apart_from_the_parameters_and_can_be_copied(model):
    (_, node), (_, other) = graph_of(work.kernel(new_kernel())), graph_of(work.kernel(new_kernel()))
    attribute = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT
    value = cu.CUlaunchAttributeValue()
    value.programmaticEvent.event = event = cu.cuEventCreate(0)
    used = Watched(model, None, event)
    cu.cuGraphKernelNodeSetAttribute(node, attribute, value)
    del value, event
    work.kernel(new_kernel()).set(node)
    assert used.is_kept()
    cu.cuGraphKernelNodeCopyAttributes(other, node)
    cu.cuGraphKernelNodeSetAttribute(node, attribute, cu.CUlaunchAttributeValue())
    assert used.is_kept()
    cu.cuGraphDestroyNode(other)
    assert used.is_gone()


def test_an_executable_that_launches_itself_does_not_keep_itself(model):
    graph, node = graph_of(work.kernel(new_kernel(8), cu.CUdeviceptr(64)))
    executable = cu.cuGraphInstantiate(graph, 0)
    resource = model[executable]
    work.kernel(new_kernel(8), executable).set_in(executable, node)
    del executable
    assert not resource.alive


def test_the_runtimes_updates_let_go_too(model):
    def fill():
        given = runtime.cudaMalloc(SIZE)
        return Watched(model, runtime.cudaMemsetParams(dst=given), given)

    first, second, third, fourth = (fill() for _ in range(4))
    graph = runtime.cudaGraphCreate(0)
    node = runtime.cudaGraphAddMemsetNode(graph, [], first.work)
    executable = runtime.cudaGraphInstantiate(graph, 0)
    runtime.cudaGraphMemsetNodeSetParams(node, second.work)
    runtime.cudaGraphLaunch(executable, 0)
    runtime.cudaGraphExecMemsetNodeSetParams(executable, node, third.work)
    assert first.is_kept() and first.is_gone() and second.is_kept() and third.is_kept()
    runtime.cudaGraphMemsetNodeSetParams(node, fourth.work)
    runtime.cudaGraphExecUpdate(executable, graph)
    runtime.cudaGraphDestroyNode(node)
    assert second.is_gone() and third.is_gone() and fourth.is_kept()
