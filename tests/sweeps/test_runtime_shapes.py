"""Kinds of argument that only the runtime and the graphics headers have."""

import ctypes
from types import SimpleNamespace

import numpy
import pytest

import cubind
from cubind import driver, runtime
from examples import FUNCTIONS, Example, every_parameter, every_value, python_class
from lifetimes import dead_handle
from records import every_member
from standin.shapes import Role, matches

INVALID_HANDLE, FLOAT = 400, 0x20
COPIES_3D = ["cudaMemcpy3D", "cudaMemcpy3DAsync", "cudaMemcpy3DPeer", "cudaGraphAddMemcpyNode"]


class GpuArray:
    __cuda_array_interface__ = {"data": (0x7F00, False), "shape": (99,), "typestr": "<f4"}


@every_parameter(lambda _, shape: shape.role is Role.KERNEL)
def test_a_kernel_is_a_handle_or_the_address_of_its_stub(standin, function, name):
    example = Example(cubind, function)
    for given in (0x50, runtime.cudaKernel_t(0x50), driver.CUfunction(0x50)):
        assert example.sends(standin, **{name: given}).words[name] == 0x50
    for given in (driver.CUstream(0x50), "name", bytearray(8)):
        example.refuses(standin, TypeError, **{name: given})


@every_member(lambda place: place.shape.role is Role.KERNEL)
def test_a_kernel_in_a_struct_reads_as_an_int(declared, place):
    record = python_class(cubind, declared.name)()
    for given in (0x50, runtime.cudaKernel_t(0x50), driver.CUfunction(0x50)):
        place.set(record, given)
        assert type(place.get(record)) is int and place.get(record) == 0x50
    with pytest.raises(TypeError):
        place.set(record, driver.CUstream(0x50))


@every_value(lambda declared: declared.name == "dim3")
def test_dimensions(standin, function, name):
    example = Example(cubind, function)
    forms = [
        (7, (7, 1, 1)),
        (numpy.int32(7), (7, 1, 1)),
        ((7, 8), (7, 8, 1)),
        ([7, 8, 9], (7, 8, 9)),
        (numpy.array([7, 8]), (7, 8, 1)),
        (runtime.dim3(y=8), (1, 8, 1)),
    ]
    for given, sizes in forms:
        assert tuple(example.sends(standin, **{name: given}).inputs[name].values()) == sizes
    for given in ((), (1, 2, 3, 4)):
        example.refuses(standin, cubind.LengthError, **{name: given})
    example.refuses(standin, OverflowError, **{name: (1, -1)})
    for given in ("7", None, runtime.cudaExtent()):
        example.refuses(standin, TypeError, **{name: given})


def test_dimensions_as_members():
    config = runtime.cudaLaunchConfig_t(gridDim=(2, 3))
    assert (config.gridDim.x, config.gridDim.y, config.gridDim.z) == (2, 3, 1)
    assert (config.blockDim.x, config.blockDim.y, config.blockDim.z) == (1, 1, 1)


def test_the_makers():
    extent, place = runtime.make_cudaExtent(1, 2, d=3), runtime.make_cudaPos(4, 5, z=6)
    assert (extent.width, extent.height, extent.depth) == (1, 2, 3)
    assert (place.x, place.y, place.z) == (4, 5, 6)
    data = numpy.zeros(4)
    pitched = runtime.make_cudaPitchedPtr(data, p=7, xsz=8, ysz=9)
    assert (pitched.ptr, pitched.pitch, pitched.xsize, pitched.ysize) == (data.ctypes.data, 7, 8, 9)


@every_parameter(lambda _, shape: "pitch" in shape.count)
def test_the_last_row_needs_no_padding(standin, function, name):
    pitches = {name: 16 for name in function.parameters if "pitch" in name}
    example = Example(cubind, function, width=5, height=3, **pitches)
    example.sends(standin, **{name: bytearray(2 * 16 + 5)})
    example.refuses(standin, cubind.LengthError, **{name: bytearray(2 * 16 + 4)})
    huge = dict.fromkeys(pitches, 2**63)
    example.refuses(standin, cubind.LengthError, **huge, **{name: bytearray(64)})


