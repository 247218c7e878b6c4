"""Every callback parameter and host node: what it takes, what it is given and how long it lives."""

import ctypes
import gc
import sys
import threading
import weakref

import pytest

import cubind
from cubind import driver, nvrtc, runtime
from examples import FUNCTIONS, TYPES, Example, every_parameter, python_class
from host_work import NODE_SETTERS, HostWork, spelt_for
from leaks import assert_no_leak, churn
from processes import succeeds
from standin import memory
from standin.selectors import CHAR
from standin.shapes import Role, matches, shapes

DATA = object()  # marks the place of userData among a callback's arguments
LOANS = []  # what the arguments below point at


def lend(type_name, value):
    return memory.allocate(TYPES[type_name], [value], LOANS)


def c_arguments(function, name):
    """Words to call back with, and what Python should get for each."""
    kind = function.parameters[name].name
    if kind in ("CUasyncCallback", "cudaAsyncCallback"):
        info = lend("CUasyncNotificationInfo", {"info": {"overBudget": {"bytesOverBudget": 77}}})
        handle = "cudaAsyncCallbackHandle_t" if kind.startswith("cuda") else "CUasyncCallbackHandle"
        return [
            (info, lambda got: got.info.overBudget.bytesOverBudget == 77),
            DATA,
            (8, python_class(cubind, handle)(8)),
        ]
    if kind in ("CUlogsCallback", "cudaLogsCallback_t"):
        return [
            DATA,
            (1, (driver.CUlogLevel if kind.startswith("CU") else runtime.cudaLogLevel)(1)),
            (memory.allocate(CHAR, b"hello", LOANS), b"hello"),
            (5, 5),
        ]
    if kind == "CUgraphRecaptureCallback":
        params = lend("CUgraphNodeParams", {"type": 2}), lambda got: got.type == 2
        return [
            DATA,
            (8, driver.CUgraphNode(8)),
            params,
            params,
            (1, driver.CUgraphRecaptureStatus(1)),
        ]
    return {
        "CUhostFn": [DATA],
        "cudaHostFn_t": [DATA],
        "cudaStreamCallback_t": [(8, driver.CUstream(8)), (2, runtime.cudaError_t(2)), DATA],
        "CUstreamCallback": [(8, driver.CUstream(8)), (2, driver.CUresult(2)), DATA],
        "CUoccupancyB2DSize": [(128, 128)],
        "CUcoredumpStatusCallback": [DATA, (42, 42), (1, driver.CUdevice(1))],
        "": [DATA, (0, lambda got: not got)],  # NVRTC's flow callback
    }[kind]


ONCE = "cuLaunchHostFunc* cuStreamAddCallback cuUserObjectCreate"
DURING_THE_CALL = "cuOccupancy*"
ANSWERS = "cuOccupancy* nvrtc* *Recapture*"  # CUDA uses what these callbacks return
# Each gets the Example that registered, and its result.
UNREGISTER = {
    "cuDeviceRegisterAsyncNotification": lambda _, result: (
        driver.cuDeviceUnregisterAsyncNotification(0, result[1])
    ),
    "cudaDeviceRegisterAsyncNotification": lambda _, result: (
        runtime.cudaDeviceUnregisterAsyncNotification(0, result[1])
    ),
    "cudaLogsRegisterCallback": lambda _, result: runtime.cudaLogsUnregisterCallback(result[1]),
    "cuLogsRegisterCallback": lambda _, result: driver.cuLogsUnregisterCallback(result[1]),
    "cuCoredumpRegisterStartCallback": lambda _, result: driver.cuCoredumpDeregisterStartCallback(
        result[1]
    ),
    "cuCoredumpRegisterCompleteCallback": lambda _, result: (
        driver.cuCoredumpDeregisterCompleteCallback(result[1])
    ),
    "cuStreamBeginRecaptureToGraph": lambda *_: driver.cuGraphDestroy(
        driver.cuStreamEndCapture(1)[1]
    ),
    "nvrtcSetFlowCallback": lambda example, _: nvrtc.nvrtcDestroyProgram(example.values["prog"]),
}

