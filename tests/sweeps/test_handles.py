"""Handles and scalar wrappers: their values, their types and their dead mark."""

import copy
import ctypes
import operator
import re

import pytest

import cubind
from cubind import driver, nvrtc, runtime
from examples import (
    FUNCTIONS,
    TYPES,
    Example,
    class_name,
    every_function_with,
    every_list,
    every_value,
    is_wrapped,
    keyword,
    python_class,
    python_name,
    value_type,
    values_of,
)
from lifetimes import DESTROYERS, dead_handle, destroy, is_destroyable, live_handle, status_of
from records import every_member
from standin.memory import limits

CLASSES = [name for name, found in TYPES.items() if is_wrapped(found) and name != "nvJitLinkHandle"]
OPAQUE = [name for name in CLASSES if TYPES[name].kind == "handle"]
# Where CUDA's documentation lets one handle stand for another.
STANDS_FOR = {("CUkernel", "CUfunction"), ("CUgreenCtx", "CUcontext")}

every_class = pytest.mark.parametrize("name", CLASSES)
every_destroyable = pytest.mark.parametrize("kind", DESTROYERS)


class Foreign:
    def __int__(self):
        return 0x77


def is_handle(declared):
    return declared.name in OPAQUE or declared.name == "CUdeviceptr"


def wrong_handles(kind):
    kind = class_name(kind)
    others = {class_name(name) for name in (*OPAQUE, "CUdeviceptr", "CUdevice")} - {kind}
    return [python_class(cubind, name)(2) for name in others if (name, kind) not in STANDS_FOR]


def another_handle(kind):
    return driver.CUmodule(2) if class_name(kind) == "CUevent" else driver.CUevent(2)


@every_class
def test_value_semantics(name):
    kind = python_class(cubind, name)
    is_number = name.startswith(("cuuint", "GL", "EGLint", "Vdp")) and TYPES[name].kind == "int"
    assert int(kind()) == 0 and bool(kind()) == bool(kind(0)) != is_number
    assert int(kind(5)) == operator.index(kind(init_value=5)) == int(kind(kind(5))) == 5
    assert kind(5) == kind(5) != kind(6) and kind(1) in {kind(1)}
    other = driver.CUevent if issubclass(kind, driver.CUstream) else driver.CUstream
    assert (kind(5) == 5) == is_number and kind(5) != other(5)
    assert copy.copy(kind(5)) == kind(5)
    text = "5" if TYPES[name].kind == "int" else "0x5"
    assert re.sub(r"_v\d", "", repr(kind(5))) == f"<{class_name(name)} {text}>"


@every_class
def test_range(name):
    kind, (least, most) = python_class(cubind, name), limits(TYPES[name])
    assert [int(kind(least)), int(kind(most))] == [least, most]
    for value in (least - 1, most + 1):
        with pytest.raises(OverflowError):
            kind(value)
    with pytest.raises(TypeError):
        kind("5")


@every_class
def test_storage(name):
    kind, size = python_class(cubind, name), TYPES[name].size
    handle = kind(5)
    assert ctypes.string_at(handle.getPtr(), size) == (5).to_bytes(size, "little")
    view = kind(_ptr=handle.getPtr())
    ctypes.memset(handle.getPtr(), 9, 1)
    assert (int(handle), int(view), view.getPtr()) == (9, 9, handle.getPtr())


@every_class
def test_subclass(name):
    class Tagged(python_class(cubind, name)):
        pass

    handle = Tagged(5)
    handle.tag = "mine"
    assert (int(handle), handle.tag) == (5, "mine")


def test_a_handle_is_made_from_any_other_and_frees_nothing(standin):
    assert (
        int(driver.CUfunction(driver.CUkernel(5))) == int(driver.CUstream(driver.CUevent(5))) == 5
    )
    driver.cuStreamCreate(0)
    assert [call.symbol for call in standin.calls] == ["cuStreamCreate"]


