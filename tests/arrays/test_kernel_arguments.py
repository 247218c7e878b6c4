"""Both forms of a kernel's arguments, in every launch and every kind of node."""

import ctypes
import struct
from ctypes import c_double, c_float, c_int, c_int64, c_uint8, c_void_p

import ml_dtypes
import numpy as np
import pytest

import cubind
from cubind import driver
from cubind.safe import driver as cu
from cubind.safe import runtime as rt  # noqa: F401 (so that `cubind.safe.runtime` exists)
from examples import FUNCTIONS, Example, is_passed, keyword, module_of
from extents import Arguments, parameters_of, selectors, type_in
from standin import memory
from standin.selectors import ADDRESS
from standin.shapes import Role, member_shape, shapes

pytestmark = pytest.mark.skipif("cuFuncGetParamInfo" not in FUNCTIONS, reason="needs CUDA 12.4")
KERNEL_NAMES = ("f", "func", "function")


def tables_from(holder, name, shape, outer=()):
    declared, steps = type_in(holder, name), (*outer, (holder, name))
    record = declared.target or declared
    if shape.role is Role.KERNEL_ARGUMENTS and name != "extra":
        yield steps
    elif record.kind == "record" and name != "nextResource":
        for inner, member in record.members.items():
            yield from tables_from(record, inner, member_shape(inner, member.type), steps)


ROUTES = {
    ".".join([function.name, *(name for _, name in steps)]): steps
    for function in FUNCTIONS.values()
    for name, shape in shapes(function).items()
    if is_passed(shape)
    for steps in tables_from(function, name, shape)
}
LAUNCH, NODE = "cuLaunchKernel.kernelParams", "cuGraphAddKernelNode.nodeParams.kernelParams"


class Kernel:
    """Stands behind the queries for a kernel's parameters, and notes what a call gives it."""

    def __init__(self, standin, *sizes):
        self.standin, self.sizes, self.asked_past_the_end = standin, sizes, False
        self.function = cu.cuModuleGetFunction(cu.cuModuleLoadData(b"image"), "kernel")
        standin.fail("cuGraphCreate")  # where a driver before 13.2 has its parameters counted
        for kind in "Func", "Kernel":
            standin.give(f"cu{kind}GetParamCount", paramCount=len(sizes))
            standin.handlers[f"cu{kind}GetParamInfo"] = self.describe

    def describe(self, call):
        if call.inputs["paramIndex"] >= len(self.sizes):
            self.asked_past_the_end = True
            return 1
        return call.give(paramSize=self.sizes[call.inputs["paramIndex"]])

    def receives(self, route, arguments, package=cubind.safe, kernel_name=None):
        """Gives the bytes of each argument, as CUDA would read them."""
        steps, received = ROUTES[route], []
        function, path = steps[0][0], [name for _, name in steps]
        example = Example(cubind, function, length=1)
        given = Arguments(example)
        given.clear(path[0])
        for index, (holder, name) in enumerate(steps):
            for member, value in selectors(holder, name).items():
                given.assign([*path[:index], member], value)
        for name in [kernel_name] if kernel_name else KERNEL_NAMES:
            given.assign([*path[:-1], name], self.function)
        given.assign(path, arguments)
        self.standin.handlers[function.name] = lambda call: received.append(self.read(call, path))
        call = getattr(module_of(package, function.library), function.name)
        named = {keyword(function, name): value for name, value in example.arguments.items()}
        try:
            call(**{name: named[name] for name in named.keys() & parameters_of(call)})
        except TypeError:
            assert received == []
            raise
        return received[-1]

    def read(self, call, path):
        table = call.inputs
        for name in path:
            table = (table[0] if isinstance(table, list) else table)[name]
        places = memory.read_items(ADDRESS, table, len(self.sizes))
        return [ctypes.string_at(*pair) for pair in zip(places, self.sizes, strict=True)]


def test_the_routes_are_found():
    assert len(ROUTES) >= 18


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("package", [cubind, cubind.safe], ids=["status", "safe"])
def test_every_route_takes_both_forms(standin, route, package):
    kernel, data = Kernel(standin, 8, 2), cu.cuMemAlloc(8)
    expected = [struct.pack("Q", int(data)), struct.pack("e", 1.5)]
    for arguments in [
        (data, np.float16(1.5)),
        [data, np.float16(1.5)],
        ((data, np.float16(1.5)), (None, None)),
        ((data, 1.5), (c_void_p, np.float16)),
    ]:
        assert kernel.receives(route, arguments, package) == expected


@pytest.mark.parametrize("route", ROUTES)
def test_every_safe_route_checks_both_forms(standin, route):
    kernel, data = Kernel(standin, 8, 4), cu.cuMemAlloc(8)
    for wrong, problem in [
        ((data,), "item 1 is missing"),
        (((data,), (None,)), "item 1 is missing"),
        ((), "item 0 is missing"),
        (((), ()), "item 0 is missing"),
        ((data, c_int(1), c_int(1)), "takes 2 arguments, not 3"),
        ((data, np.float64(3)), "item 1 has 8 bytes"),
        (((data, 3.0), (None, c_double)), "item 1 has 8 bytes"),
        (((1.0, 3), (c_float, c_int)), "item 0 has 4 bytes"),
        (((data, 2**40), (None, c_int64)), "item 1 has 8 bytes"),
    ]:
        with pytest.raises(TypeError, match=problem):
            kernel.receives(route, wrong)


@pytest.mark.parametrize(
    "route", [x for x in ROUTES if "kern" in getattr(ROUTES[x][-1][0], "members", ())]
)
def test_a_librarys_kernel_in_a_node_is_checked(standin, route):
    kernel = Kernel(standin, 4)
    kernel.function = cu.cuLibraryGetKernel(cu.cuLibraryLoadData(b"image"), "kernel")
    with pytest.raises(TypeError, match="item 0 has 8 bytes"):
        kernel.receives(route, (np.float64(1),), kernel_name="kern")


