"""Every `void *` and every caller's buffer: its size, its writability and its forms."""

import array
import ctypes
import mmap

import numpy
import pytest

import cubind
from cubind import driver, nvrtc
from examples import FUNCTIONS, Example, every_parameter, keyword, python_name
from standin.shapes import REPORTED, Role

sized = every_parameter(lambda _, shape: shape.role in (Role.READ, Role.FILL))
each_sized_type = every_parameter(
    lambda _, shape: shape.role in (Role.READ, Role.FILL), per_type=True
)
filled = every_parameter(lambda _, shape: shape.role is Role.FILL)
unsized = every_parameter(lambda _, shape: shape.role in (Role.ADDRESS, Role.USER_DATA))
nvrtc_getters = pytest.mark.parametrize(
    "function",
    [f for f in FUNCTIONS.values() if f.library == "nvrtc" and f"{f.name}Size" in FUNCTIONS],
    ids=lambda function: function.name,
)


def address_of(buffer):
    if not isinstance(buffer, numpy.ndarray):
        buffer = numpy.frombuffer(buffer, "u1")
    return buffer.ctypes.data


def size_of(example, name):
    return example.shapes[name].length(example.values)


def read_only_buffers(size):
    frozen = numpy.zeros(size, "u1")
    frozen.flags.writeable = False
    mapped = mmap.mmap(-1, size, access=mmap.ACCESS_READ)
    return [memoryview(bytearray(size)).toreadonly(), frozen, mapped]