@every_function_with(is_handle)
def test_each_handle_parameter_is_checked(standin, function):
    for name in values_of(function, is_handle):
        example, declared = Example(cubind, function), value_type(function, name)
        error = example.refuses(standin, TypeError, **{name: another_handle(declared.name)})
        assert python_name(function) in str(error) and keyword(function, name) in str(error)
        assert example.sends(standin, **{name: None}).inputs[name] == 0


@every_value(is_handle, per_type=True)
def test_what_a_handle_parameter_takes(standin, function, name):
    example, kind = Example(cubind, function), value_type(function, name).name

    class Subclass(python_class(cubind, kind)):
        pass

    slot = ctypes.c_uint64(0x66)
    view = python_class(cubind, kind)(_ptr=ctypes.addressof(slot))
    forms = [(0x55, 0x55), (None, 0), (Foreign(), 0x77), (Subclass(0x88), 0x88), (view, 0x66)]
    if kind == "CUfunction":
        forms.append((driver.CUkernel(0x99), 0x99))
    for given, value in forms:
        assert example.sends(standin, **{name: given}).inputs[name] == value
    for given in (-1, 2**64):
        example.refuses(standin, OverflowError, **{name: given})


@every_value(is_handle, per_type=True)
def test_a_handle_of_another_type_is_refused(standin, function, name):
    example = Example(cubind, function)
    for given in (*wrong_handles(value_type(function, name).name), "1", b"1", object(), [1]):
        error = example.refuses(standin, TypeError, **{name: given})
        assert python_name(function) in str(error) and keyword(function, name) in str(error)


@every_list(is_handle, per_type=True)
def test_a_list_item_of_another_type_is_refused(standin, function, name):
    example = Example(cubind, function)
    for given in wrong_handles(function.parameters[name].target.name):
        example.refuses(standin, TypeError, **{name: [*example.arguments[name][:-1], given]})


@every_member(lambda place: is_handle(place.type))
def test_each_handle_member_is_checked(declared, place):
    with pytest.raises(TypeError):
        place.set(python_class(cubind, declared.name)(), another_handle(place.type.name))


@every_member(lambda place: is_handle(place.type), per_type=True)
def test_a_member_of_another_type_is_refused(declared, place):
    record = python_class(cubind, declared.name)()
    for given in wrong_handles(place.type.name):
        with pytest.raises(TypeError):
            place.set(record, given)
    for given, value in [(Foreign(), 0x77), (None, 0), (0x55, 0x55)]:
        place.set(record, given)
        assert int(place.get(record)) == value


@every_value(lambda declared: declared.name in ("CUstream", "cudaStream_t"))
def test_a_stream_takes_the_stream_protocol_before_int(standin, function, name):
    class Stream(Foreign):
        def __cuda_stream__(self):
            return (0, 0x1230)

    assert Example(cubind, function).sends(standin, **{name: Stream()}).inputs[name] == 0x1230


FREES = ("cuMemFree", "cuMemFreeAsync", "cuMemUnmap", "cuMemAddressFree", "cuIpcCloseMemHandle")


@every_value(lambda declared: declared.name == "CUdeviceptr")
def test_a_device_pointer_takes_the_array_interface_before_int(standin, function, name):
    class Array(Foreign):
        @property
        def __cuda_array_interface__(self):
            return {"data": (0x1230, False), "version": 3}

    example = Example(cubind, function)
    if function.name in FREES:  # the array's library would free the memory again
        with pytest.raises(TypeError, match="free"):
            example(**{name: Array()})
        assert standin.calls == []
    else:
        assert example.sends(standin, **{name: Array()}).inputs[name] == 0x1230


def assert_dead(standin, example, **changed):
    invalid = {
        "driver": driver.CUresult.CUDA_ERROR_INVALID_HANDLE,
        "runtime": runtime.cudaError_t.cudaErrorInvalidResourceHandle,
        "nvrtc": nvrtc.nvrtcResult.NVRTC_ERROR_INVALID_PROGRAM,
    }
    standin.calls.clear()
    if example.function.library in invalid:
        nones = [None] * len(example.output_names())
        assert example(**changed) == (invalid[example.function.library], *nones)
    else:
        assert status_of(example, **changed) != 0
    assert standin.calls == []


