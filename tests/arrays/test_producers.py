"""Reading another library's array, by each protocol and in each place that takes one."""

import ctypes
import gc
import sys
from fractions import Fraction

import numpy as np
import pytest

import dlpack
import producers
from cubind import LengthError, driver, runtime, safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from dlpack import CPU, CUDA, MANAGED, PINNED, ROCM
from processes import succeeds
from producers import ALL, DLPACKS, TABLES, each
from standin import memory
from standin.selectors import ADDRESS

INT32, INT64, FLOAT32 = (dlpack.INT, 32, 1), (dlpack.INT, 64, 1), (dlpack.FLOAT, 32, 1)


@pytest.fixture(autouse=True)
def every_export_ends_once(standin):
    producers.exports.clear()
    standin.handlers["cuFuncGetParamCount"] = lambda call: call.give(paramCount=1)
    standin.handlers["cuKernelGetParamCount"] = standin.handlers["cuFuncGetParamCount"]
    for name in ("cuFuncGetParamInfo", "cuKernelGetParamInfo"):
        standin.handlers[name] = lambda c: c.inputs["paramIndex"] or c.give(paramSize=8)
    yield
    cu.cuInit(0)  # lets go of what the work has kept
    gc.collect(0)
    assert (producers.exports, producers.misuses) == ({}, [])


def seen(standin, name, pick, action):
    """What `pick` finds in the call, while CUDA is in it."""
    found = []
    standin.handlers[name] = lambda call: found.append(pick(call))
    action()
    return found.pop()


def first_argument(table):
    return memory.read(ADDRESS, memory.read(ADDRESS, table))


def as_device_pointer(standin, cu, rt, array):
    cu.cuMemsetD8(array, 0, 8)
    return standin.calls_of("cuMemsetD8")[-1].words["dstDevice"]


def as_void_pointer(standin, cu, rt, array):
    rt.cudaMemset(array, 0, 8)
    return standin.calls_of("cudaMemset")[-1].words["devPtr"]


def as_unsized_pointer(standin, cu, rt, array):
    cu.cuTensorMapReplaceAddress(cu.CUtensorMap(), array)
    return standin.calls_of("cuTensorMapReplaceAddress")[-1].words["globalAddress"]


def as_list_item(standin, cu, rt, array):
    if not hasattr(cu, "cuMemDiscardBatchAsync"):
        pytest.skip("needs CUDA 13")
    count = {"count": 1} if cu is driver else {}
    cu.cuMemDiscardBatchAsync([array], [8], **count, flags=0, hStream=0)
    rt.cudaMemDiscardBatchAsync([array], [8], **count, flags=0, stream=0)
    (address,) = standin.calls_of("cuMemDiscardBatchAsync")[-1].inputs["dptrs"]
    assert standin.calls_of("cudaMemDiscardBatchAsync")[-1].inputs["dptrs"] == [address]
    return address


def as_member(standin, cu, rt, array):
    copy = cu.CUDA_MEMCPY2D(srcMemoryType=cu.CUmemorytype.CU_MEMORYTYPE_DEVICE, srcDevice=array)
    copy.WidthInBytes, copy.Height = 8, 1
    cu.cuMemcpy2D(copy)
    return standin.calls_of("cuMemcpy2D")[-1].inputs["pCopy"]["srcDevice"]


def as_void_member(standin, cu, rt, array):
    pitched = rt.cudaPitchedPtr(ptr=array, pitch=8, xsize=8, ysize=1)
    rt.cudaMemset3D(pitched, 0, rt.cudaExtent(width=8, height=1, depth=1))
    return standin.calls_of("cudaMemset3D")[-1].inputs["pitchedDevPtr"]["ptr"]


def launched(standin, cu, arguments):
    return seen(
        standin,
        "cuLaunchKernel",
        lambda call: first_argument(call.words["kernelParams"]),
        lambda: cu.cuLaunchKernel(16, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0),
    )


def as_flat_argument(standin, cu, rt, array):
    return launched(standin, cu, (array,))


