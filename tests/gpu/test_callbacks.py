"""CUDA calls these on threads of its own, so a wrong lifetime is a crash: most run isolated."""

import ctypes
import gc
import subprocess
import sys
import threading
import weakref

import pytest

from cubind import driver as cu
from harness import C, cuda13, eventually, replay, require_functions
from toolchain import ok, text

GLOBAL = C.CU_STREAM_CAPTURE_MODE_GLOBAL
EXIT_WITH_CALLBACKS_PENDING = """
import time
from cubind import driver as cu
cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0)[1])
graph, stream = cu.cuGraphCreate(0)[1], cu.cuStreamCreate(0)[1]
node = cu.CUDA_HOST_NODE_PARAMS(fn=time.sleep, userData=0.001)
assert cu.cuGraphAddHostNode(graph, None, 0, node)[0] == 0
for _ in range(300):
    assert cu.cuLaunchHostFunc(stream, time.sleep, 0.01) == (0,)
print("queued")
"""


class Recorder:
    """A callable that only CUDA keeps alive, once the test has passed it on."""

    def __init__(self, calls):
        self.calls = calls

    def __call__(self, *arguments):
        self.calls.append(arguments)


def recorder():
    calls = []
    callback = Recorder(calls)
    return [callback], calls, weakref.ref(callback)


def released(reference):
    return eventually(lambda: reference() is None)


def still_held(reference):
    return not eventually(lambda: reference() is None, seconds=0.2)


@pytest.mark.isolated
def test_a_callback_runs_while_the_main_thread_synchronizes(gpu):
    stream, token, seen = gpu.stream(), object(), []
    # The GPU is held until well after the main thread has begun to wait.
    timer = threading.Timer(0.1, gpu.hold(stream))
    ok(cu.cuLaunchHostFunc(stream, lambda data: seen.append((data, threading.get_ident())), token))
    assert seen == []
    timer.start()
    ok(cu.cuStreamSynchronize(stream))
    ((data, thread),) = seen
    assert data is token
    assert thread != threading.get_ident()


@pytest.mark.isolated
def test_callbacks_run_in_order_once_each_and_are_released(gpu):
    stream, (held, calls, reference) = gpu.stream(), recorder()
    for number in range(10000):
        ok(cu.cuLaunchHostFunc(stream, held[0], number))
    held.clear()
    ok(cu.cuStreamSynchronize(stream))
    assert calls == [(number,) for number in range(10000)]
    assert released(reference)


@pytest.mark.isolated
def test_a_stream_callback_gets_the_stream_and_the_status(gpu):
    stream, (held, calls, reference) = gpu.stream(), recorder()
    ok(cu.cuStreamAddCallback(stream, held.pop(), "data", 0))
    ok(cu.cuStreamSynchronize(stream))
    assert calls == [(stream, C.CUDA_SUCCESS, "data")]
    assert released(reference)


@pytest.mark.isolated
def test_c_functions_are_callbacks_too():
    seen = []
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(seen.append)
    address = ctypes.cast(function, ctypes.c_void_p).value
    for number, form in enumerate([function, address, cu.CUhostFn(address)], start=1):
        ok(cu.cuLaunchHostFunc(0, form, number))
    ok(cu.cuStreamSynchronize(0))
    assert seen == [1, 2, 3]


@pytest.mark.isolated
def test_an_exception_is_reported_and_the_stream_goes_on(monkeypatch):
    reports, seen = [], []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    ok(cu.cuLaunchHostFunc(0, lambda data: 1 / data, 0))
    ok(cu.cuLaunchHostFunc(0, seen.append, "next"))
    ok(cu.cuStreamSynchronize(0))
    assert (reports, seen) == ([ZeroDivisionError], ["next"])


def captured_host_function(gpu, callback):
    stream = gpu.stream()
    ok(cu.cuStreamBeginCapture(stream, GLOBAL))
    ok(cu.cuLaunchHostFunc(stream, callback, "data"))
    return ok(cu.cuStreamEndCapture(stream))


def host_node(gpu, callback):
    graph = ok(cu.cuGraphCreate(0))
    params = cu.CUDA_HOST_NODE_PARAMS(fn=callback, userData="data")
    ok(cu.cuGraphAddHostNode(graph, None, 0, params))
    return graph


def generic_host_node(gpu, callback):
    graph, params = ok(cu.cuGraphCreate(0)), cu.CUgraphNodeParams(type=C.CU_GRAPH_NODE_TYPE_HOST)
    params.host.fn, params.host.userData = callback, "data"
    ok(cu.cuGraphAddNode(graph, None, None, 0, params))
    return graph


def replaced_host_node(gpu, callback):
    graph = host_node(gpu, print)
    (node,), _ = ok(cu.cuGraphGetNodes(graph, 1))
    ok(cu.cuGraphHostNodeSetParams(node, cu.CUDA_HOST_NODE_PARAMS(fn=callback, userData="data")))
    return graph


def cloned_host_node(gpu, callback):
    original = host_node(gpu, callback)
    clone = ok(cu.cuGraphClone(original))
    ok(cu.cuGraphDestroy(original))
    return clone


