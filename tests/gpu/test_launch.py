import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cubind import driver as cu
from harness import (
    POINTER,
    C,
    append_digit,
    arguments,
    attribute,
    cubin,
    download,
    kernel,
    read_int,
    require,
    require_hopper,
)
from toolchain import ok

ONE_THREAD = (1, 1, 1, 1, 1, 1, 0, 0)
PARTICLE = np.dtype([("id", "i4"), ("mass", "f8"), ("position", "f4", 3)], align=True)
SCALARS = [
    (True, ctypes.c_bool),
    (b"A", ctypes.c_char),
    (-128, ctypes.c_int8),
    (255, ctypes.c_uint8),
    (-32768, ctypes.c_int16),
    (65535, ctypes.c_uint16),
    (-(2**31), ctypes.c_int32),
    (2**32 - 1, ctypes.c_uint32),
    (-(2**63), ctypes.c_int64),
    (2**64 - 1, ctypes.c_uint64),
    (1.5, ctypes.c_float),
    (1e300, ctypes.c_double),
]


class Particle(ctypes.Structure):
    _fields_ = [("id", ctypes.c_int), ("mass", ctypes.c_double), ("position", ctypes.c_float * 3)]


class Packed(ctypes.Structure):
    _fields_ = [("number", POINTER), ("digit", ctypes.c_int)]


class Foreign:
    """Another library's object, known only by the address of its bytes."""

    def __init__(self, storage):
        self.storage = storage

    def getPtr(self):
        return ctypes.addressof(self.storage)


def config(grid=1, block=1, stream=0, attributes=()):
    result = cu.CUlaunchConfig(gridDimX=grid, gridDimY=1, gridDimZ=1, hStream=stream)
    result.blockDimX, result.blockDimY, result.blockDimZ = block, 1, 1
    result.attrs, result.numAttrs = list(attributes), len(attributes)
    return result


def launch_attribute(name, **value):
    selector = getattr(C, f"CU_LAUNCH_ATTRIBUTE_{name}")
    return cu.CUlaunchAttribute(id=selector, value=cu.CUlaunchAttributeValue(**value))


LAUNCHERS = {
    "plain": lambda function, params: cu.cuLaunchKernel(function, *ONE_THREAD, params, 0),
    "ex": lambda function, params: cu.cuLaunchKernelEx(config(), function, params, 0),
    "cooperative": lambda function, params: cu.cuLaunchCooperativeKernel(
        function, *ONE_THREAD, params
    ),
}


def parameter_forms(number):
    """Every way to say (number, 2). The second result keeps what the addresses point at."""
    pointer, digit = POINTER(int(number)), ctypes.c_int(2)
    addresses = np.array([ctypes.addressof(pointer), ctypes.addressof(digit)], np.uint64)
    return {
        "address": addresses.ctypes.data,
        "numpy addresses": addresses,
        "ctypes addresses": (POINTER * 2)(*map(int, addresses)),
        "typed": ((int(number), 2), (POINTER, ctypes.c_int)),
        "typed instances": ((pointer, digit), (POINTER, ctypes.c_int)),
        "typed device pointer": ((number, 2), (POINTER, ctypes.c_int)),
        "typed getPtr": ((cu.CUuuid(_ptr=int(number)), 2), (POINTER, ctypes.c_int)),
        "ctypes by value": arguments(pointer, digit),
        "numpy by value": arguments(np.uint64(int(number)), np.int32(2)),
        "enum by value": arguments(number, C.CU_MEMORYTYPE_DEVICE),
        "foreign by value": arguments(Foreign(pointer), Foreign(digit)),
    }, addresses


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize("form", parameter_forms(cu.CUdeviceptr(256))[0])
def test_every_form_of_parameters_in_every_launch(gpu, launcher, form):
    number = gpu.upload(np.array([4], np.int32))
    forms, _storage = parameter_forms(number)
    ok(LAUNCHERS[launcher](kernel("append_digit"), forms[form]))
    assert read_int(number) == 42