def as_untyped_argument(standin, cu, rt, array):
    return launched(standin, cu, ((array,), (None,)))


def as_typed_argument(standin, cu, rt, array):
    return launched(standin, cu, ((array,), (ctypes.c_void_p,)))


def as_node_argument(standin, cu, rt, array):
    params = cu.CUDA_KERNEL_NODE_PARAMS(func=16, kernelParams=(array,))
    return seen(
        standin,
        "cuGraphKernelNodeSetParams",
        lambda call: first_argument(call.inputs["nodeParams"]["kernelParams"]),
        lambda: driver.cuGraphKernelNodeSetParams(32, params),
    )


KERNEL_PLACES = [as_flat_argument, as_untyped_argument, as_typed_argument, as_node_argument]
SIZED_PLACES = [as_device_pointer, as_void_pointer, as_list_item, as_member, as_void_member]
PLACES = [*SIZED_PLACES, as_unsized_pointer, *KERNEL_PLACES]
each_layer = pytest.mark.parametrize("layer", [(driver, runtime), (cu, rt)], ids=["status", "safe"])


@each(ALL)
@each_layer
@pytest.mark.parametrize("place", PLACES)
def test_cuda_gets_the_first_item_and_nothing_is_kept_once_the_work_has_run(
    standin, producer, layer, place
):
    array = producer(2, offset=24, dtype=FLOAT32)
    references = sys.getrefcount(array)
    for _ in range(2):  # a class that has been seen takes a shorter way
        assert place(standin, *layer, array) == array.address
    standin.handlers.pop("cuLaunchKernel", None)
    driver.cuCtxSynchronize()
    assert sys.getrefcount(array) == references


@each(ALL)
@each_layer
@pytest.mark.parametrize("place", SIZED_PLACES)
def test_a_refusal_keeps_nothing(standin, producer, layer, place):
    array = producer(7)
    references = sys.getrefcount(array)
    with pytest.raises(LengthError):
        place(standin, *layer, array)
    assert sys.getrefcount(array) == references


@each([producers.Versioned, producers.Legacy, producers.Table])
def test_an_export_lasts_while_cuda_uses_it(standin, producer):
    def call():
        driver.cuMemsetD8(producer(8), 0, 8)

    assert seen(standin, "cuMemsetD8", lambda _: len(producers.exports), call) == 1


# Each with the most bytes that may be copied from its first item on.
LAYOUTS = {
    "0-d": ((), {"dtype": FLOAT32}, 4),
    "empty": ((0,), {}, 0),
    "empty with strides": ((3, 0, 2), {"strides": (8, 4, 1)}, 0),
    "C order": ((2, 3, 4), {"dtype": INT32}, 96),
    "explicit strides": ((2, 3), {"strides": (3, 1), "dtype": INT32}, 24),
    "transposed": ((3, 2), {"strides": (1, 3), "dtype": INT32}, 24),
    "permuted": ((3, 4, 2), {"strides": (4, 1, 12)}, 24),
    "any stride for one item": ((1, 5, 1), {"strides": (-77, 1, 1000)}, 5),
    "offset": ((5,), {"offset": 100}, 5),
    "lanes": ((3,), {"dtype": (dlpack.FLOAT, 32, 4)}, 48),
    "bfloat16": ((3,), {"dtype": (dlpack.BFLOAT, 16, 1)}, 6),
    "float8": ((3,), {"dtype": (dlpack.FLOAT8, 8, 1)}, 3),
    "complex": ((3,), {"dtype": (dlpack.COMPLEX, 64, 1)}, 24),
    "broadcast": ((9, 4), {"strides": (0, 1)}, 4),
    "reversed": ((9,), {"strides": (-1,), "offset": 8}, 1),
    "every other": ((4,), {"strides": (2,), "dtype": INT32}, 4),
    "left columns": ((4, 3), {"strides": (8, 1)}, 3),
    "reversed rows": ((4, 3), {"strides": (-3, 1), "offset": 9}, 3),
}


def assert_holds(array, size):
    assert driver.cuMemcpyDtoD(16, array, size) == (0,)
    with pytest.raises((LengthError, ValueError)):
        driver.cuMemcpyDtoD(16, array, size + 1)


