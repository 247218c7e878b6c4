"""Every function of the libraries that have no tables: the GIL, failures and leaks, in both layers.

No test here knows what a parameter means. Each tries simple values until the bindings take one.
"""

import contextlib
import ctypes
import functools
import importlib
import inspect
import re

import pytest

import cubind
from described import LIBRARIES
from leaks import assert_no_leak
from standin import plain

UNKNOWN_STATUS = 12345
REFUSALS = (TypeError, ValueError, OverflowError)
VERSION_SUFFIX = r"_v\d+$"


def simple_values(module, message):
    """Also an object of each class that the refusal of an earlier value named."""
    classes = [getattr(module, word, None) for word in re.findall(r"\w+", message)]
    classes = [class_ for class_ in classes if isinstance(class_, type)]
    members = [
        member for class_ in classes for member in getattr(class_, "__members__", {}).values()
    ]
    makers = [class_ for class_ in classes if not hasattr(class_, "__members__")]
    plain_values = [0, "text", [], bytearray(64), print, None, 1, 2, 8]
    return [*(lambda value=value: value for value in plain_values + members), *makers]


def own_errors(name):
    module = importlib.import_module(f"cubind.{name}")
    found = [thing for thing in vars(module).values() if isinstance(thing, type)]
    return tuple(thing for thing in found if issubclass(thing, Exception))


class Sample:
    """A call of one function that reaches its symbol."""

    def __init__(self, layer, name, symbol):
        self.name, self.symbol, self.standin = name, symbol, plain.load(name)
        self.module = importlib.import_module(f"{layer}.{name}")
        self.function = function_for(self.module, name, symbol)
        if not self.function:
            assert is_omitted(name, symbol), f"{self.module.__name__} does not bind {symbol}"
            pytest.skip("the rules leave it out")
        parameters = inspect.signature(self.function).parameters.values()
        self.makers = {found.name: int for found in parameters if found.default is found.empty}
        self.find_arguments()

    def __call__(self):
        """A stub writes no output, which the bindings may notice."""
        with contextlib.suppress(cubind.PostCallError):
            return self.function(**{name: make() for name, make in self.makers.items()})

    def find_arguments(self):
        untried = {}
        while True:
            try:
                return self()
            except REFUSALS as error:
                named = [letters(name) for name in re.findall(r"argument '(\w+)'", str(error))]
                refused = next((name for name in self.makers if letters(name) in named), None)
                values = untried.setdefault(refused, simple_values(self.module, str(error)))
                if not refused or not values:
                    raise
                self.makers[refused] = values.pop(0)


def letters(name):
    """The same for a C name and its snake_case form."""
    return name.replace("_", "").lower()


def public_name(symbol):
    return re.sub(VERSION_SUFFIX, "", symbol)


def function_for(module, name, symbol):
    prefix = "".join(LIBRARIES[name].words["pythonic"])
    for spelling in (symbol, public_name(symbol)):
        if hasattr(module, spelling):
            return getattr(module, spelling)
    wanted = letters(public_name(symbol).removeprefix(prefix))
    found = (vars(module)[key] for key in module.__all__ if letters(key) == wanted)
    return next(found, None)


def has_word(name, symbol, word):
    return re.search(rf"\b{public_name(symbol)}\b.* {word}\b", LIBRARIES[name].rules) is not None


def is_omitted(name, symbol):
    return has_word(name, symbol, "omit")


def every_symbol(condition=lambda name, prototype: True):
    chosen = [
        pytest.param(name, symbol, id=symbol)
        for name in plain.PLAIN_LIBRARIES
        for symbol, prototype in plain.prototypes(name).items()
        if condition(name, prototype)
    ]
    assert chosen
    return pytest.mark.parametrize(("name", "symbol"), chosen)


both_layers = pytest.mark.parametrize("layer", ["cubind", "cubind.safe"])
sample_of = functools.cache(Sample)


@both_layers
@every_symbol()
def test_a_call_reaches_its_symbol_without_the_gil(layer, name, symbol):
    sample = sample_of(layer, name, symbol)
    sample.standin.take_record()
    sample()
    reached, calls_with_gil = sample.standin.take_record()
    assert symbol in reached
    assert calls_with_gil == 0


@both_layers
@every_symbol(plain.gives_status)
@pytest.mark.parametrize("status", [1, UNKNOWN_STATUS])
def test_a_failure_is_reported_and_no_output_is_read(layer, name, symbol, status):
    sample = sample_of(layer, name, symbol)
    errors = (cubind.CUDAError,) if layer == "cubind.safe" else own_errors(name)
    with sample.standin.failing(symbol, status):
        if errors:
            with pytest.raises(errors) as caught:
                sample()
            reported, outputs = caught.value.status, getattr(caught.value, "outputs", ())
        else:
            reported, *outputs = sample()
    assert reported == status
    assert (reported.name is None) == (status == UNKNOWN_STATUS)
    if not has_word(name, symbol, "valid_on_error"):
        assert [output for output in outputs if output is not None] == []


@every_symbol(plain.gives_status)
@pytest.mark.parametrize("status", [0, 1])
def test_a_call_leaks_nothing(standin, name, symbol, status):
    sample, errors = sample_of("cubind", name, symbol), own_errors(name)

    def call():
        with contextlib.suppress(*errors):
            sample()

    with standin.native(), sample.standin.failing(symbol, status):
        assert_no_leak(standin, call, rounds=16)


@pytest.mark.parametrize("name", plain.PLAIN_LIBRARIES)
def test_the_stand_in_sees_a_held_gil(name):
    standin = plain.load(name)
    symbol = next(s for s, found in plain.prototypes(name).items() if not found.writable)
    standin.take_record()
    ctypes.PyDLL(standin.library._name)[symbol]()
    assert standin.take_record() == ([symbol], 1)
