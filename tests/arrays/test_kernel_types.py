"""Arguments against the C types in a kernel's mangled name, in every way to give them."""

import copy
import ctypes
import enum
import fractions

import ml_dtypes
import numpy as np
import pytest

import dlpack
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime
from producers import Interface3, LikeTorch, Table, Versioned, give_pointer_attributes
from recipes import make
from standin.headers import functions

pytestmark = pytest.mark.skipif("cuFuncGetParamInfo" not in functions(), reason="needs CUDA 12.4")
# Each type with its mangling in the Itanium C++ ABI, and its size.
TYPES = {
    "bool": ("b", 1),
    "short": ("s", 2),
    "int": ("i", 4),
    "unsigned": ("j", 4),
    "long long": ("x", 8),
    "unsigned long long": ("y", 8),
    "float": ("f", 4),
    "double": ("d", 8),
    "half": ("6__half", 2),
    "bfloat16": ("13__nv_bfloat16", 2),
    "e4m3": ("13__nv_fp8_e4m3", 1),
    "e5m2": ("13__nv_fp8_e5m2", 1),
    "complex": ("N6thrust7complexIdEE", 16),
    "Mode": ("4Mode", 4),
    "Pair": ("4Pair", 16),
    "float2": ("6float2", 8),
    "float *": ("Pf", 8),
    "const float *": ("PKf", 8),
    "int *": ("Pi", 8),
    "half *": ("P6__half", 8),
    "void *": ("Pv", 8),
    "char *": ("Pc", 8),
    "float4 *": ("P6float4", 8),
    "Pair *": ("P4Pair", 8),
}
FLOAT16, FLOAT32, FLOAT64, BFLOAT16 = (2, 16, 1), (2, 32, 1), (2, 64, 1), (4, 16, 1)
INT64, UINT32 = (0, 64, 1), (dlpack.UINT, 32, 1)
PACKED = np.array([(1, 2.5)], "i4,f8")[0]
ALIGNED = np.array([(1, 2.5)], np.dtype("i4,f8", align=True))[0]
SWAPPED = np.array([(1, 2.5)], np.dtype(">i4,>f8", align=True))[0]
Mode = enum.IntEnum("Mode", "A B")
Empty = type("Empty", (ctypes.Structure,), {})
Either = type(
    "Either", (ctypes.Union,), {"_fields_": [("a", ctypes.c_int), ("b", ctypes.c_double)]}
)


def kernel_of(model, *types):
    name = "_Z1k" + "".join(TYPES[each][0] for each in types)
    model.kernels.declared[name.encode()] = [TYPES[each][1] for each in types]
    return cu.cuModuleGetFunction(make("cuModuleLoadData"), name)


def add_node(module, function, given):
    node = module.CUDA_KERNEL_NODE_PARAMS(func=function, kernelParams=given)
    with cu.cuGraphCreate(0) as graph:
        module.cuGraphAddKernelNode(graph, [], *([0] if module is status else []), node)


ROUTES = {
    "flat": lambda f, x: cu.cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, 0, [x]),
    "typed": lambda f, x: cu.cuLaunchKernel(int(f), 1, 1, 1, 1, 1, 1, 0, 0, ((x,), (None,))),
    "runtime": lambda f, x: runtime.cudaLaunchKernel(f, 1, 1, (x,), 0, 0),
    "node": lambda f, x: add_node(cu, f, (x,)),
    "Kernel": lambda f, x: safe.Kernel(f)(1, (1, 1), x),
}


@pytest.fixture(params=ROUTES)
def arrives(request, model):
    """Gives the bytes that a kernel with one parameter gets."""
    log = model.kernels.in_nodes if request.param == "node" else model.kernels.launched

    def give(type_, value):
        ROUTES[request.param](kernel_of(model, type_), value)
        return log[-1][0]

    return give