@each(ALL)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_how_much_an_array_holds(standin, producer, layout):
    shape, facts, size = LAYOUTS[layout]
    assert_holds(producer(*shape, **facts), size)
    assert len(standin.calls_of("cuMemcpyDtoD")) == 1


@each(DLPACKS)
@pytest.mark.parametrize("strides", [None, (1,)])
def test_items_of_less_than_a_byte(producer, strides):
    assert_holds(producer(7, strides=strides, dtype=(dlpack.FLOAT4, 4, 1)), 4)
    assert_holds(producer(7, strides=strides, dtype=(dlpack.FLOAT4, 4, 2)), 7)
    if producer is not producers.Legacy:
        padded = producer(7, strides=strides, dtype=(dlpack.FLOAT4, 4, 1), flags=dlpack.PADDED)
        assert_holds(padded, 7)


@each(ALL)
def test_rows_may_step_over_gaps_but_not_into_them(producer):
    columns = producer(4, 3, strides=(8, 1))
    assert driver.cuMemsetD2D8(columns, 8, 0, 3, 4) == (0,)
    assert driver.cuMemsetD2D8(columns, 16, 0, 3, 2) == (0,)
    for pitch, width, height in [(8, 4, 3), (4, 3, 4), (3, 3, 4), (8, 3, 5)]:
        with pytest.raises((LengthError, ValueError)):
            driver.cuMemsetD2D8(columns, pitch, 0, width, height)


@each(ALL)
@pytest.mark.parametrize("width", [3, 8], ids=["parts of rows", "whole rows"])
def test_planes_may_step_over_gaps_but_not_into_them(producer, width):
    def fill(rows_in_plane, height, depth):
        pitched = runtime.cudaPitchedPtr(ptr=corner, pitch=8, xsize=8, ysize=rows_in_plane)
        extent = runtime.cudaExtent(width=width, height=height, depth=depth)
        return runtime.cudaMemset3D(pitched, 0, extent)

    corner = producer(3, 2, width, strides=(32, 8, 1))
    assert fill(4, 2, 3) == fill(8, 2, 2) == (0,)
    assert driver.cuMemsetD2D8(corner, 32, 0, width, 3) == (0,)
    for wrong in [(4, 3, 2), (2, 2, 3), (6, 6, 1)]:
        with pytest.raises(ValueError, match="gap"):
            fill(*wrong)


@each([producer for producer in ALL if producer.can_be_read_only])
def test_a_read_only_array_is_only_read(standin, producer):
    array = producer(8, read_only=True)
    with pytest.raises(TypeError, match="read-only"):
        driver.cuMemcpyDtoD(array, 16, 8)
    assert standin.calls == []
    assert driver.cuMemcpyDtoD(16, array, 8) == (0,)


@each([producers.Versioned, producers.Table])
def test_a_copy_that_the_producer_made_is_not_written(producer):
    with pytest.raises(TypeError, match="a copy"):
        driver.cuMemsetD8(producer(8, flags=dlpack.COPIED), 0, 8)


@each(ALL)
@each_layer
@pytest.mark.parametrize("place", KERNEL_PLACES)
def test_a_kernel_takes_a_strided_or_read_only_array(standin, producer, layer, place):
    array = producer(4, strides=(-3,), offset=9, read_only=True)
    assert place(standin, *layer, safe.strided(array)) == array.address


@each(DLPACKS)
@pytest.mark.parametrize("device", [CPU, CUDA, PINNED, MANAGED, ROCM])
def test_where_an_array_can_be_reached_from(standin, producer, device):
    array, on_both = producer(8, device=device), device in (PINNED, MANAGED)
    on_host, on_gpu = on_both or device == CPU, on_both or device == CUDA
    for is_taken, call in [
        (on_gpu, lambda: driver.cuMemsetD8(array, 0, 8)),
        (on_gpu, lambda: as_flat_argument(standin, driver, runtime, array)),
        (on_gpu, lambda: as_typed_argument(standin, driver, runtime, array)),
        (on_host, lambda: driver.cuMemcpyHtoD(16, array, 8)),
        (on_host, lambda: cu.cuMemcpyDtoH(array, 16)),
        (on_host or on_gpu, lambda: runtime.cudaMemcpy(array, array, 8, 4)),
    ]:
        standin.calls.clear()
        if is_taken:
            call()
            assert standin.calls
        else:
            with pytest.raises(TypeError, match="the array is on"):
                call()
            assert standin.calls == []


