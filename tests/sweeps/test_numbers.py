"""Every integer and float parameter takes its whole range, and nothing beyond it."""

import math

import numpy
import pytest

import cubind
from examples import (
    Example,
    every_function_with,
    every_list,
    every_value,
    is_count,
    is_wrapped,
    keyword,
    python_name,
    value_type,
    values_of,
)
from standin.memory import limits


def is_integer(declared):
    return declared.kind == "int"


def assert_names(error, function, name):
    assert python_name(function) in str(error)
    assert keyword(function, name) in str(error)


@every_function_with(is_integer)
def test_the_limits_pass_and_their_neighbours_do_not(standin, function):
    for name in values_of(function, is_integer):
        least, most = limits(value_type(function, name))
        if is_count(function, name):
            least = 0
        elif name != "dataSize":
            for value in (least, most):
                sent = Example(cubind, function).sends(standin, **{name: value})
                assert sent.inputs[name] == value
        example = Example(cubind, function)
        for value in (least - 1, most + 1):
            assert_names(example.refuses(standin, OverflowError, **{name: value}), function, name)


@every_value(is_integer, per_type=True)
def test_an_integer_beyond_64_bits_is_refused(standin, function, name):
    example = Example(cubind, function)
    for value in (2**200, -(2**200)):
        assert_names(example.refuses(standin, OverflowError, **{name: value}), function, name)


@every_value(lambda declared: is_integer(declared) and not is_wrapped(declared), per_type=True)
def test_what_counts_as_an_integer(standin, function, name):
    example = Example(cubind, function)
    if function.name == "cudaDeviceUnregisterAsyncNotification":  # an object would die at once
        example.arguments["callback"] = example.values["callback"]
    value = example.values[name] if is_count(function, name) or name == "dataSize" else 3
    for given in (
        float(value),
        numpy.int8(value),
        numpy.uint64(value),
        cubind.driver.cuuint64_t(value),
    ):
        assert example.sends(standin, **{name: given}).inputs[name] == value
    with pytest.warns(DeprecationWarning, match=keyword(function, name)):
        assert example.sends(standin, **{name: value + 0.75}).inputs[name] == value
    for given, error in [(math.nan, ValueError), (math.inf, OverflowError), (1e30, OverflowError)]:
        assert_names(example.refuses(standin, error, **{name: given}), function, name)
    for given in ("3", b"3", [3], None, object()):
        assert_names(example.refuses(standin, TypeError, **{name: given}), function, name)


@pytest.mark.filterwarnings("error")
def test_a_fraction_is_refused_when_warnings_are_errors(standin):
    with pytest.raises(DeprecationWarning):
        cubind.driver.cuLaunchKernel(1, 1000 / 256, 1, 1, 1, 1, 1, 0, 0, 0, 0)
    assert standin.calls == []


@every_value(lambda declared: declared.kind == "float")
def test_floats(standin, function, name):
    example = Example(cubind, function)
    for given in (2, 0.5, -math.inf, numpy.float32(1.5)):
        assert example.sends(standin, **{name: given}).inputs[name] == given
    assert_names(example.refuses(standin, TypeError, **{name: "1"}), function, name)


@every_list(is_integer)
def test_list_items_keep_to_their_range(standin, function, name):
    example, (least, most) = Example(cubind, function), limits(function.parameters[name].target)
    head = example.values[name][:-1]
    if name != "dataSizes":
        for value in (least, most):
            assert example.sends(standin, **{name: [*head, value]}).inputs[name] == [*head, value]
    for value in (least - 1, most + 1):
        error = example.refuses(standin, OverflowError, **{name: [*head, value]})
        assert_names(error, function, name)


@every_value(lambda declared: is_integer(declared) and declared.signed, per_type=True)
def test_a_negative_number_is_passed_unless_it_is_a_count(standin, function, name):
    example = Example(cubind, function)
    if is_count(function, name):
        example.refuses(standin, OverflowError, **{name: -1})
    else:
        assert example.sends(standin, **{name: -1}).inputs[name] == -1