def test_a_number_is_converted(arrives):
    for type_, value, expected in [
        ("int", -7, np.int32(-7)),
        ("int", np.int64(7), np.int32(7)),
        ("int", True, np.int32(1)),
        ("long long", np.int8(-3), np.int64(-3)),
        ("long long", ctypes.c_int(-3), np.int64(-3)),
        ("unsigned", 2**32 - 1, np.uint32(2**32 - 1)),
        ("unsigned long long", 2**64 - 1, np.uint64(2**64 - 1)),
        ("unsigned long long", cu.CUdeviceptr(8), np.uint64(8)),
        ("bool", 1, np.True_),
        ("Mode", 2, np.int32(2)),
        ("Mode", Mode.B, np.int32(2)),
        ("float", np.int32(3), np.float32(3)),
        ("float", 0.1, np.float32(0.1)),
        ("float", -np.inf, np.float32(-np.inf)),
        ("float", fractions.Fraction(1, 4), np.float32(0.25)),
        ("float", ml_dtypes.bfloat16(1.5), np.float32(1.5)),
        ("double", np.float32(0.1), np.float64(np.float32(0.1))),
        ("double", 10**30, np.float64(1e30)),
        ("half", 0.1, np.float16(0.1)),
        ("bfloat16", np.float16(3), ml_dtypes.bfloat16(3)),
        ("complex", 1 + 2j, np.complex128(1 + 2j)),
        ("complex", np.float32(2), np.complex128(2)),
        ("float2", np.complex64(1j), np.complex64(1j)),
        ("float *", 2**30, np.uint64(2**30)),
        ("double", np.longdouble(1.5), np.float64(1.5)),
        ("unsigned long long", enum.IntFlag("Wide", {"A": 2**40}).A, np.uint64(2**40)),
        ("float", enum.Enum("Rate", {"A": 0.5}).A, np.float32(0.5)),
        ("float *", None, np.uint64(0)),
        ("float *", ctypes.c_void_p(16), np.uint64(16)),
    ]:
        assert arrives(type_, value) == expected.tobytes(), (type_, value)
    assert arrives("Pair", ALIGNED)[8:] == np.float64(2.5).tobytes()


@pytest.mark.parametrize("type_, class_", [("e4m3", "float8_e4m3fn"), ("e5m2", "float8_e5m2")])
def test_an_8_bit_float_is_rounded_as_ml_dtypes_does(model, type_, class_):
    class_, kernel = getattr(ml_dtypes, class_), safe.Kernel(kernel_of(model, type_))
    exact = np.arange(0, 120, 5, dtype=np.uint8).view(class_).astype(float)
    halfway = (exact + np.arange(1, 121, 5, dtype=np.uint8).view(class_).astype(float)) / 2
    for value in [*exact, *halfway, *-(halfway * 1.01), float(ml_dtypes.finfo(class_).max)]:
        kernel(1, 1, float(value))
        assert model.kernels.launched[-1] == [class_(value).tobytes()], value


def test_what_does_not_fit_is_refused(arrives, model):
    floats = Table(4, dtype=FLOAT32)
    for type_, value, error, message in [
        ("int", 2.0, TypeError, "k takes 'int', not the float 2.0; pass an integer"),
        ("int", np.float32(2), TypeError, "pass an integer"),
        ("int", 2**31, OverflowError, "range is -2147483648 to 2147483647"),
        ("int", np.uint32(2**31), OverflowError, "not the int 2147483648"),
        ("unsigned", -1, OverflowError, "range is 0 to"),
        ("unsigned long long", 2**64, OverflowError, "range is 0 to 18446744073709551615"),
        ("bool", 2, OverflowError, "range is 0 to 1"),
        ("int", floats, TypeError, "not an array of float32; .* check the order"),
        ("long long", floats, TypeError, "not an array"),
        ("long long", cu.cuMemAlloc(8), TypeError, "not memory"),
        ("short", cu.CUdeviceptr(8), TypeError, "not a handle of 8 bytes"),
        ("double", floats, TypeError, "not an array"),
        ("float", 1e39, OverflowError, "out of range"),
        ("half", 70000, OverflowError, "out of range"),
        ("e4m3", 500, OverflowError, "out of range"),
        ("float", 1j, TypeError, "real number"),
        ("float *", 2.0, TypeError, "not the float"),
        ("float *", np.int32(4), TypeError, "not the int 4"),
        ("float *", True, TypeError, "pass an array"),
        ("float *", -4, OverflowError, "range"),
        ("float *", 1024, TypeError, "not the int 1024; .* check the order"),
        ("Pair", Empty(), TypeError, "of 0 bytes"),
        ("float2", (ctypes.c_float * 0)(), TypeError, "of 0 bytes"),
        ("double", Either(), TypeError, "pass a number"),
        ("long long", Either(), TypeError, "pass a number"),
        ("float *", Either(), TypeError, "pass an array"),
        ("double", np.array(1.5, object), TypeError, "pass a number"),
        ("float4 *", 2**30 + 8, ValueError, "no multiple of 16"),
        ("float2", 1, TypeError, "value of 8 bytes"),
        ("float2", floats, TypeError, "value of 8 bytes"),
        ("Mode", 1.5, TypeError, "not the float"),
        ("Pair", PACKED, TypeError, "struct of 12 bytes.*align=True"),
        ("Pair", SWAPPED, TypeError, "big-endian"),
        ("int", np.array(1, ">i4"), TypeError, "big-endian"),
    ]:
        with pytest.raises(error, match=f"item 0: .*{message}"):
            arrives(type_, value)
    assert model.kernels.launched == []


