import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import cubind
from cubind import driver, nvrtc
from toolchain import compile_to, ok, output_of, program, text

Result = nvrtc.nvrtcResult
KERNEL = 'extern "C" __global__ void store(int *out) { *out = 1234567; }'
BROKEN = "__global__ void f() { undeclared_name = 1; }"
# Takes the compiler some tenths of a second.
SLOW = """
template <int N> __device__ float f(float x) { return sinf(x * N) + f<N - 1>(x + N); }
template <> __device__ float f<0>(float x) { return x; }
__global__ void slow(float *x) { *x = f<40>(*x); }
"""


def needs(name):
    function = getattr(nvrtc, name, None)
    if function is None or not cubind.available(function):
        pytest.skip(f"this NVRTC lacks {name}")


def test_the_library_is_of_the_bindings_major():
    assert ok(nvrtc.nvrtcVersion())[0] == driver.CUDA_VERSION // 1000


def test_each_status_has_the_name_that_the_library_gives_it():
    names = {status.name: ok(nvrtc.nvrtcGetErrorString(status)).decode() for status in Result}
    known = {ours: theirs for ours, theirs in names.items() if "unknown" not in theirs.lower()}
    assert len(known) >= 12
    assert list(known) == list(known.values())


def test_supported_architectures():
    architectures = ok(nvrtc.nvrtcGetSupportedArchs())
    assert len(architectures) == ok(nvrtc.nvrtcGetNumSupportedArchs())
    assert architectures == sorted(architectures) and 90 in architectures


@pytest.mark.parametrize("spell", [str, str.encode, lambda words: bytearray(words.encode())])
def test_text_goes_in_as_str_bytes_or_bytearray(spell):
    ptx = text(compile_to("PTX", spell(KERNEL), spell("-arch=compute_80")))
    assert ".target sm_80" in ptx and "1234567" in ptx


def test_each_kind_of_output():
    assert compile_to("CUBIN", KERNEL, "-arch=sm_80").startswith(b"\x7fELF")
    assert compile_to("CUBIN", KERNEL, "-arch=compute_80") == b""
    assert compile_to("LTOIR", KERNEL, "-arch=sm_80", "-dlto")[:4] == b"\xed\x43\x4e\x7f"
    assert compile_to("OptiXIR", KERNEL, "--optix-ir")[:4] == b"\xed\x43\x4e\x7f"


def test_only_the_counted_options_are_read():
    with program("__global__ void f(int *out) { *out = VALUE; }") as handle:
        ok(nvrtc.nvrtcCompileProgram(handle, 1, ["-DVALUE=7654321", "--no-such-option"]))
        assert b"7654321" in output_of(handle, "PTX")


def test_headers_are_found_by_name():
    source = '#include "a.h"\n#include "b.h"\n__global__ void f(int *out) { *out = A * B; }'
    headers, names = ["#define A 1111", b"#define B 1001"], ("a.h", "b.h")
    handle = ok(nvrtc.nvrtcCreateProgram(source, None, 2, headers, names))
    ok(nvrtc.nvrtcCompileProgram(handle, 0, None))
    assert b"1112111" in output_of(handle, "PTX")
    ok(nvrtc.nvrtcDestroyProgram(handle))


def test_the_log_locates_an_error():
    # On Windows, NVRTC cannot open a source whose name is not ASCII.
    with program(BROKEN, "a name.cu" if sys.platform == "win32" else "naïve name.cu") as handle:
        assert nvrtc.nvrtcCompileProgram(handle, 0, []) == (Result.NVRTC_ERROR_COMPILATION,)
        log = text(output_of(handle, "ProgramLog"))
    assert "name.cu(1)" in log and "undeclared_name" in log


def test_a_bytes_object_is_filled_in_place():
    with program(KERNEL) as handle:
        ok(nvrtc.nvrtcCompileProgram(handle, 0, []))
        ptx = b" " * ok(nvrtc.nvrtcGetPTXSize(handle))
        ok(nvrtc.nvrtcGetPTX(handle, ptx))
        assert b".entry store" in ptx and ptx.endswith(b"\0")


def test_an_empty_log_leaves_the_shared_space_alone():
    with program(KERNEL) as handle:
        ok(nvrtc.nvrtcCompileProgram(handle, 0, []))
        size = ok(nvrtc.nvrtcGetProgramLogSize(handle))
        ok(nvrtc.nvrtcGetProgramLog(handle, b" " * size))
    assert (size, b" "[0], bytes([32])[0]) == (1, 32, 32)


