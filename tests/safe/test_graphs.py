"""A graph keeps what its nodes use, however a node was made and wherever it is."""

import pytest

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime
from graphs_in_use import foreign, work
from graphs_in_use.work import graph_of
from model.captures import RELAXED
from node_kinds import KINDS, Watched, memory, watched
from recipes import SIZE, ignore

PER_THREAD = 2


def added(made, _):
    return graph_of(made)[0]


def added_generically(made, _):
    return graph_of(made, generic=True)[0]


def added_to_a_number(made, _):
    made.add(int(graph := cu.cuGraphCreate(0)))
    return graph


def added_to_a_foreign_graph(made, _):
    made.add(graph := foreign.new_graph())
    return safe.own(cu.CUgraph(graph))


def captured(made, stream):
    with safe.capture(stream) as recording:
        made.enqueue(stream)
    return recording.graph


def captured_on_a_fork(made, stream):
    with safe.capture(stream) as recording:
        made.enqueue(fork := recording.fork())
        recording.join(fork)
    return recording.graph


def captured_by_functions(made, stream):
    cu.cuStreamBeginCapture(stream, RELAXED)
    made.enqueue(stream)
    return cu.cuStreamEndCapture(stream)


def captured_on_the_per_thread_stream(made, _):
    return captured_by_functions(made, PER_THREAD)


def captured_by_another_library(made, stream):
    foreign.begin_capture(stream)
    made.enqueue(int(stream))
    return safe.own(cu.CUgraph(foreign.end_capture(stream)))


def captured_into(made, stream):
    graph = cu.cuGraphCreate(0)
    with safe.capture(stream, graph=graph, dependencies=[cu.cuGraphAddEmptyNode(graph, [])]):
        made.enqueue(stream)
    return graph


def added_to_a_body(made, _):
    made.add(work.add_conditional(graph := cu.cuGraphCreate(0))[1])
    return graph


def captured_into_a_body(made, stream):
    with safe.capture(stream, graph=work.add_conditional(graph := cu.cuGraphCreate(0))[1]):
        made.enqueue(stream)
    return graph


def added_to_a_body_during_a_capture(made, stream):
    with safe.capture(stream) as recording:
        made.add(work.add_conditional(cu.cuStreamGetCaptureInfo(stream)[2])[1])
    return recording.graph


def added_to_a_child(made, _):
    graph, node = graph_of(work.child(cu.cuGraphCreate(0)))
    made.add(cu.cuGraphChildGraphNodeGetGraph(node))
    return graph


ROUTES = [
    added, added_generically, added_to_a_number, added_to_a_foreign_graph, captured,
    captured_on_a_fork, captured_by_functions, captured_on_the_per_thread_stream,
    captured_by_another_library, captured_into, added_to_a_body, captured_into_a_body,
    added_to_a_body_during_a_capture, added_to_a_child,
]  # fmt: skip


@pytest.fixture
def stream(model):
    with cu.cuStreamCreate(1) as created:
        yield created


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("route", ROUTES)
def test_the_graph_then_its_executable_then_its_launch_keep_it(model, stream, route, kind):
    used = watched(model, kind)
    graph = route(used.work, stream)
    assert used.is_kept()
    executable = cu.cuGraphInstantiate(graph, 0)
    del graph
    assert used.is_kept()
    cu.cuGraphLaunch(executable, stream)
    del executable
    assert used.is_kept() and used.is_gone()


def moved_into_a_parent(graph):
    made = work.child(int(graph))
    made.members["ownership"] = 1
    return graph_of(made, generic=True)[0]


def with_an_allocation(graph):
    cu.cuGraphAddMemAllocNode(graph, [], cu.CUDA_MEM_ALLOC_NODE_PARAMS(bytesize=4))
    return cu.cuGraphInstantiate(graph, 0)


def foreign_parent(graph):
    foreign.add_child(parent := foreign.new_graph(), graph)
    return safe.own(cu.CUgraph(parent))