@pytest.mark.parametrize("producer", [LikeTorch, Table, Versioned, Interface3])
def test_an_array_needs_the_item_type_and_the_layout(arrives, producer):
    def passes(type_, array, wrap=lambda array: array):
        return arrives(type_, wrap(array)) == np.uint64(array.address).tobytes()

    for type_, dtype in [("float *", FLOAT32), ("int *", UINT32), ("half *", FLOAT16)]:
        assert passes(type_, producer(2, 3, strides=(3, 1), dtype=dtype))
    for type_ in "void *", "char *", "Pair *", "float4 *", "unsigned long long":
        assert passes(type_, producer(4, 1, strides=(1, 7), dtype=FLOAT64))
    for type_, dtype in [("float *", FLOAT64), ("half *", BFLOAT16), ("int *", INT64)]:
        for wrap in (lambda array: array), safe.strided, safe.borrow:
            with pytest.raises(TypeError, match=r"\*', not an array of \w+\d\d; convert the array"):
                passes(type_, producer(4, dtype=dtype), wrap)
    for strides in (1, 2), (4, 1), (0, 0):
        array = producer(2, 3, strides=strides, dtype=FLOAT32)
        for wrap in (lambda array: array), safe.borrow:
            with pytest.raises(ValueError, match=r"not C-contiguous.*safe\.strided"):
                passes("float *", array, wrap)
        assert passes("float *", array, safe.strided)


@pytest.mark.parametrize("producer", [Table, Versioned, Interface3])
def test_a_read_only_array_needs_const(arrives, producer):
    array = producer(4, dtype=FLOAT32, read_only=True)
    assert arrives("const float *", array) == np.uint64(array.address).tobytes()
    with pytest.raises(TypeError, match=r"read-only.*const"):
        arrives("float *", array)


def test_objects_of_cuda_bindings_are_checked_as_ours_are(arrives):
    theirs = pytest.importorskip("cuda.bindings.driver")
    assert arrives("float", theirs.cuuint64_t(3)) == np.float32(3).tobytes()
    assert arrives("float *", theirs.CUdeviceptr(64)) == np.uint64(64).tobytes()
    assert arrives("float2", theirs.CUmemLocation()) == bytes(8)
    for type_ in "int", "float", "Pair":
        with pytest.raises(TypeError, match="not a handle of 8 bytes"):
            arrives(type_, theirs.CUdeviceptr(64))


def test_a_numpy_array_passes_if_it_is_pinned(arrives, standin):
    array = np.zeros((2, 2), np.float32)
    with pytest.raises(TypeError, match="on the CPU"):
        arrives("float *", array)
    give_pointer_attributes(standin, DEVICE_POINTER=array.ctypes.data)
    assert arrives("float *", array) == np.uint64(array.ctypes.data).tobytes()
    with pytest.raises(TypeError, match="not an array of float32"):
        arrives("int *", array)
    with pytest.raises(ValueError, match="contiguous"):
        arrives("float *", array.T)