def test_a_buffer_one_byte_short_is_refused_untouched():
    with program(BROKEN) as handle:
        nvrtc.nvrtcCompileProgram(handle, 0, [])
        short = bytearray(ok(nvrtc.nvrtcGetProgramLogSize(handle)) - 1)
        with pytest.raises(cubind.LengthError):
            nvrtc.nvrtcGetProgramLog(handle, short)
    assert not any(short)


def test_name_expressions_give_mangled_names():
    source = "namespace n { template <class T> __global__ void f(T *) {} } __device__ int v;"
    with program(source) as handle:
        for expression in ("n::f<float>", "&v"):
            ok(nvrtc.nvrtcAddNameExpression(handle, expression))
        ok(nvrtc.nvrtcCompileProgram(handle, 0, []))
        name = ok(nvrtc.nvrtcGetLoweredName(handle, "n::f<float>"))
        assert ok(nvrtc.nvrtcGetLoweredName(handle, b"&v")) == b"v"
        missing = nvrtc.nvrtcGetLoweredName(handle, "n::f<int>")
    assert name == b"_ZN1n1fIfEEvPT_"
    assert missing == (Result.NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID, None)


def test_a_destroyed_program_is_null_and_refused():
    with program(KERNEL) as handle:
        pass
    assert int(handle) == 0
    assert nvrtc.nvrtcCompileProgram(handle, 0, []) == (Result.NVRTC_ERROR_INVALID_PROGRAM,)
    assert nvrtc.nvrtcDestroyProgram(handle) == (Result.NVRTC_ERROR_INVALID_PROGRAM,)


def test_a_flow_callback_cancels_compilation():
    needs("nvrtcSetFlowCallback")
    payload, seen = object(), []

    def cancel(data, _reserved):
        seen.append(data)
        return 1

    with program(KERNEL) as handle:
        ok(nvrtc.nvrtcSetFlowCallback(handle, cancel, payload))
        assert nvrtc.nvrtcCompileProgram(handle, 0, []) == (Result.NVRTC_ERROR_CANCELLED,)
    assert seen and all(data is payload for data in seen)


def test_the_heap_for_precompiled_headers_is_resized():
    needs("nvrtcSetPCHHeapSize")
    before = ok(nvrtc.nvrtcGetPCHHeapSize())
    ok(nvrtc.nvrtcSetPCHHeapSize(before + (1 << 20)))
    assert ok(nvrtc.nvrtcGetPCHHeapSize()) == before + (1 << 20)


def test_a_function_that_the_library_lacks_says_which_release_has_it():
    function = getattr(nvrtc, "nvrtcGetTileIRSize", None)
    if function is None or cubind.available(function):
        pytest.skip("needs an NVRTC older than the bindings, as with LIBRARIES=13.0")
    with program(KERNEL) as handle, pytest.raises(cubind.UnavailableError, match=r"13\.[1-9]"):
        function(handle)


def test_python_runs_during_a_compilation():
    """With no forced thread switches, the main thread gets the GIL back only if the call gives it
    up. It then finds the program in use, and may not destroy it."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        with program(SLOW) as handle:
            results = []
            thread = threading.Thread(
                target=lambda: results.append(nvrtc.nvrtcCompileProgram(handle, 1, ["-arch=sm_80"]))
            )
            thread.start()
            time.sleep(0.02)
            assert results == []
            with pytest.raises(RuntimeError):
                nvrtc.nvrtcDestroyProgram(handle)
            thread.join()
            assert results == [(Result.NVRTC_SUCCESS,)]
    finally:
        sys.setswitchinterval(interval)


def test_threads_are_inside_the_compiler_at_the_same_time():
    """Each compilation stops in its flow callback until all have got there. Not in its first
    callback, which NVRTC makes under a lock of its own."""
    needs("nvrtcSetFlowCallback")
    threads = 4
    meeting, arrived = threading.Barrier(threads, timeout=30), Counter()

    def meet(number, _reserved):
        arrived[number] += 1
        if arrived[number] == 10:
            meeting.wait()
        return 0

    def build(number):
        with program(KERNEL.replace("1234567", f"123456{number}")) as handle:
            ok(nvrtc.nvrtcSetFlowCallback(handle, meet, number))
            ok(nvrtc.nvrtcCompileProgram(handle, 0, []))
            return text(output_of(handle, "PTX"))

    with ThreadPoolExecutor(threads) as pool:
        results = list(pool.map(build, range(threads)))
    assert len(arrived) == threads and min(arrived.values()) >= 10 and not meeting.broken
    assert all(f"123456{number}" in ptx for number, ptx in enumerate(results))