every_callback = every_parameter(lambda _, shape: shape.role is Role.CALLBACK)
quick_and_long = pytest.mark.parametrize(
    "uses",
    [pytest.param(48, id="quick"), pytest.param(100_000, id="long", marks=pytest.mark.matrix)],
)


class Callable:
    def __init__(self, log):
        self.log = log

    def __call__(self, *arguments):
        self.log.append((arguments, threading.get_ident()))
        return 1


class Payload:
    pass


def data_parameter(function):
    return next(
        (name for name, shape in shapes(function).items() if shape.role is Role.USER_DATA), None
    )


def call_back(standin, call, name):
    data = call.words.get(data_parameter(call.function))
    words = [data if item is DATA else item[0] for item in c_arguments(call.function, name)]
    when = "here" if matches(DURING_THE_CALL, call.function.name) else "now"
    return standin.fire(call.words[name], *words, when=when)


def use(standin, function, name, callback, payload, times=1, while_registered=lambda: None):
    """Registers a callback, has it called as often as CUDA might, and ends its life."""
    example, results = Example(cubind, function), []
    given = {name: callback} | (
        {data_parameter(function): payload} if data_parameter(function) else {}
    )
    del callback, payload
    if "hGraph" in function.parameters:
        HostWork(standin)
        given["hGraph"] = driver.cuGraphCreate(0)[1]

    def fire(call):
        while_registered()
        results.extend(
            call_back(standin, call, name)
            for _ in range(1 if matches(ONCE, function.name) else times)
        )

    standin.calls.clear()
    if matches(DURING_THE_CALL, function.name):
        standin.handlers[function.name] = fire
    result = example(**given)
    assert result[0] == 0
    del given
    if not matches(DURING_THE_CALL, function.name):
        fire(standin.calls_of(function.name)[0])
    if not matches(f"{ONCE} {DURING_THE_CALL}", function.name):
        assert UNREGISTER[function.name](example, result)[0] == 0
    return results


@every_callback
def test_a_callable_gets_the_c_arguments_and_lives_just_long_enough(standin, function, name):
    log, held = [], [Callable(None), Payload()]
    held[0].log, references = log, [weakref.ref(item) for item in held]
    expected = c_arguments(function, name)

    def still_alive():
        gc.collect(0)
        assert references[0]() is not None
        assert references[1]() is not None or DATA not in expected

    results = use(standin, function, name, held.pop(0), held.pop(), 3, still_alive)
    assert len(log) == (1 if matches(ONCE, function.name) else 3)
    if matches(ANSWERS, function.name):
        assert [result & 0xFFFFFFFF for result in results] == [1, 1, 1]
    for block in LOANS:
        ctypes.memset(block, 0, len(block))
    for arguments, thread in log:
        assert (thread == threading.get_ident()) == matches(DURING_THE_CALL, function.name)
        for got, item in zip(arguments, expected, strict=True):
            if item is DATA:
                assert got is references[1]()
            elif callable(item[1]):
                assert item[1](got)
            else:
                assert (type(got), got) == (type(item[1]), item[1])
    log.clear()
    del arguments, got
    assert [reference() for reference in references] == [None, None]


