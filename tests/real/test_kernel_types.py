"""The parameter types that cubind.safe reads from what the real compilers make."""

import io
import re

import pytest
from elftools.elf.elffile import ELFFile

import cubind
from cubind import nvrtc as status_nvrtc
from cubind.safe import _kernel_types, _markers, nvfatbin, nvjitlink, nvrtc
from toolchain import compile_to, ok

ARCHITECTURE = "-arch=sm_90"
SCALE = 'extern "C" __global__ void scale(float *y, const float *x, int n) { y[n] = x[n]; }\n'
DECLARATION = "scale(float*, const float*, int)"


def compiled(source, *options, headers={}, names=()):  # noqa: B006
    program = nvrtc.nvrtcCreateProgram(source, "test.cu", list(headers.values()), list(headers))
    for name in names:
        nvrtc.nvrtcAddNameExpression(program, name)
    nvrtc.nvrtcCompileProgram(program, [*options] or [ARCHITECTURE])
    return program


def declaration(image, name="scale"):
    found = _kernel_types.describe(name.encode(), _markers.markers_in(memoryview(image)))
    return found and found[0]


BODY = "(float *y, const float *x, int n) { y[n] = x[n]; }"
SOURCES = {
    "plain": SCALE,
    "block": f'extern "C" {{ __device__ int f() {{ return 1; }} __global__ void scale{BODY} }}',
    "namespaces": f"namespace a {{ struct b {{}}; namespace c {{ {SCALE} }} }}",
    "attributes": f'extern "C" __global__ __launch_bounds__((64), 2) void scale{BODY}',
    "late attributes": f'extern "C" void __global__ __launch_bounds__(64)\nscale\n{BODY}',
    "typedefs": "typedef float T; using N = int;\n#define IN const T *__restrict__\n"
    'extern "C" __global__ void scale(T y[], IN x, const N n) {}',
    "made by a macro": '#define MAKE(name, T) extern "C" __global__ \\\r\n'
    " void sc##name(T *, const T *, int) {}\n#define BOTH(T) MAKE(ale, T) MAKE(an, T)\nBOTH(float)",
    "a macro for the keywords": f'#define KERNEL extern "C" __global__ void\nKERNEL scale{BODY}',
    "a macro in two branches": '#ifdef __cplusplus\n#define C extern "C"\n#else\n#define C\n'
    f"#endif\nC __global__ void scale{BODY}",
    "beside short macros": f"#define _T 1\n#define T 1\n#define name 1\n{SCALE}",
    "a macro for the name": f'#define NAME scale\nextern "C" __global__ void NAME{BODY}',
    "a macro that pastes": f'#define N(x) sc##x\nextern "C" __global__ void N(ale){BODY}',
    "a trailing type": 'extern "C" __global__ auto scale(float *, const float *, int) -> void {}',
    "beside a raw string": f'__device__ char text[] = R"x(" {{ )x"; {SCALE}',
    "beside a deprecated type": f"struct [[deprecated]] Old; {SCALE}"
    'extern "C" __global__ void old(Old *) {}',
    "declared first": f'extern "C" __global__ void scale(float *, const float *, int);\n{SCALE}',
    "beside one that is left out": f"#if 0\n{SCALE.replace('scale', 'gone')}#endif\n{SCALE}",
    "beside overloads": f"__global__ void f(int) {{}} __global__ void f(float) {{}} {SCALE}",
    "beside comments": f'// {{ extern "C" __global__ void a() {{\n/* }} " */ {SCALE} // é \\',
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_an_extern_c_kernel_is_found_however_it_is_written(source):
    program = compiled(source)
    assert declaration(nvrtc.nvrtcGetCUBIN(program)) == DECLARATION
    assert "cubind" not in nvrtc.nvrtcGetProgramLog(program)


def test_name_expressions_see_only_the_kernel():
    program = compiled(SCALE, names=["scale", "&scale"])
    assert declaration(nvrtc.nvrtcGetCUBIN(program)) == DECLARATION
    with pytest.raises(cubind.CUDAError, match='"gone" is undefined'):
        compiled(SCALE + _markers.request(["gone"]), names=["gone"])


def test_a_kernel_in_a_header(tmp_path):
    program = compiled('#include "scale.h"', headers={"scale.h": SCALE})
    assert declaration(nvrtc.nvrtcGetCUBIN(program)) == DECLARATION
    headers = {"a.h": '#define KERNEL extern "C" __global__', "b.h": f"KERNEL void scale{BODY}"}
    program = compiled('#include "a.h"\n#include "b.h"', headers=headers)
    assert declaration(nvrtc.nvrtcGetCUBIN(program)) == DECLARATION
    (tmp_path / "scale.h").write_text(SCALE)
    source = '#include "scale.h"' + _markers.request(["scale"])
    program = compiled(source, ARCHITECTURE, f"-I{tmp_path}")
    assert declaration(nvrtc.nvrtcGetCUBIN(program)) == DECLARATION


@pytest.mark.parametrize(
    "option", ["-std=c++11", "-std=c++14", "-std=c++20", "-G", "-lineinfo", "-rdc=true"]
)
def test_options_keep_the_types(option):
    program = compiled(SOURCES["beside one that is left out"], ARCHITECTURE, option)
    assert declaration(nvrtc.nvrtcGetCUBIN(program)) == DECLARATION


def test_the_types_survive_ptx_linking_and_fatbins():
    ptx = nvrtc.nvrtcGetPTX(compiled(SCALE, "-arch=compute_90")).encode()
    assert declaration(ptx) == DECLARATION
    lto = nvrtc.nvrtcGetLTOIR(compiled(SCALE, ARCHITECTURE, "-dlto"))
    for kind, data, options in ("PTX", ptx, []), ("LTOIR", lto, ["-lto"]):
        linker = nvjitlink.nvJitLinkCreate([ARCHITECTURE, *options])
        nvjitlink.nvJitLinkAddData(linker, getattr(nvjitlink.InputType, kind), data, "scale")
        nvjitlink.nvJitLinkComplete(linker)
        assert declaration(nvjitlink.nvJitLinkGetLinkedCubin(linker)) == DECLARATION
    if cubind.available(nvfatbin.nvFatbinCreate):
        fatbin = nvfatbin.nvFatbinCreate(["-compress-all"])
        nvfatbin.nvFatbinAddPTX(fatbin, ptx, "90", "scale", "")
        image = nvfatbin.nvFatbinGet(fatbin)
        assert ptx not in image and declaration(image) == DECLARATION


@pytest.mark.parametrize("kind, option", [("PTX", "-arch=compute_90"), ("LTOIR", "-dlto")])
def test_a_program_that_fills_constant_memory_still_links(kind, option):
    source = "__constant__ float full[16384];" + SCALE.replace("x[n]", "full[n]")
    program = compiled(source, option, *[ARCHITECTURE] * (kind == "LTOIR"))
    data = nvrtc.nvrtcGetPTX(program).encode() if kind == "PTX" else nvrtc.nvrtcGetLTOIR(program)
    linker = nvjitlink.nvJitLinkCreate([ARCHITECTURE, *["-lto"] * (kind == "LTOIR")])
    nvjitlink.nvJitLinkAddData(linker, getattr(nvjitlink.InputType, kind), data, "scale")
    nvjitlink.nvJitLinkComplete(linker)
    assert declaration(nvjitlink.nvJitLinkGetLinkedCubin(linker)) == DECLARATION


@pytest.mark.skipif(nvrtc.nvrtcVersion() < (12, 8), reason="needs NVRTC 12.8")
def test_a_precompiled_header_is_still_made(tmp_path):
    options = ARCHITECTURE, "-pch", f"--pch-dir={tmp_path}"
    program = compiled(f'#include "a.h"\n{SCALE}', *options, headers={"a.h": "typedef int A;"})
    assert declaration(nvrtc.nvrtcGetCUBIN(program)) == DECLARATION
    assert list(tmp_path.glob("*.pch"))


def test_a_name_with_a_cast_costs_the_others_nothing():
    names = ["static_cast<void (*)(int)>(f)", "scale"]
    program = compiled(SOURCES["beside overloads"] + _markers.request(names), names=names)
    assert declaration(nvrtc.nvrtcGetCUBIN(program)) == DECLARATION


def machine_code(cubin):
    sections = ELFFile(io.BytesIO(cubin)).iter_sections()
    return {each.name: each.data() for each in sections if each.name.startswith(".text.")}


@pytest.mark.parametrize("architecture", ["-arch=sm_75", ARCHITECTURE])
def test_the_machine_code_and_the_messages_do_not_change(architecture):
    source = """__device__ int count, table[9]; __constant__ float by[3];
        extern "C" __global__ void scale(float *y) {
            int unused; *y *= by[table[count++]]; printf("scaled"); }"""
    program = compiled(source, architecture, "-Xptxas=-v")
    plain = ok(status_nvrtc.nvrtcCreateProgram(source.encode(), b"test.cu", 0, [], []))
    ok(status_nvrtc.nvrtcCompileProgram(plain, 2, [architecture.encode(), b"-Xptxas=-v"]))
    # Before sm_90, ptxas counts the marker's byte of constant memory.
    varying = r"Compile time.*|\d+ bytes cmem\[3\]"
    logs = [re.sub(varying, "", nvrtc.nvrtcGetProgramLog(each)) for each in (program, plain)]
    assert logs[0] == logs[1] and "unused" in logs[0]
    marked, unmarked = map(nvrtc.nvrtcGetCUBIN, (program, plain))
    assert declaration(marked) and not declaration(unmarked)
    assert machine_code(marked) == machine_code(unmarked) != {}
    assert unmarked == compile_to("CUBIN", source, architecture, "-Xptxas=-v")


@pytest.mark.parametrize("rest", ["__device__ void f() {", "struct S { int", "/* ", "#if 1", "x"])
def test_an_error_never_shows_our_lines(rest):
    plain = ok(status_nvrtc.nvrtcCreateProgram((SCALE + rest).encode(), b"test.cu", 0, [], []))
    assert status_nvrtc.nvrtcCompileProgram(plain, 1, [ARCHITECTURE.encode()])[0]
    with pytest.raises(cubind.CUDAError) as error:
        compiled(SCALE + rest)
    assert error.value.log == nvrtc.nvrtcGetProgramLog(plain)


@pytest.mark.parametrize(
    "rest", ["__device__ void scale(char) {}", "__constant__ char most[65536];"]
)
def test_a_source_that_our_lines_would_break_compiles_without_types(rest):
    program = compiled(SCALE + rest)
    assert nvrtc.nvrtcGetProgramLog(program) == ""
    assert declaration(nvrtc.nvrtcGetCUBIN(program)) is None


TEMPLATES = """
enum class Mode : short { A }; struct Pair { int a, b; };
template <class T> struct Traits { typedef float type; };
template <class T, int N> struct Box { T items[N]; };
namespace { template <class T, bool B> __global__ void k(
    const T *, T, typename Traits<T>::type, Box<T, 2>, Box<T, B ? 1 : 2>, float (*)[4],
    const float *const *, void (*)(int, int), Mode, Pair) {} }
extern "C" __global__ void c(Mode, Pair, bool, const volatile unsigned long long *) {}
"""


def test_templates_and_named_types():
    name = "k<double, true>"
    program, types = compiled(TEMPLATES, names=[name]), _kernel_types
    _, parameters, _ = types.describe(nvrtc.nvrtcGetLoweredName(program, name).encode(), None)
    assert [(each.role, each.bits, each.is_written) for each in parameters] == [
        (types.POINTER, 64, False),
        (types.FLOAT, 64, False),
        (types.ANYTHING, 0, False),
        (types.STRUCT, 0, False),
        (types.STRUCT, 0, False),
        (types.POINTER, 32, True),
        (types.POINTER, 0, False),
        (types.ANYTHING, 0, False),
        (types.ENUM_OR_STRUCT, 0, False),
        (types.ENUM_OR_STRUCT, 0, False),
    ]
    markers = _markers.markers_in(memoryview(nvrtc.nvrtcGetCUBIN(program)))
    text, parameters, _ = types.describe(b"c", markers)
    assert text == "c(Mode, Pair, bool, unsigned long long const volatile*)"
    roles = [types.INTEGER, types.STRUCT, types.INTEGER, types.POINTER]
    assert [each.role for each in parameters] == roles


@pytest.mark.parametrize("standard", ["-std=c++11", "-std=c++17"])
def test_a_requested_marker_says_what_a_mangled_name_cannot(standard, monkeypatch):
    long = "Long" * 300
    source = f"{TEMPLATES} struct {long} {{ typedef int type; }};"
    source += "namespace n { template <class T> __global__ void l(typename T::type *, Mode) {} }"
    names = ["k<double, true>", f"&n::l<{long}>"]
    program = compiled(source + _markers.request(names), ARCHITECTURE, standard, names=names)
    symbols = [nvrtc.nvrtcGetLoweredName(program, name).encode() for name in names]
    markers = _markers.markers_in(memoryview(nvrtc.nvrtcGetCUBIN(program)))
    for symbol, name in zip(symbols, names, strict=True):
        monkeypatch.setitem(_kernel_types.expressions, (symbol, markers), name)
    first, second = (_kernel_types.describe(symbol, markers) for symbol in symbols)
    assert first[0].startswith("k<double, true>(const double*, double, float, Box<double, 2>, ")
    assert [each.role for each in first[1][-2:]] == [_kernel_types.INTEGER, _kernel_types.STRUCT]
    assert second[0] == f"n::l<{long}>(int*, Mode)"
    assert "cubind" not in nvrtc.nvrtcGetProgramLog(program)
