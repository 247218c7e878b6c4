import numpy as np
import pytest

from cubind import driver as cu
from cubind import nvjitlink, nvrtc
from harness import C, append_digit, architecture, cubin, kernel, launch, ptx, read_int, require
from toolchain import CALLEE, CALLER, compile_to, link, ok, output_of, program, text

SMALL = """
extern "C" __global__ void first(int *out, int x) { *out = x + 1; }
extern "C" __global__ void second(int *out, double x, char c) { *out = x + c; }
"""


def result_of(gpu, function, x):
    out = gpu.alloc(4)
    launch(function, out, np.int32(x))
    return read_int(out)


def first_of(gpu, module):
    return result_of(gpu, ok(cu.cuModuleGetFunction(module, b"first")), 41)


@pytest.mark.parametrize("kind", ["bytes", "bytearray", "numpy", "address"])
def test_a_module_loads_from_memory(gpu, kind):
    array = np.frombuffer(cubin(SMALL), np.uint8)
    image = {"bytes": bytes, "bytearray": bytearray, "numpy": np.array}.get(kind)
    assert first_of(gpu, gpu.module(image(array) if image else array.ctypes.data)) == 42


@pytest.mark.parametrize("spell", [bytes, text])
def test_a_module_loads_from_ptx(gpu, spell):
    assert first_of(gpu, gpu.module(spell(ptx(SMALL)))) == 42


@pytest.mark.parametrize("spell", [str, bytes, lambda path: path], ids=["str", "bytes", "path"])
def test_modules_and_libraries_load_from_files(gpu, tmp_path, spell):
    path = tmp_path / "two words.cubin"
    path.write_bytes(cubin(SMALL))
    assert first_of(gpu, gpu.own(cu.cuModuleLoad(spell(path)), cu.cuModuleUnload)) == 42
    loaded = cu.cuLibraryLoadFromFile(spell(path), None, None, 0, None, None, 0)
    assert first_of(gpu, ok(cu.cuLibraryGetModule(gpu.own(loaded, cu.cuLibraryUnload)))) == 42


def test_what_is_not_there_is_a_status(gpu, tmp_path):
    assert cu.cuModuleLoad(tmp_path / "absent") == (C.CUDA_ERROR_FILE_NOT_FOUND, None)
    module = gpu.module(cubin(SMALL))
    assert cu.cuModuleGetFunction(module, "third") == (C.CUDA_ERROR_NOT_FOUND, None)
    assert cu.cuModuleGetGlobal(module, "third") == (C.CUDA_ERROR_NOT_FOUND, None, None)


def test_an_unloaded_module_is_refused():
    module = ok(cu.cuModuleLoadData(cubin(SMALL)))
    ok(cu.cuModuleUnload(module))
    assert cu.cuModuleGetFunction(module, "first") == (C.CUDA_ERROR_INVALID_HANDLE, None)


def test_a_module_lists_its_functions(gpu):
    module = gpu.module(cubin(SMALL))
    assert ok(cu.cuModuleGetFunctionCount(module)) == 2
    functions = ok(cu.cuModuleEnumerateFunctions(2, module))
    assert sorted(ok(cu.cuFuncGetName(function)) for function in functions) == [b"first", b"second"]
    ok(cu.cuFuncLoad(functions[0]))
    assert ok(cu.cuFuncIsLoaded(functions[0])) is C.CU_FUNCTION_LOADING_STATE_LOADED
    assert ok(cu.cuFuncGetModule(functions[0])) == module


def test_a_library_lists_its_kernels(gpu):
    library = gpu.library(cubin(SMALL))
    assert ok(cu.cuLibraryGetKernelCount(library)) == 2
    kernels = {ok(cu.cuKernelGetName(k)): k for k in ok(cu.cuLibraryEnumerateKernels(2, library))}
    assert kernels.keys() == {b"first", b"second"}
    assert ok(cu.cuKernelGetLibrary(kernels[b"first"])) == library
    assert result_of(gpu, kernels[b"first"], 1) == 2
    assert result_of(gpu, ok(cu.cuKernelGetFunction(kernels[b"first"])), 2) == 3