class Pair(ctypes.Structure):
    _fields_ = (("a", c_double), ("b", c_int))


RECORD = np.array([(1.5, 2)] * 2, [("a", "f8"), ("b", "i4")])
NARROW = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
VALUES = [
    *((kind(1.5), kind(1.5).tobytes()) for kind in (*NARROW, np.float32, np.float64, np.complex64)),
    *((np.array(1.5, kind), kind(1.5).tobytes()) for kind in NARROW),
    *(
        (kind(3), bytes(memoryview(kind(3))))
        for kind in (np.bool_, ctypes.c_bool, c_uint8, c_float, c_void_p)
    ),
    (np.int16(-2), b"\xfe\xff"),
    (ctypes.c_char(b"x"), b"x"),
    (Pair(1.5, 2), struct.pack("di4x", 1.5, 2)),
    ((c_int * 3)(1, 2, 3), struct.pack("3i", 1, 2, 3)),
    (RECORD[0], struct.pack("di", 1.5, 2)),
    (None, bytes(8)),
    (driver.CUtexObject(7), struct.pack("Q", 7)),
    (driver.CUresult(2), struct.pack("i", 2)),
    (driver.CUaccessPolicyWindow(num_bytes=5), struct.pack("QQ16x", 0, 5)),
]
each_kind_of_route = pytest.mark.parametrize("route", [LAUNCH, NODE], ids=["launch", "node"])


@each_kind_of_route
@pytest.mark.parametrize(("value", "expected"), VALUES, ids=[type(x).__name__ for x, _ in VALUES])
def test_both_forms_take_the_same_values(standin, route, value, expected):
    kernel = Kernel(standin, len(expected))
    assert kernel.receives(route, (value,)) == [expected]
    assert kernel.receives(route, ((value,), (None,))) == [expected]


def test_an_error_in_reading_a_scalar_is_raised(standin):
    class Scalar:
        dtype, ndim = np.dtype("f4"), np.ones(2)

        def tobytes(self):
            pytest.fail("called while an exception was set")

    with pytest.raises(ValueError, match="truth value"):
        Kernel(standin, 4).receives(LAUNCH, (Scalar(),))


@each_kind_of_route
@pytest.mark.parametrize("kind", [*NARROW, np.float32, np.float64, c_float, c_double])
def test_a_type_converts_any_real_number(standin, route, kind):
    expected = kind(1.5).tobytes() if hasattr(kind, "tobytes") else bytes(kind(1.5))
    kernel = Kernel(standin, len(expected))
    for value in 1.5, c_float(1.5), c_double(1.5), *(each(1.5) for each in NARROW):
        assert kernel.receives(route, ((value,), (kind,))) == [expected]


@each_kind_of_route
@pytest.mark.parametrize(
    ("value", "kind"),
    [(x, kind) for x in (1.5, np.float32(1.5), c_float(1.5)) for kind in (c_int, np.int32)]
    + [(x, kind) for x in (None, "1", [1]) for kind in (c_int, np.int32, c_float, np.float32)],
)
def test_a_type_invents_no_value(standin, route, value, kind):
    with pytest.raises(TypeError, match="item 0"):
        Kernel(standin, 4).receives(route, ((value,), (kind,)))


@each_kind_of_route
@pytest.mark.parametrize(
    ("values", "kinds", "size"),
    [
        ((5,), (c_int,), 8),
        ((5,), (c_int64,), 4),
        ((None,), (c_void_p,), 4),
        ((c_int(-5),), (None,), 8),
        ((RECORD[0],), (None,), 16),
        ((Pair(1.5, 2),), (None,), 12),
        ((5, 1.0), (c_uint8, c_float), 1),
    ],
)
def test_without_types_the_sizes_must_be_exact(standin, route, values, kinds, size):
    for _ in range(2):  # a type that has been seen takes a shorter way
        with pytest.raises(TypeError, match=r"item 0 has \d+ bytes|takes 1 argument, not 2"):
            Kernel(standin, size).receives(route, (values, kinds))


@each_kind_of_route
@pytest.mark.parametrize(
    "value", [1, 1.5, True, "text", np.zeros(3), object()], ids=lambda x: type(x).__name__
)
def test_a_value_with_no_c_type_is_named(standin, route, value):
    for arguments in (c_int(), value), ((c_int(), value), (None, None)):
        with pytest.raises(TypeError, match="item 1"):
            Kernel(standin, 4, 4).receives(route, arguments)


@pytest.mark.skipif("cuFuncGetParamCount" not in FUNCTIONS, reason="needs CUDA 13.2")
@each_kind_of_route
def test_a_correct_call_makes_the_driver_fail_nowhere(standin, route):
    kernel = Kernel(standin, 4, 4)
    kernel.receives(route, (c_int(), c_int()))
    assert not kernel.asked_past_the_end


@pytest.mark.skipif("cuFuncGetParamCount" not in FUNCTIONS, reason="needs CUDA 13.2")
def test_a_plain_handle_that_cuda_has_reused_is_asked_again(standin):
    for sizes in [(4,), (4, 4), (8,), (4,)]:
        kernel = Kernel(standin, *sizes)
        kernel.function = driver.CUfunction(4096)
        with pytest.raises(TypeError, match="missing"):
            kernel.receives(LAUNCH, tuple(np.zeros((), f"u{size}") for size in sizes[:-1]))
        kernel.receives(LAUNCH, tuple(np.zeros((), f"u{size}") for size in sizes))
