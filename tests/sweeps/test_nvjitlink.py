"""What is particular to the convention of the nvjitlink module."""

import ctypes
import pickle

import pytest

import cubind
from cubind import nvjitlink


def test_the_error(standin):
    standin.handlers["nvJitLinkComplete"] = lambda call: 1
    with pytest.raises(nvjitlink.nvJitLinkError) as caught:
        nvjitlink.complete(1)
    for error in (
        caught.value,
        pickle.loads(pickle.dumps(caught.value)),
        nvjitlink.nvJitLinkError(1),
    ):
        assert error.status == nvjitlink.Result.ERROR_UNRECOGNIZED_OPTION
        assert str(error).startswith("ERROR_UNRECOGNIZED_OPTION (1)")


def test_results_are_bare(standin):
    standin.give("nvJitLinkVersion", major=13, minor=1)
    handle = nvjitlink.create(2, ["-arch=sm_80", b"-lto"])
    assert standin.calls[0].inputs["options"] == [b"-arch=sm_80", b"-lto"]
    assert isinstance(handle, int) and handle == standin.calls[0].outputs["handle"]
    assert nvjitlink.get_linked_cubin_size(handle) == standin.reported
    assert nvjitlink.complete(handle) is None
    assert nvjitlink.version() == (13, 1)


def test_options_may_be_an_address(standin):
    options = (ctypes.c_char_p * 1)(b"-lto")
    nvjitlink.create(1, ctypes.addressof(options))
    nvjitlink.create(0, 0)
    assert [call.inputs["options"] for call in standin.calls] == [[b"-lto"], []]


def test_a_count_above_the_options_is_refused(standin):
    with pytest.raises(cubind.LengthError):
        nvjitlink.create(4, ["-arch=sm_80"])
    assert standin.calls == []


def test_a_reused_address_is_not_mistaken_for_the_dead_handle(standin):
    first = nvjitlink.create(0, [])
    nvjitlink.destroy(first)
    second = nvjitlink.create(0, [])
    assert first == second
    with pytest.raises(nvjitlink.nvJitLinkError):
        nvjitlink.destroy(first)
    nvjitlink.destroy(second)
    assert len(standin.calls_of("nvJitLinkDestroy")) == 2


def test_a_failed_create_reports_the_log_and_destroys_its_handle(standin):
    standin.handlers["nvJitLinkCreate"] = lambda call: 1
    with pytest.raises(nvjitlink.nvJitLinkError, match="stand-in text"):
        nvjitlink.create(1, ["-no-such-option"])
    create, *_, destroy = standin.calls
    assert destroy.function.name == "nvJitLinkDestroy"
    assert destroy.inputs["handle"] == create.outputs["handle"]
    assert not any(call.gil_held for call in standin.calls)


def test_a_failed_create_without_a_handle_makes_no_other_call(standin):
    standin.handlers["nvJitLinkCreate"] = lambda call: call.give(handle=0) or 1
    with pytest.raises(nvjitlink.nvJitLinkError):
        nvjitlink.create(0, [])
    assert len(standin.calls) == 1
