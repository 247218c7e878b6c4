"""The calling convention of cubind.safe, by the values that a GPU computes."""

import ctypes
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import nvjitlink, nvrtc
from harness import C, architecture, cubin, cuda13, download, kernel, read_int, require_hopper
from safe_harness import append_digit, launch, new_stream, own_kernel, strict, upload, zero
from toolchain import CALLEE, CALLER, ok, text

pytestmark = strict
NUMBERS = np.arange(64, dtype=np.float32)


def relocatable(source):
    with nvrtc.nvrtcCreateProgram(source, "part.cu") as program:
        nvrtc.nvrtcCompileProgram(program, [f"-arch=sm_{architecture()}", "-rdc=true"])
        return nvrtc.nvrtcGetCUBIN(program)


def test_text_comes_back_as_str(gpu):
    assert cu.cuDeviceGetName(0) == text(ok(status.cuDeviceGetName(256, 0)))
    assert cu.cuDeviceGetByPCIBusId(cu.cuDeviceGetPCIBusId(0)) == gpu.device
    assert cu.cuGetErrorName(C.CUDA_ERROR_NOT_READY) == "CUDA_ERROR_NOT_READY"
    assert cu.cuFuncGetName(own_kernel("add")) == "add"


def test_a_failure_raises_and_changes_nothing(gpu):
    with pytest.raises(cubind.CUDAError) as raised:
        cu.cuMemAlloc(1 << 50)
    assert raised.value.status is C.CUDA_ERROR_OUT_OF_MEMORY
    assert raised.value.function == "cuMemAlloc"
    assert cu.cuCtxGetCurrent() == gpu.context


def test_queries_answer_with_a_bool(gpu):
    stream, event = new_stream(), cu.cuEventCreate(0)
    release = gpu.hold(stream)
    cu.cuEventRecord(event, stream)
    assert (cu.cuStreamQuery(stream), cu.cuEventQuery(event)) == (False, False)
    release()
    cu.cuStreamSynchronize(stream)
    assert cu.cuStreamQuery(stream) is True and cu.cuEventQuery(event) is True


def test_copies_take_their_size_from_the_buffer():
    memory, stream, back = upload(NUMBERS), new_stream(), np.zeros(64, np.float32)
    cu.cuMemcpyHtoDAsync(memory, NUMBERS[32:], stream)
    cu.cuStreamSynchronize(stream)
    cu.cuMemcpyDtoH(back, memory, ByteCount=8)
    assert back[:3].tolist() == [32, 33, 0]
    cu.cuMemcpyDtoH(back, memory)
    assert_array_equal(back, np.tile(NUMBERS[32:], 2))


@cuda13
def test_a_batch_of_copies_takes_its_count_from_the_lists():
    source, targets, stream = upload(NUMBERS), [zero(), zero()], new_stream()
    order = cu.CUmemcpyAttributes(srcAccessOrder=C.CU_MEMCPY_SRC_ACCESS_ORDER_STREAM)
    cu.cuMemcpyBatchAsync(targets, [int(source) + 4, int(source) + 8], [4, 4], [order], [0], stream)
    assert [download(target, np.float32, 1)[0] for target in targets] == [1, 2]


def test_a_flat_launch_passes_every_kind_of_scalar():
    integers, reals = cu.cuMemAlloc(80), cu.cuMemAlloc(16)
    values = [np.bool_(True), ctypes.c_char(b"A"), np.int8(-8), np.uint8(200), ctypes.c_short(-16)]
    values += [np.uint16(60000), np.int32(-32), ctypes.c_uint(2**32 - 1), np.int64(-(2**40))]
    values += [np.uint64(2**62), np.float32(1.5), ctypes.c_double(-2.25)]
    launch(own_kernel("scalars"), integers, reals, *values)
    expected = [1, 65, -8, 200, -16, 60000, -32, 2**32 - 1, -(2**40), 2**62]
    assert download(integers, np.int64, 10).tolist() == expected
    assert download(reals, np.float64, 2).tolist() == [1.5, -2.25]


def test_a_flat_launch_passes_a_struct_and_a_gpu_array():
    layout = np.dtype([("id", "i4"), ("mass", "f8"), ("position", "f4", 3)], align=True)
    out = cu.cuMemAlloc(40)
    interface = {"data": (int(out), False), "shape": (5,), "typestr": "<f8", "version": 3}
    array = SimpleNamespace(__cuda_array_interface__=interface)
    launch("unpack", array, np.array([(7, 0.5, (1, 2, 3))], layout)[0])
    assert download(out, np.float64, 5).tolist() == [7, 0.5, 1, 2, 3]


def from_library():
    return cu.cuLibraryGetKernel(cu.cuLibraryLoadData(cubin()), "append_digit")