@sized
def test_a_short_buffer_is_refused(standin, function, name):
    example = Example(cubind, function, 16)
    size = size_of(example, name)
    for given in (
        bytearray(size - 1),
        bytearray(),
        numpy.zeros(size // 4 - 1, "u4"),
        ctypes.c_void_p(),
    ):
        error = example.refuses(standin, cubind.LengthError, **{name: given})
        assert python_name(function) in str(error) and keyword(function, name) in str(error)


@each_sized_type
def test_the_forms_of_a_buffer(standin, function, name):
    example = Example(cubind, function, 24)
    size = size_of(example, name)
    forms = [
        bytearray(size + 1),
        memoryview(bytearray(2 * size))[size:],
        array.array("i", range(size // 4)),
        (ctypes.c_char * size)(),
        numpy.zeros((2, size // 2), "u1"),
        numpy.zeros((2, size // 2), "u1", order="F"),
        numpy.zeros((), f"V{size}"),
    ]
    for given in forms:
        assert example.sends(standin, **{name: given}).words[name] == address_of(given)
    strided = numpy.zeros(2 * size, "u1")[::2]
    example.refuses(standin, (TypeError, ValueError, BufferError), **{name: strided})
    for given in (1.5, [0] * size, object(), driver.CUstream(1)):
        example.refuses(standin, TypeError, **{name: given})


@sized
def test_an_address_is_not_checked(standin, function, name):
    example, storage = Example(cubind, function), bytearray(64)
    address = address_of(storage)
    for given in (address, numpy.uint64(address), numpy.intp(address), driver.CUdeviceptr(address)):
        assert example.sends(standin, **{name: given}).words[name] == address


@filled
def test_a_read_only_buffer_is_not_written(standin, function, name):
    example = Example(cubind, function, 16)
    size = size_of(example, name)
    for given in read_only_buffers(size) + ([] if function.library == "nvrtc" else [bytes(size)]):
        example.refuses(standin, TypeError, **{name: given})


@filled
def test_python_objects_are_not_overwritten(standin, function, name):
    example = Example(cubind, function, 4)
    structured = numpy.zeros(8, [("number", "u8"), ("thing", "O")])
    for given in (numpy.array([None] * 8), (ctypes.py_object * 8)(), structured):
        example.refuses(standin, TypeError, **{name: given})
    for harmless in ("M8[s]", [("Odd", "u8")]):
        example.sends(standin, **{name: numpy.zeros(8, harmless)})


@every_parameter(
    lambda declared, shape: (
        shape.role is Role.READ or shape.role is Role.ADDRESS and declared.target.const
    )
)
def test_an_input_may_be_read_only(standin, function, name):
    example = Example(cubind, function, 8)
    for given in (*read_only_buffers(64), bytes(64)):
        assert example.sends(standin, **{name: given}).words[name] == address_of(given)


@unsized
def test_the_forms_of_an_address(standin, function, name):
    example, storage, scalar = Example(cubind, function), bytearray(128), numpy.zeros((), "V128")
    forms = [(None, 0), (2**64 - 1, 2**64 - 1), (numpy.int32(5), 5), (driver.CUdeviceptr(6), 6)]
    forms += [(storage, address_of(storage)), (scalar, address_of(scalar))]
    for given, address in forms:
        assert example.sends(standin, **{name: given}).words[name] == address
    assert ".value" in str(example.refuses(standin, TypeError, **{name: ctypes.c_void_p(5)}))
    for given in (-1, 2**64):
        example.refuses(standin, OverflowError, **{name: given})


def test_a_zero_dimensional_array_and_a_void_pointer_are_buffers(standin):
    number, pointer = numpy.array(7, "u8"), ctypes.c_void_p(9)
    driver.cuMemcpyHtoD(1, number, 8)
    driver.cuMemcpyHtoD(1, pointer, 8)
    assert [call.inputs["srcHost"][0] for call in standin.calls] == [7, 9]


@nvrtc_getters
def test_nvrtc_fills_bytes(standin, function):
    example = Example(cubind, function)
    *_, name = example.arguments
    text = b" " * int(REPORTED)
    assert example.sends(standin, **{name: text}).outputs[name] == text
    example.refuses(standin, cubind.LengthError, **{name: b" " * (REPORTED - 1)})


@nvrtc_getters
def test_nvrtc_never_writes_to_a_shared_bytes_object(standin, function):
    standin.reported = 1
    assert getattr(nvrtc, function.name)(1, b" " * 1) == (0,)
    assert b" "[0] == bytes([32])[0] == 32


@every_parameter(lambda _, shape: shape.count == "reported")
def test_a_failed_size_query_stops_the_call(standin, function, name):
    standin.fail(f"{function.name}Size", 3)
    try:
        status = Example(cubind, function)()[0]
    except cubind.nvjitlink.nvJitLinkError as error:
        status = error.status
    assert status == 3
    assert standin.calls_of(function.name) == []


COPIES = [
    pytest.param(function, name, id=function.name)
    for function in FUNCTIONS.values()
    for name, declared in function.parameters.items()
    if declared.target and declared.target.const and "srcHost" in declared.target.members
]


def host_copy(example, name, side):
    """A copy of 2 layers of 3 rows of 5 bytes, from an offset. Gives it and the bytes it spans."""
    declared = example.function.parameters[name].target
    copy = type(example.arguments[name])(WidthInBytes=5, Height=3)
    copy.srcMemoryType = copy.dstMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE
    members = {
        "MemoryType": driver.CUmemorytype.CU_MEMORYTYPE_HOST,
        "Pitch": 16,
        "XInBytes": 2,
        "Y": 1,
    }
    span = (1 + 2) * 16 + 2 + 5
    if "Depth" in declared.members:
        copy.Depth = 2
        members |= {"Height": 4, "Z": 1}
        span += (1 + 1) * 4 * 16
    for suffix, value in members.items():
        setattr(copy, side + suffix, value)
    return copy, span


@pytest.mark.parametrize(("function", "name"), COPIES)
@pytest.mark.parametrize("side", ["src", "dst"])
def test_the_host_buffer_of_a_pitched_copy_is_checked(standin, function, name, side):
    example = Example(cubind, function)
    copy, span = host_copy(example, name, side)
    setattr(copy, f"{side}Host", bytearray(span))
    example.sends(standin, **{name: copy})
    setattr(copy, f"{side}Host", bytearray(span - 1))
    example.refuses(standin, cubind.LengthError, **{name: copy})
    setattr(copy, f"{side}MemoryType", driver.CUmemorytype.CU_MEMORYTYPE_DEVICE)
    example.sends(standin, **{name: copy})


@pytest.mark.parametrize(("function", "name"), COPIES)
def test_a_pitched_copy_does_not_write_to_read_only_memory(standin, function, name):
    example = Example(cubind, function)
    copy, span = host_copy(example, name, "dst")
    copy.srcHost = bytes(span)
    for given in (bytes(span), numpy.array([None] * span)):
        with pytest.raises(TypeError):
            copy.dstHost = given
            example(**{name: copy})
    assert standin.calls == []