@pytest.mark.parametrize(
    ("function", "name"),
    [case for case in every_callback.args[1] if not matches(ANSWERS, case.values[0].name)],
)
def test_an_exception_goes_to_the_unraisable_hook(standin, function, name, monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    use(standin, function, name, lambda *_: 1 / 0, None)
    assert seen == [ZeroDivisionError]


@every_callback
def test_a_failed_registration_releases_the_callable(standin, function, name):
    callback = Callable([])
    alive = weakref.ref(callback)
    standin.handlers[function.name] = lambda call: 1
    assert Example(cubind, function)(**{name: callback})[0] == 1
    del callback
    assert alive() is None


@every_callback
def test_a_native_function_is_passed_as_it_is(standin, function, name):
    example, declared = Example(cubind, function), function.parameters[name]
    forms = [0x1230] + ([python_class(cubind, declared.name)(0x1230)] if declared.name else [])
    for given in forms:
        assert example.sends(standin, **{name: given}).words[name] == 0x1230
    for given in ("f", 1.5, driver.CUstream(1)):
        example.refuses(standin, TypeError, **{name: given})


@every_callback
def test_a_ctypes_function_is_kept_and_gets_the_address(standin, function, name):
    seen, expected = [], c_arguments(function, name)
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * len(expected))
    use(
        standin, function, name, prototype(lambda *words: seen.append(words) or 0), 0x4560, 1, churn
    )
    assert len(seen) == 1
    assert DATA not in expected or seen[0][expected.index(DATA)] == 0x4560


@every_callback
@quick_and_long
def test_uses_leak_nothing(standin, function, name, uses):
    callback, payload = (lambda *_: 0), Payload()

    def use_once():
        use(standin, function, name, callback, payload)
        standin.reset()
        LOANS.clear()

    assert_no_leak(standin, use_once, [callback, payload], rounds=uses)


def test_a_failed_unregister_keeps_the_callable(standin):
    log = []
    _, handle = driver.cuLogsRegisterCallback(Callable(log), None)
    register = standin.calls[-1]
    standin.fail("cuLogsUnregisterCallback")
    assert driver.cuLogsUnregisterCallback(handle) == (1,)
    churn()
    call_back(standin, register, "callbackFunc")
    assert len(log) == 1


def test_a_callback_may_unregister_itself(standin):
    done = []

    def callback(*_):
        done.append(driver.cuLogsUnregisterCallback(handle))
        churn()

    _, handle = driver.cuLogsRegisterCallback(callback, None)
    del callback
    call_back(standin, standin.calls[-1], "callbackFunc")
    assert done == [(0,)]


def host_params(function, callback, payload):
    (name,) = spelt_for(function, nodeParams=None)
    kind = python_class(cubind, function.parameters[name].target.name)
    if "Host" in function.name:
        return kind(fn=callback, userData=payload)
    params = kind(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_HOST)
    params.host.userData = payload  # either order must do
    params.host.fn = callback
    return params


def graph_with_host_work(standin, name, callback, payload):
    """Gives a graph and its executable, where the function `name` has put the callback."""
    function = FUNCTIONS[name]
    example = Example(cubind, function, 0)
    if "Launch" in name:
        driver.cuStreamBeginCapture(1, 0)
        assert example(fn=callback, userData=payload) == (0,)
        graph = driver.cuStreamEndCapture(1)[1]
        return graph, driver.cuGraphInstantiate(graph, 0)[1]
    graph, given = (
        driver.cuGraphCreate(0)[1],
        {"nodeParams": host_params(function, callback, payload)},
    )
    if "SetParams" in name:
        replaced = driver.CUDA_HOST_NODE_PARAMS(fn=lambda _: pytest.fail("replaced"))
        given["hNode"] = driver.cuGraphAddHostNode(graph, None, 0, replaced)[1]
    else:
        given["hGraph"] = graph
    if "Exec" in name:
        given["hGraphExec"] = driver.cuGraphInstantiate(graph, 0)[1]
    assert example(**spelt_for(function, **given))[0] == 0
    return graph, given.get("hGraphExec") or driver.cuGraphInstantiate(graph, 0)[1]


HOST_WORK = "cuLaunchHostFunc* cuGraphAddHostNode cuGraphAddNode* " + NODE_SETTERS
every_host_node = pytest.mark.parametrize(
    "name", [name for name in FUNCTIONS if matches(HOST_WORK, name)]
)