@pytest.mark.parametrize("params", [None, 0, ((), ())], ids=repr)
def test_a_kernel_without_parameters(gpu, params):
    module = gpu.module(cubin())
    ok(cu.cuMemsetD32(ok(cu.cuModuleGetGlobal(module, "factor"))[0], 6, 1))
    ok(LAUNCHERS["plain"](ok(cu.cuModuleGetFunction(module, "scale_counter")), params))
    assert read_int(ok(cu.cuModuleGetGlobal(module, "counter"))[0]) == 42


@pytest.mark.parametrize("form", ["address", "list of addresses", "list of buffers"])
def test_parameters_packed_in_extra(gpu, form):
    number = gpu.upload(np.array([4], np.int32))
    packed, size = Packed(int(number), 2), ctypes.c_size_t(12)
    keys = cu.CU_LAUNCH_PARAM_BUFFER_POINTER, cu.CU_LAUNCH_PARAM_BUFFER_SIZE, cu.CU_LAUNCH_PARAM_END
    addresses = [keys[0], ctypes.addressof(packed), keys[1], ctypes.addressof(size), keys[2]]
    array = np.array(addresses, np.uint64)
    extra = {
        "address": array.ctypes.data,
        "list of addresses": addresses,
        "list of buffers": [keys[0], packed, keys[1], size, keys[2]],
    }[form]
    ok(cu.cuLaunchKernel(kernel("append_digit"), *ONE_THREAD, 0, extra))
    assert read_int(number) == 42


@pytest.mark.parametrize("form", ["typed", "ctypes", "numpy"])
def test_every_scalar_type_at_its_limit(gpu, form):
    integers, reals = gpu.alloc(80), gpu.alloc(16)
    values, types = zip(*SCALARS, strict=True)
    if form == "typed":
        params = (integers, reals, *values), (POINTER, POINTER, *types)
    elif form == "ctypes":
        params = arguments(integers, reals, *(ctype(value) for value, ctype in SCALARS))
    else:
        numbers = (np.int8(65) if v == b"A" else np.dtype(t).type(v) for v, t in SCALARS)
        params = arguments(integers, reals, *numbers)
    ok(LAUNCHERS["plain"](kernel("scalars"), params))
    assert download(integers, np.int64, 10).tolist() == [1, 65, *values[2:9], -1]
    assert download(reals, np.float64, 2).tolist() == [1.5, 1e300]


@pytest.mark.parametrize("form", ["ctypes", "numpy scalar", "numpy 0-d", "foreign"])
def test_a_struct_passes_by_value(gpu, form):
    out, particle = gpu.alloc(40), Particle(7, 2.5, (1, 2, 3))
    record = np.array((7, 2.5, (1, 2, 3)), PARTICLE)
    value = {
        "ctypes": particle,
        "numpy scalar": record[()],
        "numpy 0-d": record,
        "foreign": Foreign(particle),
    }[form]
    ok(LAUNCHERS["plain"](kernel("unpack"), arguments(out, value)))
    assert download(out, np.float64, 5).tolist() == [7, 2.5, 1, 2, 3]


@pytest.mark.parametrize("count", [1, 16, 17, 256])
def test_many_parameters_keep_their_order(gpu, count):
    parameters = "".join(f", int p{i}" for i in range(count))
    body = "".join(f"out[{i}] = p{i};" for i in range(count))
    module = gpu.module(cubin(f'extern "C" __global__ void many(int *out{parameters}) {{{body}}}'))
    out, values = gpu.alloc(4 * count), range(1000, 1000 + count)
    params = (out, *values), (POINTER, *[ctypes.c_int] * count)
    ok(LAUNCHERS["plain"](ok(cu.cuModuleGetFunction(module, "many")), params))
    assert download(out, np.int32, count).tolist() == list(values)