@every_function_with(is_destroyable)
def test_a_dead_handle_does_not_reach_the_library(standin, function):
    for name in values_of(function, is_destroyable):
        dead = dead_handle(value_type(function, name).name)
        assert_dead(standin, Example(cubind, function), **{name: dead})


@every_list(is_destroyable)
def test_a_dead_list_item_does_not_reach_the_library(standin, function, name):
    example, dead = Example(cubind, function), dead_handle(function.parameters[name].target.name)
    assert_dead(standin, example, **{name: [*example.arguments[name][:-1], dead]})


def handle_members(declared):
    """The names of a struct's handle inputs, other than arrays, which only some copies use."""
    members = declared.members.items()
    found = [name for name, member in members if is_destroyable(member.type)]
    return [name for name in found if not name.endswith(("_out", "Array", "gCtx"))]


@every_value(handle_members)
@pytest.mark.parametrize("dies", ["before assignment", "after assignment"])
def test_a_dead_member_does_not_reach_the_library(standin, function, name, dies):
    declared = value_type(function, name)
    for member in handle_members(declared):
        example, kind = Example(cubind, function), declared.members[member].type.name
        handle = live_handle(kind) if dies == "after assignment" else dead_handle(kind)
        setattr(example.arguments[name], member, handle)
        if dies == "after assignment":
            assert destroy(kind, handle) == 0
        assert_dead(standin, example)
        setattr(example.arguments[name], member, live_handle(kind))
        example.sends(standin)


@every_value(lambda declared: "srcMemoryType" in declared.members)
def test_a_dead_array_matters_only_to_a_copy_that_uses_it(standin, function, name):
    example, array = Example(cubind, function), live_handle("CUarray")
    reused = example.arguments[name]
    reused.srcMemoryType, reused.srcArray = driver.CUmemorytype.CU_MEMORYTYPE_ARRAY, array
    assert destroy("CUarray", array) == 0
    assert_dead(standin, example)
    reused.srcMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE
    example.sends(standin)


@every_destroyable
def test_a_failed_destroy_leaves_the_handle_alive(standin, kind):
    handle = live_handle(kind)
    standin.handlers[DESTROYERS[kind]] = lambda call: 1
    assert destroy(kind, handle) == 1
    standin.handlers.clear()
    assert destroy(kind, handle) == 0
    assert len(standin.calls_of(DESTROYERS[kind])) == 2


@every_destroyable
def test_copies_and_views_are_never_marked(standin, kind):
    handle = live_handle(kind)
    unmarked = [int(handle)]
    slot = ctypes.c_uint64(int(handle))
    if kind != "nvJitLinkHandle":
        unmarked += [type(handle)(_ptr=ctypes.addressof(slot)), type(handle)(int(handle))]
    assert destroy(kind, handle) == 0
    assert [destroy(kind, given) for given in unmarked + unmarked[:2]] == [0] * len(
        unmarked + unmarked[:2]
    )


@pytest.mark.parametrize(
    "name",
    [
        "cuMemFree",
        "cuMemFreeAsync",
        "cuMemRelease",
        "cuMemPoolDestroy",
        "cuUserObjectRelease",
        "cuDevicePrimaryCtxRelease",
        "cuCtxDetach",
        "cuIpcCloseMemHandle",
        "cudaMemPoolDestroy",
        "cudaUserObjectRelease",
    ],
)
def test_pointers_pools_and_counted_handles_are_never_marked(standin, name):
    example = Example(cubind, FUNCTIONS[name])
    assert example.sends(standin).inputs == example.sends(standin).inputs == example.values


def test_destroying_a_program_nulls_its_handle(standin):
    def null_it(call):
        ctypes.memset(call.words["prog"], 0, 8)

    standin.handlers["nvrtcDestroyProgram"] = null_it
    assert int(dead_handle("nvrtcProgram")) == 0
    assert int(dead_handle("CUstream")) == 0x5000