@every_host_node
def test_a_host_node_runs_on_each_replay_and_ends_with_its_last_graph(standin, name):
    HostWork(standin)
    log, payload = [], Payload()
    callback = Callable(log)
    references = [weakref.ref(callback), weakref.ref(payload)]
    graph, executable = graph_with_host_work(standin, name, callback, payload)
    del callback, payload
    driver.cuGraphDestroy(graph)
    for replay in range(3):
        churn()
        assert len(log) == replay
        driver.cuGraphLaunch(executable, 1)
        driver.cuStreamSynchronize(1)
    assert [arguments for arguments, _ in log] == [(references[1](),)] * 3
    log.clear()
    driver.cuGraphExecDestroy(executable)
    assert [reference() for reference in references] == [None, None]
    assert not any(call.gil_held for call in standin.calls)


@every_host_node
@quick_and_long
def test_host_nodes_leak_nothing(standin, name, uses):
    HostWork(standin)
    callback, payload = (lambda _: None), Payload()

    def use_once():
        graph, executable = graph_with_host_work(standin, name, callback, payload)
        driver.cuGraphDestroy(graph)
        driver.cuGraphExecDestroy(executable)
        standin.calls.clear()
        standin.arena.clear()

    assert_no_leak(standin, use_once, [callback, payload], rounds=uses)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if matches(NODE_SETTERS, name)])
def test_a_callable_that_replaces_a_native_function_is_kept(standin, name):
    HostWork(standin)
    log, graph = [], driver.cuGraphCreate(0)[1]
    node = driver.cuGraphAddHostNode(graph, None, 0, driver.CUDA_HOST_NODE_PARAMS(fn=0x1230))[1]
    given = {"hNode": node, "nodeParams": host_params(FUNCTIONS[name], Callable(log), 7)}
    if "Exec" in name:
        given["hGraphExec"] = driver.cuGraphInstantiate(graph, 0)[1]
    assert Example(cubind, FUNCTIONS[name], 0)(**spelt_for(FUNCTIONS[name], **given)) == (0,)
    executable = given.get("hGraphExec") or driver.cuGraphInstantiate(graph, 0)[1]
    del given
    driver.cuGraphDestroy(graph)
    churn()
    driver.cuGraphLaunch(executable, 1)
    driver.cuStreamSynchronize(1)
    assert [arguments for arguments, _ in log] == [(7,)]


def test_a_struct_with_a_callable_serves_many_nodes(standin):
    HostWork(standin)
    log = []
    params = driver.CUDA_HOST_NODE_PARAMS(fn=log.append, userData="first")
    graph = driver.cuGraphCreate(0)[1]
    node = driver.cuGraphAddHostNode(graph, None, 0, params)[1]
    params.userData = "second"
    driver.cuGraphAddHostNode(graph, None, 0, params)
    # What the driver hands back can be used again too, in a graph that outlives the first.
    other = driver.cuGraphCreate(0)[1]
    driver.cuGraphAddHostNode(other, None, 0, driver.cuGraphHostNodeGetParams(node)[1])
    del params
    for each in (graph, other):
        executable = driver.cuGraphInstantiate(each, 0)[1]
        driver.cuGraphLaunch(executable, 1)
        driver.cuGraphExecDestroy(executable)
        driver.cuGraphDestroy(each)
        churn()
    assert log == ["first", "second", "first"]


@pytest.mark.parametrize("when", ["at_exit", "forever"])
def test_exit_with_callbacks_pending_is_clean(when):
    code = f"""
        import threading
        from cubind import driver
        from standin import recorder

        standin, called = recorder.load(), threading.Event()
        driver.cuLaunchHostFunc(1, print, "never run")
        driver.cuLogsRegisterCallback(lambda *_: called.set(), None)
        words = standin.calls[-1].words
        standin.fire(words["callbackFunc"], words["userData"], 0, 0, 0, when={when!r})
        assert {when!r} == "at_exit" or called.wait(recorder.PATIENCE)
    """
    for _ in range(1 if when == "at_exit" else 4):
        assert succeeds(code) == ""