def test_dimensions_arrive_by_position_keyword_and_config(gpu):
    outs, function = [gpu.alloc(32) for _ in range(3)], kernel("geometry")
    names = [f"{level}Dim{axis}" for level in ("grid", "block") for axis in "XYZ"]
    shape = dict(zip([*names, "sharedMemBytes"], [2, 3, 4, 5, 6, 7, 1024], strict=True))
    ok(cu.cuLaunchKernel(function, *shape.values(), 0, arguments(outs[0]), 0))
    ok(cu.cuLaunchKernel(extra=0, kernelParams=arguments(outs[1]), hStream=0, **shape, f=function))
    ok(cu.cuLaunchKernelEx(cu.CUlaunchConfig(**shape), function, arguments(outs[2]), 0))
    assert [download(out, np.uint32, 7).tolist() for out in outs] == [list(shape.values())] * 3


def test_large_shared_memory_needs_its_attribute(gpu):
    out, size = gpu.alloc(32), attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
    function = ok(cu.cuModuleGetFunction(gpu.module(cubin()), "geometry"))
    call = function, 1, 1, 1, 1, 1, 1, size, 0, arguments(out), 0
    assert cu.cuLaunchKernel(*call) == (C.CUDA_ERROR_INVALID_VALUE,)
    ok(cu.cuFuncSetAttribute(function, C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, size))
    ok(cu.cuLaunchKernel(*call))
    assert download(out, np.uint32, 7)[6] == size


def test_a_cluster_launch(gpu):
    require_hopper()
    out, cluster = gpu.alloc(32), launch_attribute("CLUSTER_DIMENSION")
    cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z = 4, 1, 1
    settings = config(grid=8, attributes=[launch_attribute("PRIORITY", priority=0), cluster])
    del cluster
    ok(cu.cuLaunchKernelEx(settings, kernel("geometry"), arguments(out), 0))
    assert download(out, np.uint32, 8)[7] == 4
    assert ok(cu.cuOccupancyMaxActiveClusters(kernel("geometry"), settings)) > 0

    settings.attrs[1].value.clusterDim.x = 2
    ok(cu.cuLaunchKernelEx(settings, kernel("geometry"), arguments(out), 0))
    assert download(out, np.uint32, 8)[7] == 2


@pytest.mark.parametrize("by_attribute", [False, True])
def test_a_cooperative_grid_is_resident_at_once(gpu, by_attribute):
    require("COOPERATIVE_LAUNCH")
    blocks = attribute("MULTIPROCESSOR_COUNT")
    seen = gpu.alloc(4 * blocks)
    params = arguments(gpu.alloc(4), seen)

    def run(grid):
        if by_attribute:
            settings = config(grid, attributes=[launch_attribute("COOPERATIVE", cooperative=1)])
            return cu.cuLaunchKernelEx(settings, kernel("meet"), params, 0)
        return cu.cuLaunchCooperativeKernel(kernel("meet"), grid, *ONE_THREAD[1:], params)

    ok(run(blocks))
    assert download(seen, np.int32, blocks).tolist() == [blocks] * blocks
    assert run(blocks * 1000) == (C.CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,)


@pytest.mark.isolated
def test_the_launch_functions_of_cuda_3(gpu):
    number, function = gpu.upload(np.array([4], np.int32)), kernel("append_digit")
    ok(cu.cuFuncSetBlockShape(function, 1, 1, 1))
    ok(cu.cuParamSetv(function, 0, np.array([int(number)], np.uint64), 8))
    ok(cu.cuParamSeti(function, 8, 2))
    ok(cu.cuParamSetSize(function, 12))
    ok(cu.cuLaunch(function))
    ok(cu.cuLaunchGrid(function, 1, 1))
    ok(cu.cuLaunchGridAsync(function, 1, 1, 0))
    assert read_int(number) == 4222


def test_threads_launch_at_once_without_mixing_arguments(gpu):
    jobs = [(gpu.alloc(4), digit, gpu.stream()) for digit in range(1, 9)]
    kernel("append_digit")
    start = threading.Barrier(len(jobs))

    def work(job):
        ok(cu.cuCtxSetCurrent(gpu.context))
        start.wait()
        for _ in range(200):
            ok(cu.cuMemsetD32Async(job[0], 0, 1, job[2]))
            for _ in range(5):
                append_digit(*job)

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(work, jobs))
    assert [read_int(number) for number, _, _ in jobs] == [11111 * digit for digit in range(1, 9)]