def host_node_in_child_graph(gpu, callback):
    child, parent = host_node(gpu, callback), ok(cu.cuGraphCreate(0))
    ok(cu.cuGraphAddChildGraphNode(parent, None, 0, child))
    ok(cu.cuGraphDestroy(child))
    return parent


@pytest.mark.isolated
@pytest.mark.parametrize(
    "build",
    [
        captured_host_function,
        host_node,
        pytest.param(generic_host_node, marks=cuda13),
        replaced_host_node,
        cloned_host_node,
        host_node_in_child_graph,
    ],
)
def test_a_callable_lasts_as_long_as_its_executable_graph(gpu, build):
    held, calls, reference = recorder()
    graph = build(gpu, held.pop())
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    ok(cu.cuGraphDestroy(graph))
    assert still_held(reference)
    replay(executable, 3)
    assert calls == [("data",)] * 3
    ok(cu.cuGraphExecDestroy(executable))
    assert released(reference)


@pytest.mark.isolated
def test_a_callable_outlasts_a_graph_destroyed_in_flight(gpu):
    stream, (held, calls, reference) = gpu.stream(), recorder()
    graph = host_node(gpu, held.pop())
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    release = gpu.hold(stream)
    ok(cu.cuGraphLaunch(executable, stream))
    ok(cu.cuGraphDestroy(graph))
    ok(cu.cuGraphExecDestroy(executable))
    gc.collect()
    release()
    ok(cu.cuStreamSynchronize(stream))
    assert calls == [("data",)]
    assert released(reference)


@pytest.mark.isolated
@pytest.mark.parametrize("route", ["node", "whole graph"])
def test_a_callable_set_on_an_executable_graph(gpu, route):
    held, calls, reference = recorder()
    graph = host_node(gpu, print)
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    if route == "node":
        (node,), _ = ok(cu.cuGraphGetNodes(graph, 1))
        params = cu.CUDA_HOST_NODE_PARAMS(fn=held.pop(), userData="data")
        ok(cu.cuGraphExecHostNodeSetParams(executable, node, params))
        del params
    else:
        newer = host_node(gpu, held.pop())
        ok(cu.cuGraphExecUpdate(executable, newer))
        ok(cu.cuGraphDestroy(newer))
    ok(cu.cuGraphDestroy(graph))
    assert still_held(reference)
    replay(executable, 2)
    assert calls == [("data",)] * 2
    ok(cu.cuGraphExecDestroy(executable))
    assert released(reference)


@pytest.mark.isolated
def test_a_user_object_is_destroyed_with_its_last_reference():
    held, calls, reference = recorder()
    graph = ok(cu.cuGraphCreate(0))
    thing = ok(cu.cuUserObjectCreate("data", held.pop(), 2, C.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC))
    ok(cu.cuGraphRetainUserObject(graph, thing, 1, C.CU_GRAPH_USER_OBJECT_MOVE))
    ok(cu.cuUserObjectRelease(thing, 1))
    assert still_held(reference) and calls == []
    ok(cu.cuGraphDestroy(graph))
    assert released(reference)
    assert calls == [("data",)]


@pytest.mark.isolated
def test_a_log_callback_lasts_until_it_is_unregistered():
    require_functions("cuLogsRegisterCallback")
    held, calls, reference = recorder()
    handle = ok(cu.cuLogsRegisterCallback(held.pop(), "data"))
    assert still_held(reference)
    assert cu.cuMemGetAddressRange(1)[0] != 0 and cu.cuDeviceGet(-1)[0] != 0
    assert eventually(lambda: calls)
    data, level, message, length = calls[0]
    assert (data, level) == ("data", C.CU_LOG_LEVEL_ERROR)
    assert 0 < len(message) <= length
    ok(cu.cuLogsUnregisterCallback(handle))
    assert released(reference)


@pytest.mark.isolated
def test_the_log_is_dumped_from_an_iterator(tmp_path):
    require_functions("cuLogsDumpToMemory")
    start, buffer = ok(cu.cuLogsCurrent(0)), bytearray(25600)
    assert cu.cuDeviceGet(-1)[0] != 0
    advanced, size = ok(cu.cuLogsDumpToMemory(cu.CUlogIterator(int(start)), buffer, len(buffer), 0))
    assert "cuDeviceGet" in text(buffer)
    assert size == len(text(buffer))
    assert int(advanced) > int(start)
    ok(cu.cuLogsDumpToFile(None, tmp_path / "log", 0))
    assert "cuDeviceGet" in (tmp_path / "log").read_text()


@pytest.mark.isolated
def test_a_notification_callback_lasts_until_it_is_unregistered(gpu):
    held, _, reference = recorder()
    status, handle = cu.cuDeviceRegisterAsyncNotification(gpu.device, held.pop(), None)
    if status != C.CUDA_ERROR_NOT_SUPPORTED:
        ok((status,))
        assert still_held(reference)
        ok(cu.cuDeviceUnregisterAsyncNotification(gpu.device, handle))
    assert released(reference)


def test_exit_with_callbacks_pending_is_clean():
    command = [sys.executable, "-c", EXIT_WITH_CALLBACKS_PENDING]
    child = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (child.returncode, child.stdout, child.stderr) == (0, "queued\n", "")
