"""While a call runs without the GIL, another thread's changes raise or do not reach it."""

import contextlib
import ctypes
import functools

import pytest

import cubind
from cubind import driver
from examples import (
    FUNCTIONS,
    Example,
    every_function,
    every_list,
    every_parameter,
    every_value,
    value_type,
)
from leaks import churn
from lifetimes import DESTROYERS, destroy, is_destroyable, live_handle
from records import assigned_lists, holds_lists, places
from standin import memory
from standin.shapes import Role, matches
from test_handles import handle_members
from test_kernel_arguments import HasAddress, pointed_at
from test_options import LOGS, every_jit_list, with_options


@contextlib.contextmanager
def inputs_stay(standin, example):
    with standin.blocked(example.function.name, example) as (call, _):
        before = call.read_inputs()  # with what the stand-in wrote to in-out parameters
        yield call
        churn()
        assert call.read_inputs() == before


@every_parameter(
    lambda _, shape: (
        shape.role in (Role.READ, Role.FILL, Role.ADDRESS, Role.USER_DATA, Role.KERNEL_ARGUMENTS)
    )
)
def test_a_buffer_cannot_be_resized(standin, function, name):
    example = Example(cubind, function)
    buffer = example.arguments[name] = bytearray(128)
    with standin.blocked(function.name, example), pytest.raises(BufferError):
        buffer.extend(bytes(1 << 20))
    if function.name != "cuMemHostRegister" and example.shapes[name].role is not Role.USER_DATA:
        buffer.clear()


@every_parameter(lambda _, shape: shape.role is Role.TEXT)
def test_text_keeps_its_end(standin, function, name):
    example = Example(cubind, function)
    text = example.arguments[name] = bytearray(b"some text")
    with inputs_stay(standin, example), contextlib.suppress(BufferError):
        text.extend(b"x" * (1 << 20))


@every_list(memory.is_string)
def test_text_in_a_list_keeps_its_end(standin, function, name):
    example = Example(cubind, function)
    text = example.arguments[name][-1] = bytearray(b"some text")
    with inputs_stay(standin, example), contextlib.suppress(BufferError):
        text.extend(b"x" * (1 << 20))


@every_list(per_type=True)
@pytest.mark.parametrize("length", [3, 70])
def test_a_list_may_be_emptied(standin, function, name, length):
    example = Example(cubind, function, length)
    if memory.is_string(function.parameters[name].target):
        example.arguments[name] = [bytes(bytearray(text)) for text in example.values[name]]
    with inputs_stay(standin, example):
        example.arguments[name].clear()


@every_value(lambda declared: declared.kind == "record" and holds_lists(declared))
def test_a_list_member_may_be_reassigned(standin, function, name):
    declared = function.parameters[name].target
    for seed in range(60 if memory.node_arms(declared) else 1):
        example = Example(cubind, function, seed=seed)
        lists = list(assigned_lists(declared, example.arguments[name], example.values[name]))
        with inputs_stay(standin, example) if lists else contextlib.nullcontext():
            for holder, member, counts in lists:
                for changed, value in [(member, []), *((count, 1000) for count in counts)]:
                    with contextlib.suppress(RuntimeError, BufferError):
                        setattr(holder, changed, value)


@every_value(lambda declared: declared.kind == "record")
def test_no_member_can_be_assigned_while_a_call_points_at_the_struct(standin, function, name):
    example = Example(cubind, function)
    record = example.arguments[name]
    members = [
        place for place in places(value_type(function, name)) if place.shape.role is not Role.OUT
    ]
    is_copied = function.parameters[name].kind == "record"  # so a change cannot reach the call
    expect = contextlib.suppress if is_copied else functools.partial(pytest.raises, match="in use")
    with inputs_stay(standin, example):
        for place in members:
            with expect(RuntimeError):
                place.set(record, place.get(type(record)()))
    members[0].set(record, members[0].get(record))


@every_list(lambda item: item.kind == "record")
def test_the_members_of_a_list_item_may_be_reassigned(standin, function, name):
    example = Example(cubind, function)
    record = example.arguments[name][-1]
    with inputs_stay(standin, example):
        for place in places(function.parameters[name].target):
            with contextlib.suppress(RuntimeError):
                place.set(record, place.get(type(record)()))


