"""JIT and library options: every enumerator, in every function that takes them."""

import ctypes
import struct
import weakref

import numpy
import pytest

import cubind
from cubind import driver
from examples import TYPES, Example, every_parameter, to_python
from leaks import assert_no_leak, churn
from standin import memory
from standin.selectors import (
    ADDRESS,
    ADDRESSES,
    FLOAT,
    INT,
    LOG,
    STRINGS,
    UNSIGNED,
    selected_types,
    selector_enum,
)
from standin.shapes import Role, shapes

JIT = driver.CUjit_option
LOGS = [
    (JIT.CU_JIT_INFO_LOG_BUFFER, JIT.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES),
    (JIT.CU_JIT_ERROR_LOG_BUFFER, JIT.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES),
]
LISTS = [
    (JIT.CU_JIT_GLOBAL_SYMBOL_NAMES, JIT.CU_JIT_GLOBAL_SYMBOL_COUNT),
    (JIT.CU_JIT_GLOBAL_SYMBOL_ADDRESSES, JIT.CU_JIT_GLOBAL_SYMBOL_COUNT),
    (JIT.CU_JIT_REFERENCED_KERNEL_NAMES, JIT.CU_JIT_REFERENCED_KERNEL_COUNT),
    (JIT.CU_JIT_REFERENCED_VARIABLE_NAMES, JIT.CU_JIT_REFERENCED_VARIABLE_COUNT),
]

every_jit_list = every_parameter(lambda _, shape: shape.selector in ("options", "jitOptions"))
every_library_list = every_parameter(lambda _, shape: shape.selector == "libraryOptions")


def with_options(function, name, options):
    example = Example(cubind, function)
    shape = example.shapes[name]
    example.arguments |= {
        shape.count: len(options),
        shape.selector: list(options),
        name: list(options.values()),
    }
    return example


def slot(call, name, index):
    return call.words[name] + index * ADDRESS.size


@every_parameter(lambda _, shape: shape.role is Role.OPTION_VALUES)
def test_a_number_is_stored_in_its_slot(standin, function, name):
    enum = selector_enum(function, shapes(function)[name]).name
    for key, item in selected_types(enum).items():
        if item.kind in ("int", "enum"):
            value = max(item.values.values()) if item.values else memory.limits(item)[1]
            example = with_options(function, name, {key: to_python(cubind, item, value)})
            assert example.sends(standin).inputs[name] == [value], key
            example.refuses(standin, OverflowError, **{name: [2**64]})
            example.refuses(standin, TypeError, **{name: ["1"]})
            if item in (INT, UNSIGNED) and "library" not in name:
                example.refuses(standin, OverflowError, **{name: [2**32]})


def test_the_other_options_are_those_that_this_file_tests():
    others = {
        key
        for key, item in selected_types("CUjit_option").items()
        if item in (FLOAT, LOG, STRINGS, ADDRESSES)
    }
    assert others == {JIT.CU_JIT_WALL_TIME, *(key for key, _ in LOGS + LISTS)}


@every_jit_list
@pytest.mark.parametrize(("log_key", "size_key"), LOGS)
def test_a_log_is_filled_in_place(standin, function, name, log_key, size_key):
    log, size = bytearray(16), ctypes.c_uint(16)

    def write_log(call):
        assert call.inputs[name][1] == 16
        ctypes.memmove(call.inputs[name][0], b"oops\0", 5)
        memory.write(ADDRESS, slot(call, name, 1), 5, [])
        return 218  # A log matters most after a failure.

    standin.handlers[function.name] = write_log
    for given in (16, size):
        example = with_options(function, name, {log_key: log, size_key: given})
        assert example()[0] == 218
        assert example.arguments[name][0] is log and example.arguments[name][1] is given
    assert (log[:5], size.value) == (b"oops\0", 5)
    example.refuses(standin, cubind.LengthError, **{name: [log, 17]})
    example.refuses(standin, TypeError, **{name: [bytes(16), 16]})


@every_jit_list
def test_a_ctypes_float_receives_the_wall_time(standin, function, name):
    def write_time(call):
        ctypes.memmove(slot(call, name, 0), struct.pack("f", 2.5), 4)

    standin.handlers[function.name] = write_time
    elapsed = ctypes.c_float()
    for given in (0, 0.0, elapsed):
        with_options(function, name, {JIT.CU_JIT_WALL_TIME: given}).sends(standin)
    assert elapsed.value == 2.5


@every_jit_list
@pytest.mark.parametrize(("list_key", "count_key"), LISTS)
def test_lists_of_names_and_addresses(standin, function, name, list_key, count_key):
    if function.library == "runtime":
        pytest.skip("the runtime has no such option")
    declared, seen = selected_types("CUjit_option")[list_key], []
    items = [b"first", b"second"] if declared is STRINGS else [0x10, 0x20]
    standin.handlers[function.name] = lambda call: seen.append(
        memory.read_items(declared.target, call.inputs[name][0], 2)
    )
    example = with_options(function, name, {list_key: items, count_key: 2})
    example.sends(standin)
    assert seen == [items]
    example.refuses(standin, cubind.LengthError, **{name: [items, 3]})


@every_library_list
def test_the_function_table_is_passed_by_address(standin, function, name):
    prefix = "cuda" if function.library == "runtime" else "CU"
    declared, seen = TYPES[f"{prefix}libraryHostUniversalFunctionAndDataTable"], []
    table = to_python(cubind, declared, {"dataWindowSize": 9})
    key = driver.CUlibraryOption.CU_LIBRARY_HOST_UNIVERSAL_FUNCTION_AND_DATA_TABLE
    standin.handlers[function.name] = lambda call: seen.append(
        memory.read(declared, call.inputs[name][0])
    )
    with_options(function, name, {key: table}).sends(standin)
    assert seen[0]["dataWindowSize"] == 9


@pytest.mark.parametrize("as_int", [False, True], ids=["handle", "int"])
def test_a_link_state_keeps_its_options_until_it_is_destroyed(standin, as_int):
    log, size, elapsed = numpy.zeros(16, "u1"), ctypes.c_uint(16), ctypes.c_float()
    alive = weakref.ref(log)
    _, state = driver.cuLinkCreate(3, [*LOGS[0], JIT.CU_JIT_WALL_TIME], [log, size, elapsed])
    state = int(state) if as_int else state
    (create,) = standin.calls
    del log
    churn()
    assert alive() is not None
    assert create.read_inputs() == create.inputs

    def complete(_):
        memory.write(ADDRESS, slot(create, "optionValues", 1), 5, [])
        memory.write(FLOAT, slot(create, "optionValues", 2), 2.5, [])

    standin.handlers["cuLinkComplete"] = complete
    driver.cuLinkComplete(state)
    assert (size.value, elapsed.value) == (5, 2.5)
    driver.cuLinkDestroy(state)
    assert alive() is None


def test_a_link_leaks_nothing(standin):
    log = bytearray(16)

    def link():
        _, state = driver.cuLinkCreate(2, LOGS[0], [log, 16])
        driver.cuLinkAddData(state, 1, b"ptx", 3, b"name", 2, LOGS[1], [log, 16])
        driver.cuLinkAddFile(state, 1, b"path", 2, LOGS[1], [log, 16])
        driver.cuLinkDestroy(state)

    with standin.native():
        assert_no_leak(standin, link, [log])