def test_an_array_and_its_length_in_the_wrong_order(model):
    kernel = safe.Kernel(kernel_of(model, "float *", "unsigned long long"))
    array = Table(4, dtype=FLOAT32)
    with pytest.raises(TypeError, match=r"item 1: .* not an array of float32; .* the order"):
        kernel(1, 1, np.uint64(1024), array)
    for pointer in array, None, 0, 0x7F0000000000:
        kernel(1, 1, pointer, array)
    assert len(model.kernels.launched) == 4


def test_the_typed_form_keeps_the_true_value(model):
    def launch(type_, value, class_):
        cu.cuLaunchKernel(kernel_of(model, type_), 1, 1, 1, 1, 1, 1, 0, 0, ((value,), (class_,)))
        return model.kernels.launched[-1][0]

    pinned = cu.cuMemAllocHost(4)
    for _first_and_fast in range(2):
        assert launch("float", 3, ctypes.c_int) == np.float32(3).tobytes()
        assert launch("long long", -3, ctypes.c_short) == np.int64(-3).tobytes()
        assert launch("float *", pinned, ctypes.c_void_p) == np.uint64(int(pinned)).tobytes()
        for value in 3_000_000_000, np.int64(3_000_000_000):
            with pytest.raises(OverflowError):
                launch("int", value, ctypes.c_int)


def test_one_struct_serves_kernels_of_different_types(model):
    value = ctypes.c_int(3)
    node = cu.CUDA_KERNEL_NODE_PARAMS(kernelParams=(value,))
    with cu.cuGraphCreate(0) as graph:
        for number, type_ in enumerate(["float", "long long"]):
            node.func, value.value = kernel_of(model, type_), number + 1
            cu.cuGraphAddKernelNode(graph, [], node)
        assert model.kernels.in_nodes[-1] == [np.int64(2).tobytes()]
        assert [np.float32(1).tobytes()] in model.kernels.in_nodes
        node.func = kernel_of(model, "float")
        cu.cuGraphAddKernelNode(graph, [], node)
        status.cuGraphAddKernelNode(graph, [], 0, node)
        assert model.kernels.in_nodes[-1] == [np.int32(2).tobytes()]


def test_the_status_modules_check_and_convert_nothing(model):
    function, array = kernel_of(model, "float *", "float"), Table(2, strides=(2,), dtype=FLOAT64)
    status.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, (array, np.int32(3)), 0)
    assert model.kernels.launched[0][1] == np.int32(3).tobytes()
    with pytest.raises(TypeError, match=r"item 1.*with a C type"):
        status.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, (array, 3.0), 0)
    with pytest.raises(TypeError, match=r"item 1.*with a C type"):
        add_node(status, function, (array, 3.0))


def test_a_kernel_object(model):
    kernel = safe.Kernel(kernel_of(model, "const float *", "int"))
    assert repr(kernel) == "<Kernel k(const float*, int)>"
    kernel((2, 3, 4), np.int64(32), None, 1)
    inputs = model.standin.calls_of("cuLaunchKernel")[-1].inputs
    sizes = [inputs[f"{part}Dim{axis}"] for part in ("grid", "block") for axis in "XYZ"]
    assert sizes == [2, 3, 4, 32, 1, 1]
    kernel.__call__(0, 32, None, 1, shared=4)
    assert copy.deepcopy({"in a model": kernel})["in a model"] is copy.copy(kernel) is kernel
    assert len(model.kernels.launched) == 1
    for wrong, error, message in [
        (lambda: kernel(1), TypeError, "a grid, a block"),
        (
            lambda: kernel(1, 1, None),
            TypeError,
            r"k\(const float\*, int\) takes 2 arguments, not 1",
        ),
        (lambda: kernel((1,) * 4, 1, None, 1), ValueError, "1 to 3 dimensions"),
        (lambda: kernel(1.5, 1, None, 1), TypeError, "gridDimX"),
        (lambda: kernel(1, 1, None, 1, sharedMem=1), TypeError, "stream, shared and cluster"),
        (lambda: kernel(1, 1, None, 1, cluster="2"), TypeError, "cluster"),
        (lambda: safe.Kernel("k"), TypeError, "CUfunction"),
        (lambda: safe.Kernel(None), ValueError, "null"),
    ]:
        with pytest.raises(error, match=message):
            wrong()