@pytest.mark.parametrize("name", COPIES_3D)
@pytest.mark.parametrize("side", ["src", "dst"])
def test_a_buffer_in_a_3d_copy(standin, name, side):
    example = Example(cubind, FUNCTIONS[name])
    (parameter,) = {"p", "pCopyParams"} & example.arguments.keys()
    copy = type(example.arguments[parameter])(extent=runtime.make_cudaExtent(5, 3, 2))
    example.arguments[parameter] = copy
    setattr(copy, f"{side}Pos", runtime.make_cudaPos(2, 1, 1))
    span = (1 + 1) * 4 * 16 + (1 + 2) * 16 + 2 + 5

    def give(memory):
        setattr(copy, f"{side}Ptr", runtime.make_cudaPitchedPtr(memory, 16, 5, 4))

    standin.give("cuArray3DGetDescriptor", pArrayDescriptor={"Format": FLOAT, "NumChannels": 2})
    other = "dstArray" if side == "src" else "srcArray"
    for array, more in (0x50, (2 + 5) * 7), (None, 0):  # x and the width count items of 8 bytes
        setattr(copy, other, array)
        give(bytearray(span + more - 1))
        assert f"{side}Ptr" in str(example.refuses(standin, cubind.LengthError))
        give(bytearray(span + more))
        example.sends(standin)
    setattr(copy, other, dead_handle("CUarray"))
    standin.calls.clear()
    assert (example()[0], standin.calls) == (INVALID_HANDLE, [])
    setattr(copy, other, None)
    give(bytes(span))
    if side == "src":
        example.sends(standin)
    else:
        example.refuses(standin, TypeError)


def test_the_width_of_a_memset_node_is_in_elements(standin):
    example = Example(cubind, FUNCTIONS["cudaGraphAddMemsetNode"])
    fill = runtime.cudaMemsetParams(
        dst=bytearray(32 + 12), pitch=32, elementSize=4, width=3, height=2
    )
    example.sends(standin, pMemsetParams=fill)
    fill.dst = bytearray(32 + 11)
    example.refuses(standin, cubind.LengthError, pMemsetParams=fill)


@every_parameter(
    lambda declared, shape: (
        shape.count
        and declared.target.size == 8
        and (
            declared.target.kind == "pointer"
            and declared.target.target.kind == "void"
            and shape.role is Role.IN
        )
    )
)
def test_a_list_of_buffers(standin, function, name):
    example = Example(cubind, function)
    example.arguments["sizes"] = [4, 8, 16]
    data = numpy.zeros(16, "u1")
    call = example.sends(standin, **{name: [driver.CUdeviceptr(0x50), GpuArray(), data]})
    assert call.inputs[name] == [0x50, 0x7F00, data.ctypes.data]
    example.refuses(standin, cubind.LengthError, **{name: [0x50, 0x60, data[:15]]})
    frozen = {name: [0x50, 0x60, bytes(16)]}
    if matches("*.dsts *Discard*", f"{function.name}.{name}"):
        example.refuses(standin, TypeError, **frozen)
    else:
        example.sends(standin, **frozen)


@every_parameter(lambda _, shape: shape.role is Role.IN_PLACE)
def test_a_pointer_to_a_handle(standin, function, name):
    example = Example(cubind, function)
    handle, slot = example.arguments[name], ctypes.c_uint64(0x50)
    assert example.sends(standin).words[name] == handle.getPtr()
    assert example.sends(standin, **{name: ctypes.addressof(slot)}).inputs[name] == 0x50
    assert example.sends(standin, **{name: None}).words[name] == 0
    for given in (driver.CUevent(0x50), "handle"):
        example.refuses(standin, TypeError, **{name: given})
    example.refuses(standin, TypeError, **{name: SimpleNamespace(getPtr=lambda: "0x50")})
    example.refuses(standin, OverflowError, **{name: SimpleNamespace(getPtr=lambda: -1)})


@pytest.mark.parametrize("name", ["cu", "cuda"])
def test_a_dead_plane_of_a_frame_does_not_reach_the_library(standin, name):
    example = Example(cubind, FUNCTIONS[f"{name}EGLStreamProducerPresentFrame"])
    example.arguments["eglframe"].frame.pArray = [0x50, 0, dead_handle("CUarray")]
    standin.calls.clear()
    assert example() == (INVALID_HANDLE,)
    assert standin.calls_of(example.function.name) == []


def test_handles_pass_both_ways_in_lists_and_structs(standin):
    _, ours = runtime.cudaGraphAddEmptyNode(0x10, None, 0)
    _, drivers = driver.cuGraphAddEmptyNode(0x10, None, 0)
    for add in (runtime.cudaGraphAddEmptyNode, driver.cuGraphAddEmptyNode):
        add(0x10, [ours, drivers], 2)
        assert [int(ours), int(drivers)] in standin.calls[-1].inputs.values()
    _, array = runtime.cudaMallocArray(runtime.cudaChannelFormatDesc(), 1, 1, 0)
    assert driver.CUDA_MEMCPY2D(srcArray=array).srcArray is array
    assert runtime.cudaMemcpy3DParms(srcArray=driver.CUarray(0x50)).srcArray == driver.CUarray(0x50)
    assert driver.cuArrayDestroy(array) == (0,)
    assert runtime.cudaFreeArray(array) == (INVALID_HANDLE,)
