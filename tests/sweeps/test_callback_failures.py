"""A callback whose answer CUDA uses stops the call if it can, and the call raises its exception."""

import gc
import sys

import pytest

import cubind
from cubind import driver, nvrtc
from cubind.safe import driver as safe_driver
from cubind.safe import nvrtc as safe_nvrtc
from examples import FUNCTIONS, TYPES
from standin import memory
from standin.shapes import Role, shapes

OCCUPANCY = ["cuOccupancyMaxPotentialBlockSize", "cuOccupancyMaxPotentialBlockSizeWithFlags"]
CANCELLED = 16
every_exception = pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
both_layers = pytest.mark.parametrize("is_safe", [False, True], ids=["status", "safe"])


@pytest.fixture(autouse=True)
def unraisable(monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    yield seen
    gc.collect(0)
    assert seen == []


def raising(kind, calls):
    def callback(*_):
        calls.append(kind)
        raise kind

    return callback


def test_these_are_all_the_callback_parameters_with_an_answer():
    answering = {
        name
        for name, function in FUNCTIONS.items()
        for parameter, shape in shapes(function).items()
        if shape.role is Role.CALLBACK
        and not function.parameters[parameter].name.startswith(("CUhostFn", "cudaHostFn"))
        and "Regist" not in name
        and "AddCallback" not in name
    }
    assert answering <= {*OCCUPANCY, "nvrtcSetFlowCallback", "cuStreamBeginRecaptureToGraph"}


def ask_for_occupancy(standin, name, is_safe, callback):
    def ask_three_times(call):
        for size in (1024, 512, 256):
            standin.fire(call.words["blockSizeToDynamicSMemSize"], size, when="here")

    standin.handlers[name] = ask_three_times
    flags = [0] if "Flags" in name else []
    return getattr(safe_driver if is_safe else driver, name)(16, callback, 0, 0, *flags)


@both_layers
@every_exception
@pytest.mark.parametrize("name", OCCUPANCY)
def test_an_occupancy_callback_that_raises(standin, name, kind, is_safe):
    calls = []
    with pytest.raises(kind):
        ask_for_occupancy(standin, name, is_safe, raising(kind, calls))
    assert len(calls) == 1
    assert ask_for_occupancy(standin, name, is_safe, lambda size: 0)


@pytest.mark.parametrize(("answer", "kind"), [("8", TypeError), (-1, OverflowError)])
def test_an_answer_that_does_not_fit_is_raised(standin, answer, kind):
    with pytest.raises(kind, match="callback"):
        ask_for_occupancy(standin, OCCUPANCY[0], False, lambda size: answer)


@both_layers
@every_exception
@pytest.mark.parametrize("when", ["here", "now"], ids=["calling thread", "another thread"])
@pytest.mark.skipif("nvrtcSetFlowCallback" not in FUNCTIONS, reason="needs CUDA 12.8")
def test_a_flow_callback_that_raises_cancels_the_compilation(standin, kind, is_safe, when):
    answers, layer = [], safe_nvrtc if is_safe else nvrtc
    with safe_nvrtc.nvrtcCreateProgram("source", "name") as program:
        layer.nvrtcSetFlowCallback(program, raising(kind, []), None)
        words = standin.calls_of("nvrtcSetFlowCallback")[-1].words

        def compile_program(_):
            answers.append(standin.fire(words["callback"], words["payload"], 0, when=when) & 0xFFFF)
            return CANCELLED if answers[-1] else 0

        standin.handlers["nvrtcCompileProgram"] = compile_program
        with pytest.raises(kind):
            layer.nvrtcCompileProgram(program, *([[]] if is_safe else [0, None]))
        assert answers == [1]


@both_layers
@every_exception
@pytest.mark.parametrize("library", ["driver", "runtime"])
@pytest.mark.skipif("cuStreamBeginRecaptureToGraph" not in FUNCTIONS, reason="a newer function")
def test_a_recapture_callback_that_raises_fails_the_captured_call(standin, kind, is_safe, library):
    layer, answers = safe_driver if is_safe else driver, []
    if library == "driver":
        layer.cuStreamBeginRecaptureToGraph(16, 0, 32, raising(kind, []), None)
        given = standin.calls_of("cuStreamBeginRecaptureToGraph")[-1].words
    else:
        data = cubind.runtime.cudaGraphRecaptureCallbackData(callbackFunc=raising(kind, []))
        cubind.runtime.cudaStreamBeginRecaptureToGraph(16, 0, 32, data)
        given = standin.calls_of("cudaStreamBeginRecaptureToGraph")[-1].inputs["callbackData"]
    params = memory.allocate(TYPES["CUgraphNodeParams"], [{"type": 2}], standin.arena)

    def differ(_):
        words = given["userData"], 8, params, params, 1
        answers.append(standin.fire(given["callbackFunc"], *words, when="here") & 0xFFFF)
        return answers[-1]

    standin.handlers["cuMemsetD8Async"] = differ
    with pytest.raises(kind):
        layer.cuMemsetD8Async(64, 0, 1, 16)
    assert answers[0] != 0
    safe_driver.cuStreamEndCapture(16).detach()
