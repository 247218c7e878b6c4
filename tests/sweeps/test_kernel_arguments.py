"""Every form of kernelParams and extra, in every function and struct that has them."""

import copy
import ctypes
import struct

import numpy
import pytest

import cubind
from cubind import driver
from examples import FUNCTIONS, Example, every_parameter, python_class
from leaks import assert_no_leak, churn
from records import RECORDS, every_member, places
from standin import memory
from standin.selectors import ADDRESS
from standin.shapes import Role

INTEGERS = [ctypes.c_int8, ctypes.c_int16, ctypes.c_int32, ctypes.c_int64, ctypes.c_longlong]
INTEGERS += [ctypes.c_uint8, ctypes.c_uint16, ctypes.c_uint32, ctypes.c_uint64, ctypes.c_size_t]
NOT_ADDRESSES = [b"abc", *(numpy.zeros(8, kind) for kind in ("f8", "i4", "?", "O"))]


class Pair(ctypes.Structure):
    _fields_ = (("number", ctypes.c_int), ("weight", ctypes.c_float))


class HasAddress:
    def __init__(self, data):
        self.storage = ctypes.create_string_buffer(data)

    def getPtr(self):
        return ctypes.addressof(self.storage)


def word(value):
    return struct.pack("Q", value)


def accepted():
    """Gives (value, type, the bytes that the kernel gets)."""
    for kind in INTEGERS:
        size = ctypes.sizeof(kind)
        yield -(2 ** (8 * size - 1)), kind, bytes(size - 1) + b"\x80"
        yield 2 ** (8 * size) - 1, kind, b"\xff" * size
        yield kind(5), kind, (5).to_bytes(size, "little")
        yield kind(6), None, (6).to_bytes(size, "little")
    yield 1.5, ctypes.c_float, struct.pack("f", 1.5)
    yield 3, ctypes.c_double, struct.pack("d", 3)
    yield ctypes.c_float(2.5), ctypes.c_float, struct.pack("f", 2.5)
    yield True, ctypes.c_bool, b"\1"
    yield b"x", ctypes.c_char, b"x"
    yield "\N{EURO SIGN}", ctypes.c_wchar, struct.pack("I", 0x20AC)
    yield 0x1230, ctypes.c_void_p, word(0x1230)
    yield ctypes.c_void_p(0x1230), ctypes.c_void_p, word(0x1230)
    yield driver.CUdeviceptr(4096), ctypes.c_void_p, word(4096)
    yield driver.CUdeviceptr(4096), None, word(4096)
    yield driver.CUtexObject(7), None, word(7)
    yield driver.CUstream(8), None, word(8)
    yield driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None, struct.pack("i", 2)
    yield driver.CUoffset3D(x=1, y=2, z=3), None, struct.pack("3Q", 1, 2, 3)
    yield driver.CUtensorMap(opaque=list(range(16))), None, struct.pack("16Q", *range(16))
    yield Pair(1, 2.0), None, struct.pack("if", 1, 2.0)
    yield (ctypes.c_int * 3)(1, 2, 3), None, struct.pack("3i", 1, 2, 3)
    yield HasAddress(b"y" * 300), None, b"y" * 300
    yield numpy.int32(9), ctypes.c_int64, word(9)
    for value in (numpy.int8(-1), numpy.float16(1), numpy.float64(2), numpy.complex64(1j)):
        yield value, None, value.tobytes()
    structured = numpy.array([(1, 2.0)], [("number", "i4"), ("weight", "f4")])[0]
    yield structured, None, struct.pack("if", 1, 2.0)
    held = HasAddress(b"")
    yield held, ctypes.c_void_p, word(held.getPtr())
    view = driver.CUdeviceptr(_ptr=0x1230)
    yield view, ctypes.c_void_p, word(0x1230)


def refused():
    for kind in INTEGERS:
        bits = 8 * ctypes.sizeof(kind)
        yield (2**bits,), (kind,), OverflowError
        yield (-(2 ** (bits - 1)) - 1,), (kind,), OverflowError
    yield (2**32 + 1,), (ctypes.c_int,), OverflowError
    yield (2**64,), (ctypes.c_void_p,), OverflowError
    for value, kind in [
        (1, None),
        (1.5, None),
        ("1", ctypes.c_int),
        (b"xy", ctypes.c_char),
        (1, int),
        (object(), ctypes.c_void_p),
    ]:
        yield (value,), (kind,), (TypeError, ValueError)
    yield (1, 2), (ctypes.c_int,), (TypeError, ValueError)
    yield (1,), (ctypes.c_int, ctypes.c_int), (TypeError, ValueError)


def pointed_at(address, expected):
    addresses = memory.read_items(ADDRESS, address, len(expected))
    return [ctypes.string_at(at, len(data)) for at, data in zip(addresses, expected, strict=True)]


def every_place(name):
    chosen = [
        pytest.param(d, p, id=d.name) for d in RECORDS for p in places(d) if p.path[-1] == name
    ]
    return pytest.mark.parametrize(("declared", "place"), chosen)


