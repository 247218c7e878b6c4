"""Every list parameter: its forms, and a count above its length."""

import ctypes

import numpy
import pytest

import cubind
from examples import (
    FUNCTIONS,
    ONE_OR_A_LIST,
    Example,
    every_function,
    every_list,
    keyword,
    python_name,
)
from leaks import churn
from standin.shapes import Role, shapes

# CUDA documents NULL for these as "the default for every item".
OPTIONAL = ("edgeData", "dependencyData")


def is_number(item):
    return item.kind in ("int", "enum", "handle", "float")


def dtype(item):
    return f"{'f' if item.kind == 'float' else 'i' if item.signed else 'u'}{item.size}"


def test_the_length_error_is_both_kinds():
    assert issubclass(cubind.LengthError, RuntimeError)
    assert issubclass(cubind.LengthError, ValueError)


@every_list()
def test_a_list_shorter_than_its_count_is_refused(standin, function, name):
    for length in (3, 4, 70):
        example = Example(cubind, function, length)
        error = example.refuses(standin, cubind.LengthError, **{name: example.arguments[name][:-1]})
        assert python_name(function) in str(error) and keyword(function, name) in str(error)


@every_list()
def test_no_list_at_all(standin, function, name):
    example = Example(cubind, function)
    if name in OPTIONAL:
        assert example.sends(standin, **{name: None}).words[name] == 0
    else:
        example.refuses(standin, cubind.LengthError, **{name: None})
    if example.shapes[name].count_names:
        Example(cubind, function, 0).sends(standin, **{name: None})


@every_list(per_type=True)
def test_only_the_first_count_items_are_read(standin, function, name):
    example = Example(cubind, function)
    items = example.arguments[name]
    for given in (tuple(items), [*items, *items], [*items, object()]):
        before = list(given)
        assert example.wrong_inputs(example.sends(standin, **{name: given})) == {}
        assert all(now is then for now, then in zip(given, before, strict=True))


@every_list(per_type=True)
def test_other_things_are_not_lists(standin, function, name):
    example = Example(cubind, function)
    items = example.arguments[name]
    # Where one item may stand for a list, it is too few for the count.
    error = (TypeError, cubind.LengthError) if function.name in ONE_OR_A_LIST else TypeError
    for given in (iter(items), dict.fromkeys(range(9)), 1.5):
        example.refuses(standin, error, **{name: given})
    for given in ("abcdefgh", [object()] * len(items)):
        example.refuses(standin, TypeError, **{name: given})


@every_list(is_number, per_type=True)
def test_items_may_be_plain_numbers_or_a_numpy_array(standin, function, name):
    example, item = Example(cubind, function), function.parameters[name].target
    values = example.values[name]
    array = numpy.array(values, dtype(item))
    for given in (values, array, numpy.repeat(array, 2)[::2]):
        assert example.sends(standin, **{name: given}).inputs[name] == values
    example.refuses(standin, cubind.LengthError, **{name: array[:-1]})


@every_list(lambda item: item.kind == "int" and item.size == 8, per_type=True)
def test_a_numpy_array_of_another_type_is_never_reinterpreted(standin, function, name):
    example = Example(cubind, function)
    values = [12] * len(example.values[name])
    for other in ("u4", ">u8", "f8"):
        try:
            sent = example.sends(standin, **{name: numpy.array(values * 2, other)}).inputs[name]
        except TypeError:
            continue
        assert sent == values


@every_list(lambda item: item.kind == "record")
def test_struct_items_of_another_type_are_refused(standin, function, name):
    example = Example(cubind, function)
    given = [*example.arguments[name][:-1], cubind.driver.CUuuid()]
    example.refuses(standin, TypeError, **{name: given})


@pytest.mark.parametrize(
    ("function", "name"),
    [
        pytest.param(function, name, id=f"{function.name}.{name}")
        for function in FUNCTIONS.values()
        for name, shape in shapes(function).items()
        if shape.role is Role.UPDATE
    ],
)
def test_what_cuda_writes_to_a_struct_reaches_the_caller(standin, function, name):
    example = Example(cubind, function)

    def overwrite(call):
        ctypes.memset(call.words[name], 5, 1)

    standin.handlers[function.name] = overwrite
    given = example.arguments[name]
    if hasattr(given, "host"):  # CUDA gets a copy of a host node's struct, and only reads that
        given = type(given)()
    example.sends(standin, **{name: given})
    assert ctypes.string_at((given[0] if isinstance(given, list) else given).getPtr(), 1) == b"\5"


@every_function(lambda function: function.name in ONE_OR_A_LIST and "Color" not in function.name)
def test_one_item_needs_no_list(standin, function):
    one, two = Example(cubind, function, 1), Example(cubind, function, 2)
    (name,) = (name for name, given in one.arguments.items() if isinstance(given, list))
    alone = {name: one.arguments[name][0]}
    assert one.wrong_inputs(one.sends(standin, **alone)) == {}
    two.refuses(standin, cubind.LengthError, **alone)


@pytest.mark.parametrize(
    "function",
    [f for f in FUNCTIONS.values() if any(s.role is Role.OUT for s in shapes(f).values())],
    ids=lambda function: function.name,
)
def test_results_outlive_the_call_and_the_drivers_memory(standin, function):
    example = Example(cubind, function)
    result = example()
    (call,) = standin.calls_of(function.name)
    standin.take_back_loans()
    with standin.native(1):
        for _ in range(3):
            try:
                Example(cubind, function, seed=1)()
            except cubind.nvjitlink.nvJitLinkError:
                pass
    held = churn()
    assert example.wrong_outputs(call, result) == {}
    del held
