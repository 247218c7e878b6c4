"""Cycles that run through a resource are collected, and their finalizers find it open."""

import gc
import weakref

import numpy as np
import pytest

from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import nvrtc, runtime
from graphs_in_use import foreign, work
from graphs_in_use.work import graph_of
from recipes import SIZE, ignore, remember


class Worker:
    def __init__(self, log=None):
        self.log = log

    def method(self, *_):
        if self.log is not None:
            self.log.append("called")
        return 0


def captured(made):
    with cu.cuStreamCreate(1) as stream, safe.capture(stream) as recording:
        made.enqueue(stream)
    return recording.graph


def changed(made):
    graph, node = graph_of(work.host_call(ignore))
    made.set(node)
    return graph


def updated(made, whole):
    graph, node = graph_of(work.host_call(ignore))
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphExecUpdate(executable, graph_of(made)[0]) if whole else made.set_in(executable, node)
    return executable


def flow_callback(callback):
    program = nvrtc.nvrtcCreateProgram("source", "name")
    nvrtc.nvrtcSetFlowCallback(program, callback, None)
    return program


def host_node(route):
    return lambda worker: route(work.host_call(worker.method))


HOLDERS = {
    "graph": host_node(lambda made: graph_of(made)[0]),
    "node": host_node(lambda made: graph_of(made)[1]),
    "graph, by its user data": lambda worker: graph_of(work.host_call(ignore, worker))[0],
    "changed graph": host_node(changed),
    "captured graph": host_node(captured),
    "clone": host_node(lambda made: cu.cuGraphClone(graph_of(made)[0])),
    "parent": host_node(lambda made: graph_of(work.child(graph_of(made)[0]))[0]),
    "executable": host_node(lambda made: cu.cuGraphInstantiate(graph_of(made)[0], 0)),
    "graph and executable": host_node(
        lambda made: (graph := graph_of(made)[0], runtime.cudaGraphInstantiate(graph, 0))
    ),
    "executable with a changed node": host_node(lambda made: updated(made, whole=False)),
    "updated executable": host_node(lambda made: updated(made, whole=True)),
    "notification": lambda worker: cu.cuDeviceRegisterAsyncNotification(0, worker.method),
    "borrowed handle": lambda worker: safe.borrow(cu.CUevent(16), owner=worker),
}
if hasattr(nvrtc, "nvrtcSetFlowCallback"):
    HOLDERS["program"] = lambda worker: flow_callback(worker.method)


def collect(model):
    for _ in range(2):  # the first closes the owners, which lets go of what they kept
        gc.collect()
        model.finish()
        cu.cuInit(0)


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_object_that_its_own_resource_refers_to_is_collected(model, holder):
    worker = Worker()
    worker.held = HOLDERS[holder](worker)
    collect(model)
    assert not getattr(worker.held, "is_closed", False)
    del worker
    collect(model)
    assert model.ledger.left() == []
    assert not any(isinstance(each, Worker) for each in gc.get_objects())


@pytest.mark.parametrize("instantiate", [cu.cuGraphInstantiate, None], ids=["ours", "foreign"])
def test_a_garbage_object_is_whole_while_an_executable_can_call_it(model, instantiate):
    worker = Worker(log := [])
    worker.graph = graph_of(work.host_call(worker.method))[0]
    executable = instantiate(worker.graph, 0) if instantiate else foreign.instantiate(worker.graph)
    del worker
    collect(model)
    cu.cuGraphLaunch(executable, 0)
    cu.cuGraphExecDestroy(executable)
    collect(model)
    assert log == ["called"]


@pytest.mark.parametrize("allocate", [cu.cuMemAllocAsync, runtime.cudaMallocAsync])
@pytest.mark.parametrize("destroys_its_stream", [False, True])
def test_memory_on_the_stream_that_its_holder_wraps(model, allocate, destroys_its_stream):
    class Wrapper:
        def __cuda_stream__(self):
            return 0, int(self.stream)

    wrapper = Wrapper()
    if destroys_its_stream:
        wrapper.stream = status.cuStreamCreate(1)[1]
        weakref.finalize(wrapper, status.cuStreamDestroy, wrapper.stream)
    else:
        wrapper.stream = cu.cuStreamCreate(1)
    wrapper.memory = allocate(SIZE, wrapper)
    cu.cuMemsetD8Async(wrapper.memory, 0, 1, wrapper)
    resource = model[wrapper.memory]
    resource.needs.clear()  # CUDA lets memory outlive its stream
    del wrapper
    collect(model)
    assert not resource.alive


IN_A_CYCLE = {
    "registered buffer": lambda _: cu.cuMemHostRegister(remember(np.zeros(8))[:], 0),
    "pinned memory": lambda _: cu.cuMemAllocHost(8),
    "borrowed from another": lambda _: safe.borrow(cu.CUevent(16), owner=Worker()),
    **{name: HOLDERS[name] for name in ("borrowed handle", "graph", "executable", "notification")},
}


@pytest.mark.parametrize("name", IN_A_CYCLE)
@pytest.mark.parametrize("made_first", ["owner", "finalizer"])
def test_a_finalizer_in_a_cycle_finds_its_owners_open(model, name, made_first):
    seen = []

    class Finalized:
        def __del__(self):
            seen.append(self.worker.held.is_closed or not int(self.worker.held))

    early, worker = Finalized() if made_first == "finalizer" else None, Worker()
    worker.held = IN_A_CYCLE[name](worker)
    worker.finalized = early or Finalized()
    worker.finalized.worker = worker
    del early, worker
    collect(model)
    assert seen == [False] and model.ledger.left() == []