def every_launch(name):
    chosen = [function for function in FUNCTIONS.values() if name in function.parameters]
    return pytest.mark.parametrize("function", chosen, ids=lambda function: function.name)


@every_launch("kernelParams")
@pytest.mark.parametrize("count", [0, 1, 5, 400])
def test_values_and_types(standin, function, count):
    cases = (list(accepted()) * 8)[:count]
    values, types, expected = ([case[column] for case in cases] for column in range(3))
    seen = []
    standin.handlers[function.name] = lambda call: seen.append(
        pointed_at(call.words["kernelParams"], expected)
    )
    example, given = Example(cubind, function), (tuple(values), tuple(types))
    example.sends(standin, kernelParams=given)
    assert seen == [expected]
    with standin.native():
        assert_no_leak(
            standin,
            lambda: example(kernelParams=given),
            [v for v in values if type(v) not in (int, bool)],
        )


@every_launch("kernelParams")
def test_what_does_not_fit_is_refused(standin, function):
    example = Example(cubind, function)
    for values, types, error in refused():
        assert "kernelParams" in str(example.refuses(standin, error, kernelParams=(values, types)))
    given = ((Pair(),) * 300 + (2**32,), (None,) * 300 + (ctypes.c_int,))
    assert_no_leak(
        standin,
        lambda: example.refuses(standin, OverflowError, kernelParams=given) and None,
        given[0][:1],
        rounds=16,
    )


@every_parameter(lambda _, shape: shape.role is Role.KERNEL_ARGUMENTS)
def test_an_address_or_a_buffer_of_addresses(standin, function, name):
    example, table = Example(cubind, function), numpy.zeros(3, "u8")
    array = (ctypes.c_void_p * 2)()
    forms = [
        (0, 0),
        (None, 0),
        (table.ctypes.data,) * 2,
        (table, table.ctypes.data),
        (array, ctypes.addressof(array)),
    ]
    for given, address in forms:
        assert example.sends(standin, **{name: given}).words[name] == address
    example.sends(standin, **{name: struct.pack("2Q", 0, 0)})
    for given in NOT_ADDRESSES:
        example.refuses(standin, TypeError, **{name: given})


@every_member(lambda place: place.shape.role is Role.KERNEL_ARGUMENTS)
def test_a_member_takes_no_buffer_of_other_things(declared, place):
    record = python_class(cubind, declared.name)()
    for given in NOT_ADDRESSES:
        with pytest.raises(TypeError):
            place.set(record, given)


@every_launch("kernelParams")
def test_a_foreign_object_is_passed_uncopied_and_a_tensor_map_aligned(standin, function):
    foreign, seen = HasAddress(b"x"), []
    standin.handlers[function.name] = lambda call: seen.extend(
        memory.read_items(ADDRESS, call.words["kernelParams"], 3)
    )
    given = ((1, foreign, driver.CUtensorMap()), (ctypes.c_int8, None, None))
    Example(cubind, function).sends(standin, kernelParams=given)
    assert seen[1] == foreign.getPtr()
    assert seen[2] % 64 == 0


@every_place("kernelParams")
def test_a_member_keeps_its_arguments(declared, place):
    values, types, expected = zip(*accepted(), strict=True)
    original = python_class(cubind, declared.name)()
    place.set(original, (values, types))
    record = copy.copy(original)
    place.set(original, 0)
    del values, original
    churn()
    assert pointed_at(place.get(record), expected) == list(expected)
    for values, types, error in refused():
        if types == (None,):  # A plain number waits for the call, which may know its type.
            continue
        with pytest.raises(error):
            place.set(record, (values, types))
    assert pointed_at(place.get(record), expected) == list(expected)


def extra_list():
    packed, size = numpy.arange(4, dtype="u1"), ctypes.c_size_t(4)
    keys = driver.CU_LAUNCH_PARAM_BUFFER_POINTER, driver.CU_LAUNCH_PARAM_BUFFER_SIZE
    return [keys[0], packed, keys[1], size, driver.CU_LAUNCH_PARAM_END]


def read_extra(address):
    pointer_key, packed, size_key, size, end = memory.read_items(ADDRESS, address, 5)
    assert (pointer_key, size_key, end) == (1, 2, 0)
    return ctypes.string_at(packed, memory.read(ADDRESS, size))


@every_launch("extra")
def test_extra_as_a_list(standin, function):
    seen = []
    standin.handlers[function.name] = lambda call: seen.append(read_extra(call.words["extra"]))
    for given in (extra_list(), extra_list()[:-1]):
        Example(cubind, function).sends(standin, extra=given)
    assert seen == [b"\0\1\2\3"] * 2


@every_place("extra")
def test_a_member_keeps_its_extra(declared, place):
    record = python_class(cubind, declared.name)()
    place.set(record, extra_list())
    churn()
    assert read_extra(place.get(record)) == b"\0\1\2\3"