HEIRS = {
    "clone": cu.cuGraphClone,
    "clone of a clone": lambda graph: cu.cuGraphClone(cu.cuGraphClone(graph)),
    "parent": lambda graph: graph_of(work.child(graph))[0],
    "parent that it was moved into": moved_into_a_parent,
    "executable": lambda graph: cu.cuGraphInstantiate(graph, 0),
    "executable that allocates": with_an_allocation,
    "runtime's executable": lambda graph: runtime.cudaGraphInstantiate(graph, 0),
    "status module's executable": lambda graph: safe.own(status.cuGraphInstantiate(graph, 0)[1]),
    "foreign clone": lambda graph: safe.own(cu.CUgraph(foreign.clone(graph))),
    "foreign parent": foreign_parent,
    "foreign executable": lambda graph: safe.own(cu.CUgraphExec(foreign.instantiate(graph))),
}


@pytest.mark.parametrize("heir", HEIRS)
def test_closing_the_last_one_that_has_the_node_frees_at_once(model, heir):
    if "moved" in heir and not hasattr(cu, "CUgraphChildGraphNodeOwnership"):
        pytest.skip("needs CUDA 12.9")
    resource = model[given := memory()]
    with graph_of(work.fill(given))[0] as graph, given:
        last = HEIRS[heir](graph)
    cu.cuInit(0)
    assert resource.alive
    last.close()
    assert not resource.alive


def test_a_graph_that_never_gets_an_owner_keeps_what_was_captured(model, stream):
    used = watched(model, "kernel")
    foreign.begin_capture(stream)
    used.work.enqueue(stream)
    executable = foreign.instantiate(graph := foreign.end_capture(stream))
    foreign.destroy_graph(graph)
    foreign.launch(executable, stream)
    foreign.destroy_executable(executable)
    assert used.is_kept() and used.is_gone()


def test_our_own_executable_has_no_user_object_to_slow_its_launches(model):
    with cu.cuGraphInstantiate(graph_of(work.fill(memory()))[0], 0) as executable:
        assert not model[executable].content.all_objects()


def test_closing_an_executable_that_allocates_uploads_nothing(model):
    with_an_allocation(graph_of(work.fill(memory()))[0]).close()
    assert "cuGraphUpload" not in model.called()


def test_the_runtimes_graphs_keep_what_their_nodes_use(model, stream):
    added, captured = runtime.cudaMalloc(SIZE), runtime.cudaMallocAsync(SIZE, stream)
    used = Watched(model, None, added, captured)
    runtime.cudaStreamBeginCapture(stream, RELAXED)
    runtime.cudaMemsetAsync(captured, 0, 0, stream)  # the stand-in would write to it
    graph = runtime.cudaStreamEndCapture(stream)
    runtime.cudaGraphAddMemsetNode(graph, [], runtime.cudaMemsetParams(dst=added))
    executable = runtime.cudaGraphInstantiate(graph, 0)
    del added, captured, graph
    runtime.cudaGraphLaunch(executable, stream)
    runtime.cudaGraphExecDestroy(executable)
    assert used.is_kept() and used.is_gone()


@pytest.mark.skipif(not hasattr(cu, "cuStreamBeginRecaptureToGraph"), reason="a newer function")
def test_a_recapture_keeps_the_new_and_lets_go_of_the_old(model, stream):
    old, new = watched(model, "fill"), watched(model, "fill")
    graph = captured(old.work, stream)
    cu.cuStreamBeginRecaptureToGraph(stream, RELAXED, graph, ignore, None)
    new.work.enqueue(stream)
    cu.cuStreamEndCapture(stream)
    with cu.cuGraphInstantiate(graph, 0):
        graph.close()
        assert old.is_gone() and new.is_kept()


@pytest.mark.skipif(not hasattr(cu, "cuStreamBeginRecaptureToGraph"), reason="a newer function")
def test_the_graph_of_a_failed_recapture_is_destroyed(model, stream):
    graph = captured(work.fill(64), stream)
    resource = model[graph]
    cu.cuStreamBeginRecaptureToGraph(stream, RELAXED, graph, ignore, None)
    with pytest.raises(cubind.CUDAError):
        cu.cuLaunchHostFunc(stream, ignore)  # the graph has no such node
    with pytest.raises(cubind.CUDAError):
        cu.cuStreamEndCapture(stream)
    assert resource.alive
    graph.close()
    assert resource.releases == 1


