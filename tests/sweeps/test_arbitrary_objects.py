"""Arbitrary Python objects, as any argument or member, give a result or an ordinary exception.

The stand-ins answer in C and read nothing, since an int is taken for a raw address.
"""

import contextlib
import copy
import ctypes
import functools

import numpy
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cubind
from cubind import driver
from examples import FUNCTIONS, Example, is_count, python_class
from records import RECORDS, places
from standin.shapes import Role
from test_handles import CLASSES

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")

ORDINARY = (TypeError, ValueError, OverflowError, BufferError, RuntimeError, MemoryError)
ORDINARY += (cubind.nvjitlink.nvJitLinkError,)
PROTOCOLS = ["__int__", "__index__", "__float__", "__fspath__", "__cuda_stream__", "__len__"]
PROTOCOLS += ["__call__", "__bool__", "__buffer__", "getPtr"]
SCALAR_TYPES = [ctypes.c_int, ctypes.c_char, ctypes.c_wchar, ctypes.c_double, ctypes.c_void_p]
SCALAR_TYPES += [ctypes.c_bool, ctypes.c_char_p, ctypes.c_longdouble]


class Refusal(Exception):
    pass


def answering(protocol, answer):
    def method(*_):
        if answer is Refusal:
            raise Refusal
        # What getPtr gives would be read, so it is a raw address.
        return str(answer) if protocol == "getPtr" else answer

    if protocol == "__cuda_array_interface__":
        method = property(method)
    return type("Odd", (), {protocol: method})()


LEAVES = st.one_of(
    st.sampled_from([None, True, ..., object(), int, len, Refusal, range(3), {1: 2}, {1}]),
    st.integers(-3, 70),
    st.sampled_from([-(2**31), 2**31, 2**32, 2**63 - 1, 2**63, 2**64 - 1, 2**64, -(2**63), 10**30]),
    st.floats(),
    st.text(st.characters(), max_size=4) | st.just("\ud800"),
    st.binary(max_size=70).flatmap(
        lambda data: st.sampled_from([bytearray(data), memoryview(data), memoryview(data)[::2]])
    ),
    st.binary(max_size=70).map(lambda data: bytes(bytearray(data))),
    st.builds(
        numpy.zeros,
        st.sampled_from([(), 0, 3, (2, 3)]),
        st.sampled_from(["u1", "i4", "u8", ">u8", "f2", "O", "U2", "M8[s]", "i4,f4"]),
    ),
    st.sampled_from(
        [numpy.int8(-1), numpy.float32(2), numpy.bool_(True), numpy.str_("a"), numpy.complex64(1)]
    ),
    st.sampled_from([*SCALAR_TYPES, ctypes.Structure, ctypes.c_int * 2, ctypes.CFUNCTYPE(None)]),
    st.sampled_from(
        [*SCALAR_TYPES, ctypes.c_int * 0, ctypes.CFUNCTYPE(None), ctypes.POINTER(ctypes.c_int)]
    ).map(lambda kind: kind()),
    st.sampled_from(CLASSES + [declared.name for declared in RECORDS]).map(
        lambda name: python_class(cubind, name)()
    ),
    st.sampled_from([*driver.CUjit_option, driver.CUstream, driver.CUresult, driver.cuInit]),
)
OBJECTS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        inner.map(lambda item: [item] * 3),
        st.tuples(inner, inner),
        st.tuples(st.tuples(inner), st.tuples(st.sampled_from([None, *SCALAR_TYPES]))),
        st.builds(answering, st.sampled_from([*PROTOCOLS, "__cuda_array_interface__"]), inner),
        inner.map(lambda item: answering("__cuda_array_interface__", {"data": item})),
    ),
    max_leaves=5,
)


def throwing(quick, thorough):
    """Makes a test of `body(standin, draw)`, in a quick and a thorough size."""

    def decorate(body):
        @pytest.mark.parametrize(
            "examples", [quick, pytest.param(thorough, marks=pytest.mark.matrix)]
        )
        def test(standin, examples):
            @settings(
                max_examples=examples,
                derandomize=True,
                database=None,
                deadline=None,
                suppress_health_check=list(HealthCheck),
            )
            @given(st.data())
            def run(data):
                body(standin, data.draw)

            run()

        return test

    return decorate


@functools.cache
def examples():
    found = [Example(cubind, function) for function in FUNCTIONS.values()]
    for example in found:
        for name, value in example.values.items():
            if example.function.parameters[name].kind == "handle":
                example.arguments[name] = value  # An int is never marked dead.
    return [example for example in found if example.arguments]


def is_too_large(example, name, thing):
    """Whether `thing` asks for gigabytes of output."""
    has_outputs = any(shape.count and shape.role is Role.OUT for shape in example.shapes.values())
    if (has_outputs and is_count(example.function, name)) or name in ("dataSize", "dataSizes"):
        for item in thing if isinstance(thing, list | tuple) else [thing]:
            with contextlib.suppress(Exception):
                if 2**16 < int(item) < 2**48:
                    return True
    return False


def is_wild_address(example, name, thing):
    """cubind reads the stream at a raw address, to learn where the call queues its work."""
    is_read = name == "pStream" and example.shapes[name].role is Role.IN_PLACE
    return is_read and isinstance(thing, int) and 0 < thing < 2**64


def throw(standin, example, changed):
    if not any(
        is_too_large(example, name, thing) or is_wild_address(example, name, thing)
        for name, thing in changed.items()
    ):
        with contextlib.suppress(*ORDINARY, Refusal):
            assert isinstance(example(**changed)[0], int)


@throwing(150, 5000)
def test_one_object_at_every_parameter(standin, draw):
    thing = draw(OBJECTS)
    with standin.native(draw(st.sampled_from([0, 1]))):
        for example in examples():
            for name in example.arguments:
                throw(standin, example, {name: thing})


@throwing(400, 20_000)
def test_several_objects_at_one_function(standin, draw):
    example = draw(st.sampled_from([found for found in examples() if len(found.arguments) > 2]))
    changed = draw(st.dictionaries(st.sampled_from(list(example.arguments)), OBJECTS))
    with standin.native():
        throw(standin, example, changed)


@throwing(100, 3000)
def test_one_object_at_every_member_and_constructor(standin, draw):
    thing = draw(OBJECTS)
    for name in CLASSES:
        with contextlib.suppress(*ORDINARY, Refusal):
            assert repr(python_class(cubind, name)(thing))
    for declared, members in every_place():
        record = python_class(cubind, declared.name)()
        for place in members:
            with contextlib.suppress(*ORDINARY, Refusal, AttributeError):
                place.set(record, thing)
        with contextlib.suppress(*ORDINARY):
            assert copy.copy(record).getPtr() != record.getPtr()


@functools.cache
def every_place():
    return [(declared, list(places(declared))) for declared in RECORDS]