@each([*DLPACKS, producers.LikeCuPy])
@each_layer
def test_a_cpu_tensor_is_a_host_buffer(standin, producer, layer):
    cu, tensor = layer[0], producer(2, device=CPU, dtype=FLOAT32, offset=8)
    cu.cuMemcpyDtoH(tensor, 16, ByteCount=8)
    assert tensor.memory[8:16] == standin.calls_of("cuMemcpyDtoH")[0].outputs["dstHost"]
    cu.cuMemcpyHtoD(16, tensor, ByteCount=8)
    assert standin.calls_of("cuMemcpyHtoD")[0].words["srcHost"] == tensor.address
    assert cu.CUDA_MEMCPY2D(srcHost=tensor).srcHost == tensor.address
    with pytest.raises(LengthError):
        cu.cuMemcpyDtoH(tensor, 16, ByteCount=9)
    with pytest.raises(ValueError, match="gap"):
        cu.cuMemcpyDtoH(producer(8, strides=(2,), device=CPU), 16, ByteCount=8)


@each(DLPACKS)
def test_a_size_that_is_left_out_is_the_cpu_tensors(standin, producer):
    tensor = producer(2, 3, device=CPU, dtype=FLOAT32)
    cu.cuMemcpyDtoH(tensor, 16)
    cu.cuMemcpyHtoD(16, tensor)
    assert [x.words["ByteCount"] for x in standin.calls if "Memcpy" in x.symbol] == [24, 24]


@each_layer
@pytest.mark.parametrize("place", KERNEL_PLACES)
def test_a_cpu_tensor_for_a_kernel_is_named(standin, layer, place):
    with pytest.raises(TypeError, match=r"item 0.*on the CPU"):
        place(standin, *layer, producers.LikeTorch(8, device=CPU))


@pytest.mark.parametrize("kind", ["tensor", "0-d tensor", "0-d array"])
@pytest.mark.parametrize("place", [as_device_pointer, as_member])
@each_layer
def test_one_integer_on_the_host_is_still_an_address(standin, layer, place, kind):
    holder = np.array(0x7000)
    if kind != "0-d array":
        holder = producers.LikeTorch(*[1] * (kind == "tensor"), device=CPU, dtype=INT64)
        holder.memory[:8] = (0x7000).to_bytes(8, "little")
    for _ in range(2):
        assert place(standin, *layer, holder) == 0x7000


def test_one_integer_on_the_gpu_is_an_array(standin):
    array = producers.LikeTorch(dtype=INT64)
    for place in PLACES:
        assert place(standin, driver, runtime, array) == array.address


@each(TABLES)
def test_a_lazily_conjugated_tensor_is_refused(standin, producer):
    tensor = producer(2, dtype=(dlpack.COMPLEX, 64, 1))
    tensor.is_conj = lambda: True
    for place in PLACES:
        with pytest.raises(TypeError, match="resolve_conj"):
            place(standin, cu, rt, tensor)


def test_a_type_that_the_interface_cannot_name_comes_by_dlpack(standin):
    class OlderTorch(producers.LikeJax):
        def interface(self):
            raise KeyError("float8")

    array = OlderTorch(8, dtype=(dlpack.FLOAT8, 8, 1))
    for place in PLACES:
        assert place(standin, driver, runtime, array) == array.address


def interface_with(**changed):
    array = producers.Interface3(8)
    entries = array.interface() | changed
    array.interface = lambda: {key: value for key, value in entries.items() if value is not ...}
    return array


def changed(array, **attributes):
    vars(array).update(attributes)
    return array


