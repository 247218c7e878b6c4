"""cubind.safe with the real NVRTC and nvJitLink."""

import ctypes
import gc

import pytest

import cubind
from cubind import nvjitlink as status_nvjitlink
from cubind import nvrtc as status_nvrtc
from cubind import safe
from cubind.safe import nvjitlink, nvrtc
from toolchain import CALLEE, CALLER, compile_to, link, ok, text

pytestmark = pytest.mark.filterwarnings("error::cubind.CUDAWarning")
ARCHITECTURE = "-arch=sm_90"
KERNEL = "__global__ void set(int *out) { *out = 42; }"


def compiled(source, *options):
    program = nvrtc.nvrtcCreateProgram(source, "test.cu")
    nvrtc.nvrtcCompileProgram(program, [ARCHITECTURE, *options])
    return program


def test_outputs_take_one_step_and_equal_the_status_modules():
    program = compiled(KERNEL)
    assert nvrtc.nvrtcGetCUBIN(program) == compile_to("CUBIN", KERNEL, ARCHITECTURE)
    assert nvrtc.nvrtcGetPTX(program) == text(compile_to("PTX", KERNEL, ARCHITECTURE))
    assert nvrtc.nvrtcGetProgramLog(program) == ""
    assert nvrtc.nvrtcGetSupportedArchs() == ok(status_nvrtc.nvrtcGetSupportedArchs())


def test_headers_and_lowered_names():
    source = '#include "n.h"\ntemplate <int> __global__ void f() {}'
    with nvrtc.nvrtcCreateProgram(source, None, ["#define N 3"], ["n.h"]) as program:
        nvrtc.nvrtcAddNameExpression(program, "f<N>")
        nvrtc.nvrtcCompileProgram(program)
        assert nvrtc.nvrtcGetLoweredName(program, "f<N>") == "_Z1fILi3EEvv"


def test_a_compile_error_carries_the_log():
    with pytest.raises(cubind.CUDAError) as raised:
        compiled("__global__ void f() { missing(); }")
    error = raised.value
    assert error.status is nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION
    assert error.function == "nvrtcCompileProgram"
    assert '"missing" is undefined' in error.log and error.log in f"{error}\n"


def linker_with(*sources):
    linker = nvjitlink.nvJitLinkCreate([ARCHITECTURE])
    for number, source in enumerate(sources):
        cubin = nvrtc.nvrtcGetCUBIN(compiled(source, "-rdc=true"))
        nvjitlink.nvJitLinkAddData(linker, nvjitlink.InputType.CUBIN, cubin, f"input{number}")
    return linker


def test_linking_gives_what_the_status_module_gives():
    with linker_with(CALLER, CALLEE) as linker:
        nvjitlink.nvJitLinkComplete(linker)
        linked = nvjitlink.nvJitLinkGetLinkedCubin(linker)
    parts = [nvrtc.nvrtcGetCUBIN(compiled(source, "-rdc=true")) for source in (CALLER, CALLEE)]
    assert linked == link(nvjitlink.InputType.CUBIN, parts, ARCHITECTURE)


def test_a_link_error_carries_the_log():
    if not cubind.available(status_nvjitlink.version):
        pytest.skip("nvJitLink 12.0 crashes on bad PTX, whoever calls it")
    # Not a doubled definition: after links on threads, nvJitLink 13.5 crashes on one.
    with linker_with(CALLEE) as linker:
        with pytest.raises(cubind.CUDAError) as raised:
            nvjitlink.nvJitLinkAddData(linker, nvjitlink.InputType.PTX, b"no PTX\0", "bad.ptx")
            nvjitlink.nvJitLinkComplete(linker)
    assert raised.value.function.startswith("nvJitLink") and "bad.ptx" in raised.value.log


def test_a_failed_create_carries_the_log():
    with pytest.raises(cubind.CUDAError) as raised:
        nvjitlink.nvJitLinkCreate([ARCHITECTURE, "-no-such-option"])
    assert raised.value.function == "nvJitLinkCreate" and "no-such-option" in raised.value.log


def test_closed_objects_are_refused_by_both_layers():
    with compiled(KERNEL) as program, linker_with() as linker:
        assert ok(status_nvrtc.nvrtcGetPTXSize(program)) > 0
    for function, closed in [
        (nvrtc.nvrtcGetPTX, program),
        (status_nvrtc.nvrtcGetPTXSize, program),
        (nvjitlink.nvJitLinkComplete, linker),
        (status_nvjitlink.complete, linker),
    ]:
        with pytest.raises(cubind.ClosedError):
            function(closed)


def test_handles_of_the_status_modules_are_adopted_and_given_back():
    program = safe.own(ok(status_nvrtc.nvrtcCreateProgram(KERNEL, "test.cu", 0, None, None)))
    nvrtc.nvrtcCompileProgram(program)
    ok(status_nvrtc.nvrtcDestroyProgram(program))
    linker = safe.own(status_nvjitlink.create(1, [ARCHITECTURE]))
    status_nvjitlink.destroy(linker.detach())
    assert program.is_closed and linker.is_closed


def heap_in_use():
    gc.collect()
    process = ctypes.pythonapi
    if sanitizer := getattr(process, "__sanitizer_get_current_allocated_bytes", None):
        sanitizer.restype = ctypes.c_size_t
        return sanitizer()
    if not hasattr(process, "mallinfo2"):
        pytest.skip("needs glibc 2.33 to measure the heap")
    fields = [(f"field{index}", ctypes.c_size_t) for index in range(10)]
    process.mallinfo2.restype = type("Heap", (ctypes.Structure,), {"_fields_": fields})
    heap = process.mallinfo2()
    return heap.field4 + heap.field7  # mapped, and in use in the arenas


def test_dropped_programs_are_freed():
    source = " " * (1 << 20)
    before = heap_in_use()
    programs = [nvrtc.nvrtcCreateProgram(source, "large.cu") for _ in range(20)]
    assert heap_in_use() - before > 15 * len(source)
    del programs
    assert heap_in_use() - before < len(source)


def test_ptx_goes_from_the_compiler_to_the_linker_as_it_is():
    ptx = nvrtc.nvrtcGetPTX(compiled(KERNEL))
    assert isinstance(ptx, str)
    with nvjitlink.nvJitLinkCreate([ARCHITECTURE]) as linker:
        nvjitlink.nvJitLinkAddData(linker, nvjitlink.InputType.PTX, ptx, "set.ptx")
        nvjitlink.nvJitLinkComplete(linker)
        assert nvjitlink.nvJitLinkGetLinkedCubin(linker).startswith(b"\x7fELF")