@every_jit_list
def test_a_log_among_the_options_cannot_be_resized(standin, function, name):
    log = bytearray(16)
    example = with_options(function, name, dict(zip(LOGS[0], [log, 16], strict=True)))
    with inputs_stay(standin, example):
        example.arguments[name].clear()
        with pytest.raises(BufferError):
            log.clear()


@every_value(lambda declared: "srcHost" in declared.members)
def test_a_buffer_member_may_be_reassigned(standin, function, name):
    example, buffer = Example(cubind, function), bytearray(8)
    copy = example.arguments[name] = type(example.arguments[name])(srcHost=buffer)
    with inputs_stay(standin, example):
        with contextlib.suppress(RuntimeError, BufferError):
            copy.srcHost = 0
        with pytest.raises(BufferError):
            buffer.clear()


@every_value(lambda declared: "kernelParams" in declared.members)
def test_kernel_arguments_in_a_member_may_be_reassigned(standin, function, name):
    example, expected = Example(cubind, function), [b"\7\0\0\0", b"foreign"]
    params = example.arguments[name]
    params.kernelParams = ((7, HasAddress(b"foreign")), (ctypes.c_int, None))
    with inputs_stay(standin, example) as call:
        with contextlib.suppress(RuntimeError, BufferError):
            params.kernelParams = 0
        churn()
        assert pointed_at(call.inputs[name]["kernelParams"], expected) == expected


def test_kernel_arguments_in_a_list_may_be_dropped(standin):
    example, expected = Example(cubind, FUNCTIONS["cuLaunchKernel"]), [b"\7" + bytes(7), b"foreign"]
    values = [driver.CUdeviceptr(7), HasAddress(b"foreign")]
    example.arguments["kernelParams"] = (values, [None, None])
    with standin.blocked("cuLaunchKernel", example) as (call, _):
        values.clear()
        churn()
        assert pointed_at(call.words["kernelParams"], expected) == expected


def assert_not_destroyed_meanwhile(standin, example, kind, handle):
    with standin.blocked(example.function.name, example):
        standin.calls.clear()
        with pytest.raises(RuntimeError):
            destroy(kind, handle)
        assert standin.calls == []
    if not example.function.name.startswith((DESTROYERS[kind], "cuCoredumpDeregister")):
        assert destroy(kind, handle) == 0


@every_value(is_destroyable, per_type=True)
def test_a_handle_in_use_cannot_be_destroyed(standin, function, name):
    example, kind = Example(cubind, function), value_type(function, name).name
    handle = example.arguments[name] = live_handle(kind)
    assert_not_destroyed_meanwhile(standin, example, kind, handle)


@every_list(is_destroyable)
def test_a_list_item_in_use_cannot_be_destroyed(standin, function, name):
    example, kind = Example(cubind, function), function.parameters[name].target.name
    assert_not_destroyed_meanwhile(standin, example, kind, example.arguments[name][-1])


@every_value(handle_members)
def test_a_member_in_use_cannot_be_destroyed(standin, function, name):
    declared = value_type(function, name)
    for member in handle_members(declared):
        example, kind = Example(cubind, function), declared.members[member].type.name
        handle = live_handle(kind)
        setattr(example.arguments[name], member, handle)
        assert_not_destroyed_meanwhile(standin, example, kind, handle)


@every_function(lambda f: matches("nvrtcCompileProgram nvJitLinkAdd* nvJitLinkComplete", f.name))
def test_a_call_that_changes_a_program_or_a_linker_has_it_alone(standin, function):
    example = Example(cubind, function)
    name, declared = next(iter(function.parameters.items()))
    handle = example.arguments[name] = live_handle(declared.name)
    with standin.blocked(function.name, example):
        standin.calls.clear()
        for other in FUNCTIONS.values():
            if name in other.parameters and other.parameters[name].name == declared.name:
                with pytest.raises(RuntimeError, match="in use"):
                    Example(cubind, other)(**{name: handle})
        assert standin.calls == []
        example.sends(standin, **{name: live_handle(declared.name)})
    example.sends(standin)


@every_list(lambda item: item.kind in ("int", "handle"), per_type=True)
def test_an_item_that_empties_its_list_while_it_is_converted(standin, function, name):
    example = Example(cubind, function, 70)

    class Vandal:
        def __index__(self):
            items.clear()
            churn()
            return example.values[name][0]

    items = [Vandal(), *(value + 0 for value in example.values[name][1:])]
    with contextlib.suppress(RuntimeError):
        assert example.wrong_inputs(example.sends(standin, **{name: items})) == {}