def test_parameter_layout(gpu):
    second = ok(cu.cuLibraryGetKernel(gpu.library(cubin(SMALL)), "second"))
    function = ok(cu.cuKernelGetFunction(second))
    layout = [(0, 8), (8, 8), (16, 1)]
    assert [ok(cu.cuKernelGetParamInfo(second, i)) for i in range(3)] == layout
    assert [ok(cu.cuFuncGetParamInfo(function, i)) for i in range(3)] == layout
    assert cu.cuFuncGetParamInfo(function, 3) == (C.CUDA_ERROR_INVALID_VALUE, None, None)


def test_globals_of_a_module(gpu):
    module = gpu.module(cubin())
    counter, size = ok(cu.cuModuleGetGlobal(module, "counter"))
    factor, _ = ok(cu.cuModuleGetGlobal(module, "factor"))
    ok(cu.cuMemcpyHtoD(factor, np.array([6], np.int32), size))
    launch(ok(cu.cuModuleGetFunction(module, "scale_counter")))
    assert read_int(counter) == 42


def test_globals_of_a_library(gpu):
    require("MANAGED_MEMORY")
    library = gpu.library(cubin("__device__ int plain = 3; __managed__ int shared = 4;" + SMALL))
    plain, plain_size = ok(cu.cuLibraryGetGlobal(library, "plain"))
    shared, shared_size = ok(cu.cuLibraryGetManaged(library, "shared"))
    append_digit(shared, 2)
    assert (read_int(plain), read_int(shared), plain_size, shared_size) == (3, 42, 4, 4)


def test_a_preserved_image_is_used_in_place(gpu):
    image = cubin(SMALL)
    loaded = cu.cuLibraryLoadData(image, [], [], 0, [C.CU_LIBRARY_BINARY_IS_PRESERVED], [1], 1)
    library = gpu.own(loaded, cu.cuLibraryUnload)
    assert result_of(gpu, ok(cu.cuLibraryGetKernel(library, "first")), 41) == 42


def test_a_template_is_found_by_its_lowered_name(gpu):
    source = "template <int N> __global__ void times(int *out, int x) { *out = N * x; }"
    with program(source) as handle:
        ok(nvrtc.nvrtcAddNameExpression(handle, "times<6>"))
        ok(nvrtc.nvrtcCompileProgram(handle, 1, [f"-arch=sm_{architecture()}"]))
        name = ok(nvrtc.nvrtcGetLoweredName(handle, "times<6>"))
        module = gpu.module(output_of(handle, "CUBIN"))
    assert result_of(gpu, ok(cu.cuModuleGetFunction(module, name)), 7) == 42


def test_what_nvjitlink_links_runs(gpu):
    target = f"-arch=sm_{architecture()}"
    inputs = [
        compile_to("LTOIR", source, target, "-dlto", "-rdc=true") for source in (CALLER, CALLEE)
    ]
    module = gpu.module(link(nvjitlink.InputType.LTOIR, inputs, target, "-lto"))
    assert result_of(gpu, ok(cu.cuModuleGetFunction(module, "apply")), 5) == 16


def test_occupancy_takes_shared_memory_from_a_callable():
    function, asked = kernel("add"), []

    def shared_memory(block_size):
        asked.append(block_size)
        return 0 if block_size <= 128 else 1 << 30

    _, unlimited = ok(cu.cuOccupancyMaxPotentialBlockSize(function, None, 0, 0))
    _, limited = ok(cu.cuOccupancyMaxPotentialBlockSize(function, shared_memory, 0, 0))
    assert limited <= 128 < unlimited
    assert limited in asked
    blocks = [
        ok(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(function, 64, shared))
        for shared in (0, 40000)
    ]
    assert blocks[0] > blocks[1] > 0