def test_a_capture_into_a_graph_follows_its_dependencies(model, stream):
    graph, first = graph_of(work.fill(64))
    with safe.capture(stream, graph=graph, dependencies=[first]) as recording:
        work.fill(64).enqueue(stream)
    assert recording.graph == graph and model[graph].content.nodes[1].after == [
        model[first].content
    ]
    recording.graph.close()
    assert model[graph].alive
    with pytest.raises(TypeError, match="dependencies"):
        safe.capture(stream, dependencies=[first])


def test_a_capture_into_a_graph_joins_its_open_forks(model, stream):
    graph, used = cu.cuGraphCreate(0), watched(model, "fill")
    with safe.capture(stream, graph=graph) as recording:
        recording.fork().close()
        used.work.enqueue(recording.fork())
    assert len(cu.cuGraphGetNodes(graph)) == 1 and used.is_kept()


def test_an_exception_with_an_open_fork_leaves_the_graph_that_was_added_to(model, stream):
    graph, used = cu.cuGraphCreate(0), watched(model, "fill")
    with pytest.raises(KeyError), safe.capture(stream, graph=graph) as recording:
        used.work.enqueue(recording.fork())
        raise KeyError
    assert len(cu.cuGraphGetNodes(graph)) == 1 and used.is_kept()


def fail_a_capture_into(graph, stream):
    with pytest.raises(cubind.CUDAError, match="INVALIDATED"), safe.capture(stream, graph=graph):
        status.cuStreamSynchronize(stream)


def test_a_failed_capture_closes_the_graph_that_it_added_to(model, stream):
    used = watched(model, "fill")
    graph = added(used.work, stream)
    fail_a_capture_into(graph, stream)
    assert graph.is_closed and used.is_gone()


@pytest.mark.parametrize("form", [lambda body: body, int], ids=["owner", "number"])
def test_a_graph_whose_body_a_failed_capture_destroyed_is_never_touched(model, stream, form):
    graph = cu.cuGraphCreate(0)
    model[graph].foreign = True  # it has to leak
    fail_a_capture_into(form(work.add_conditional(graph)[1]), stream)
    assert graph.is_closed


def test_a_failed_capture_into_a_body_fails_the_capture_around_it(model, stream):
    memory = cu.cuMemAlloc(4)
    with pytest.raises(RuntimeError, match="unusable"), safe.capture(stream, RELAXED) as recording:
        work.fill(int(memory)).enqueue(recording.fork())
        graph = cu.cuStreamGetCaptureInfo(stream)[2]
        fail_a_capture_into(work.add_conditional(graph)[1], cu.cuStreamCreate(1))
    model[graph].foreign = True


def test_a_capture_that_fails_together_with_its_bodys_is_not_ended(model):
    outer, inner = cu.cuStreamCreate(1), cu.cuStreamCreate(1)
    model[outer].foreign = True  # it has to leak
    with pytest.raises(cubind.CUDAError) as raised, safe.capture(outer, RELAXED):
        graph = cu.cuStreamGetCaptureInfo(outer)[2]
        with safe.capture(inner, RELAXED, graph=work.add_conditional(graph)[1]):
            cu.cuCtxSynchronize()
    assert "the capture stays open" in raised.value.__notes__[-1] and outer.is_closed
    assert model.ledger.faults.pop() == "cuCtxSynchronize broke a capture"
    model.captures.open.clear()
    model[graph].foreign = True


HELPERS = "cuUserObjectCreate cuUserObjectRetain cuGraphRetainUserObject cuGraphReleaseUserObject"
HELPERS += " cuGraphNodeFindInClone cuGraphGetNodes cuStreamCreate cuEventCreate cuEventRecord"


@pytest.mark.parametrize("name", HELPERS.split())
@pytest.mark.parametrize("earlier", range(3))
def test_a_failure_of_one_of_cubinds_own_calls_frees_nothing_too_soon(model, stream, name, earlier):
    allocating = cu.cuStreamCreate(1)
    fills = [work.fill(cu.cuMemAllocAsync(SIZE, allocating)) for _ in range(3)]
    model.fail(name, after=earlier)
    graph = cu.cuGraphClone(graph_of(fills.pop())[0])
    node = model[graph].content.nodes[0].handle.value
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphLaunch(executable, stream)
    fills.pop().set(node)
    fills.pop().set_in(executable, node)
    cu.cuGraphLaunch(executable, stream)
    cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), stream)
    del graph, executable
    model.finish()
    cu.cuInit(0)
    for leaked in model.ledger.left():
        leaked.foreign = True