def kernel_as_function():
    found = from_library()
    return safe.borrow(cu.CUfunction(int(found)), owner=found)


SOURCES = {
    "an owned function": lambda: own_kernel("append_digit"),
    "a plain function": lambda: kernel("append_digit"),
    "a number": lambda: int(kernel("append_digit")),
    "a kernel": from_library,
    "a kernel cast to a function": kernel_as_function,
    "a kernel's function": lambda: cu.cuKernelGetFunction(from_library()),
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_flat_launch_is_checked_against_the_kernel(source):
    function, number, digit = SOURCES[source](), zero(), np.int32(9)
    append_digit(number, 4, function=function)
    for wrong in [(number,), (number, digit, digit), (number, np.int64(9)), (digit, digit), ()]:
        with pytest.raises((TypeError, ValueError), match="cuLaunchKernel"):
            launch(function, *wrong)
    with pytest.raises(TypeError, match="int32|c_int"):
        launch(function, number, 9)
    append_digit(number, 2, function=function)
    assert read_int(number) == 42


def test_the_other_launch_calls_take_flat_arguments():
    function, number = own_kernel("append_digit"), zero()
    config = cu.CUlaunchConfig(gridDimX=1, gridDimY=1, gridDimZ=1)
    config.blockDimX = config.blockDimY = config.blockDimZ = 1
    cu.cuLaunchKernelEx(config, function, (number, np.int32(1)))
    cu.cuLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, None, (number, np.int32(2)))
    cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, ((number, 3), (None, ctypes.c_int)))
    launch(own_kernel("nothing"))
    assert read_int(number) == 123


def test_enumerations_take_one_step():
    functions = cu.cuModuleEnumerateFunctions(cu.cuModuleLoadData(cubin()))
    kernels = cu.cuLibraryEnumerateKernels(cu.cuLibraryLoadData(cubin()))
    names = sorted(map(cu.cuFuncGetName, functions))
    assert {"add", "nothing"} < set(names) and names == sorted(map(cu.cuKernelGetName, kernels))


def test_graph_queries_take_one_step():
    graph = cu.cuGraphCreate(0)
    assert cu.cuGraphGetNodes(graph) == []
    first = cu.cuGraphAddEmptyNode(graph, [])
    second = cu.cuGraphAddEmptyNode(graph, [first])
    assert set(cu.cuGraphGetNodes(graph)) == {first, second}
    assert cu.cuGraphGetRootNodes(graph) == [first]
    assert cu.cuGraphGetEdges(graph)[:2] == ([first], [second])


def test_several_attributes_come_as_a_list():
    memory = cu.cuMemAlloc(512)
    asked = [C.CU_POINTER_ATTRIBUTE_RANGE_SIZE, C.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL]
    assert cu.cuPointerGetAttributes(asked, memory) == [512, 0]


def test_a_tensor_map_takes_its_rank_from_the_dimensions():
    require_hopper()
    picture, out = np.arange(256, dtype=np.float32).reshape(16, 16), cu.cuMemAlloc(128)
    memory, kind = upload(picture), C.CU_TENSOR_MAP_DATA_TYPE_FLOAT32
    mapped = cu.cuTensorMapEncodeTiled(
        kind, int(memory), [16, 16], [64], [8, 4], [1, 1], 0, 0, 0, 0
    )
    launch("load_tensor", out, mapped, np.int32(8), np.int32(4), np.int32(32), np.bool_(False))
    assert_array_equal(download(out, np.float32, (4, 8)), picture[4:8, 8:])


def link_with_nvjitlink():
    with nvjitlink.nvJitLinkCreate([f"-arch=sm_{architecture()}"]) as linker:
        for source in (CALLER, CALLEE):
            nvjitlink.nvJitLinkAddData(linker, nvjitlink.InputType.CUBIN, relocatable(source), "x")
        nvjitlink.nvJitLinkComplete(linker)
        return nvjitlink.nvJitLinkGetLinkedCubin(linker)


def test_compiled_and_linked_code_runs():
    out, module = zero(), cu.cuModuleLoadData(link_with_nvjitlink())
    launch(cu.cuModuleGetFunction(module, "apply"), out, np.int32(5))
    assert read_int(out) == 16


def test_the_drivers_linker_fills_its_log():
    log = bytearray(1024)
    options = [C.CU_JIT_ERROR_LOG_BUFFER, C.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    with cu.cuLinkCreate(options, [log, len(log)]) as linker, pytest.raises(cubind.CUDAError):
        cu.cuLinkAddData(linker, C.CU_JIT_INPUT_PTX, b"no PTX at all\0", "bad.ptx")
    assert "error" in text(log)