def dlpack_giving(result):
    class Wrong(producers.Versioned):
        def __dlpack__(self, **wishes):
            return result(self)

    return Wrong(8)


def used_capsule(array):
    capsule = producers.Versioned.__dlpack__(array)
    dlpack.delete(dlpack.consume(capsule))
    return capsule


MALFORMED = {
    "no data": lambda: interface_with(data=...),
    "empty data": lambda: interface_with(data=()),
    "data is a number": lambda: interface_with(data=5),
    "address is text": lambda: interface_with(data=("1", False)),
    "flag has no truth": lambda: interface_with(data=(Fraction(8), np.ones(2))),
    "negative address": lambda: interface_with(data=(-1, False)),
    "shape is a number": lambda: interface_with(shape=8),
    "shape of text": lambda: interface_with(shape=("8",)),
    "negative shape": lambda: interface_with(shape=(-2, -4)),
    "many dimensions": lambda: interface_with(shape=(1,) * 999),
    "too few strides": lambda: interface_with(shape=(2, 4), strides=(4,)),
    "stream is text": lambda: interface_with(stream="default"),
    "interface is a list": lambda: changed(producers.Interface3(8), interface=list),
    "interface is an array": lambda: changed(producers.Interface3(8), interface=lambda: np.ones(2)),
    "no device": lambda: changed(producers.Versioned(8), __dlpack_device__=tuple),
    "no capsule": lambda: dlpack_giving(lambda array: 5),
    "another capsule": lambda: dlpack_giving(lambda _: producers.Table.__dlpack_c_exchange_api__),
    "used capsule": lambda: dlpack_giving(used_capsule),
    "later major": lambda: changed(producers.Versioned(8), major=2),
    "null shape": lambda: changed(producers.Versioned(8), numbers=(None, None)),
    "null shape in a table": lambda: changed(producers.Table(8), numbers=(None, None)),
    "table fails": lambda: changed(producers.Table(8), fails=True),
}


@pytest.mark.parametrize("fault", MALFORMED)
@each_layer
def test_a_malformed_array_is_refused_by_name(standin, layer, fault):
    with pytest.raises((TypeError, ValueError, OverflowError), match="dstDevice"):
        layer[0].cuMemsetD8(MALFORMED[fault](), 0, 8)
    assert standin.calls == []


@pytest.mark.parametrize("error", [BufferError, KeyboardInterrupt])
@pytest.mark.parametrize("place", PLACES)
def test_the_producers_exception_is_raised(standin, place, error):
    def refuse(array):
        raise error("not now")

    with pytest.raises(error, match="not now"):
        place(standin, cu, rt, dlpack_giving(refuse))


def test_an_interface_with_only_an_address_is_still_taken(standin):
    array = interface_with(shape=..., typestr=..., version=..., strides=..., stream=...)
    for place in PLACES:
        assert place(standin, cu, rt, array) == array.address


def test_more_classes_than_can_be_remembered():
    succeeds("""
        import producers
        from standin import recorder
        standin = recorder.load()
        from cubind import driver
        for index in range(300):
            array = type("Fresh", (producers.ALL[index % len(producers.ALL)],), {})(8)
            driver.cuMemsetD8(array, 0, 8)
            assert standin.calls_of("cuMemsetD8")[-1].words["dstDevice"] == array.address
    """, path=[producers.FOLDER])  # fmt: skip


@each(ALL)
def test_a_borrowed_array_keeps_its_size(producer):
    borrowed = safe.borrow(producer(8))
    assert borrowed.nbytes == 8
    assert_holds(borrowed, 8)


@each(ALL)
def test_a_borrowed_array_with_gaps_reaches_to_its_last_item(producer):
    borrowed = safe.borrow(producer(4, 3, strides=(8, 1)))
    assert driver.cuMemsetD2D8(borrowed, 8, 0, 3, 4) == (0,)
    with pytest.raises(LengthError):
        driver.cuMemsetD2D8(borrowed, 8, 0, 3, 5)
    with pytest.raises(ValueError, match="not contiguous"):
        driver.cuMemsetD8(borrowed, 0, 4)
