"""What a failure says, with the real driver's log and JIT."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind.safe import driver as cu
from cubind.safe import nvrtc, runtime
from harness import C, architecture, cubin, kernel, read_int, require_functions
from safe_harness import append_digit, launch, new_stream, own_kernel, zero

HEAD = ".version 7.0\n.target sm_75\n.address_size 64\n"
MISSPELT = HEAD + ".visible .entry k() { rett; }\n"
UNRESOLVED = HEAD + ".extern .func missing();\n.visible .entry k() { call missing; ret; }\n"
DOCS = Path(__file__).parents[2] / "docs"


def failure_of(function, *arguments, **keywords):
    with pytest.raises(cubind.CUDAError) as caught:
        function(*arguments, **keywords)
    return caught.value


def run_python(source, *before, **environment):
    child = subprocess.run(
        [*before, sys.executable, "-c", source],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        cwd=Path(__file__).parent,
    )
    return child.returncode, child.stdout + child.stderr


def test_the_cause_is_of_this_failure_alone():
    require_functions("cuLogsDumpToMemory")
    error = failure_of(launch, "nothing", block=2048)
    assert error.description == "invalid argument"
    assert "1024" in error.cause and error.cause in str(error)
    assert "1024" not in str(failure_of(cu.cuMemAlloc, 0))
    status.cuLaunchKernel(kernel("nothing"), 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0)
    assert "1024" not in str(failure_of(cu.cuEventCreate, 0xFFFF))
    if cu.CUDA_VERSION >= 13000:  # CUDA 12's runtime launches no CUfunction.
        arguments = kernel("nothing"), 1, 2048, (), 0, 0
        assert "1024" in str(failure_of(runtime.cudaLaunchKernel, *arguments))


def test_another_threads_failures_are_not_the_cause(gpu):
    require_functions("cuLogsDumpToMemory")
    done, nothing = threading.Event(), kernel("nothing")

    def keep_failing():
        cu.cuCtxSetCurrent(gpu.context)
        while not done.is_set():
            status.cuLaunchKernel(nothing, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0)

    thread = threading.Thread(target=keep_failing)
    thread.start()
    try:
        messages = [str(failure_of(launch, nothing, grid=0)) for _ in range(50)]
    finally:
        done.set()
        thread.join()
    assert [message for message in messages if "2048" in message] == []


def load_library(image):
    cu.cuKernelGetFunction(cu.cuLibraryGetKernel(cu.cuLibraryLoadData(image), "k"))


def link(image):
    linker = cu.cuLinkCreate()
    cu.cuLinkAddData(linker, C.CU_JIT_INPUT_PTX, image.encode() + b"\0", "k.ptx")
    cu.cuLinkComplete(linker)


@pytest.mark.parametrize("use", [cu.cuModuleLoadData, cu.cuModuleLoadDataEx, load_library, link])
@pytest.mark.parametrize(("image", "word"), [(MISSPELT, "rett"), (UNRESOLVED, "missing")])
def test_the_jit_gives_its_log(use, image, word):
    error = failure_of(use, image)
    assert word in error.log and word in str(error)


def test_a_file_gives_its_log(tmp_path):
    (tmp_path / "k.ptx").write_text(MISSPELT)
    assert "rett" in failure_of(cu.cuModuleLoad, tmp_path / "k.ptx").log


def test_new_ptx_gets_advice():
    error = failure_of(cu.cuModuleLoadData, MISSPELT.replace("7.0", "99.9").replace("tt", "t"))
    assert "newer than this driver" in error.advice


def test_a_misspelt_kernel_is_named():
    error = failure_of(cu.cuModuleGetFunction, cu.cuModuleLoadData(cubin()), "apend_digit")
    assert error.advice == "Nothing is named 'apend_digit'. Did you mean 'append_digit'?"
    library = cu.cuLibraryLoadData(cubin("__global__ void plain() {}"))
    assert "_Z5plainv" in str(failure_of(cu.cuLibraryGetKernel, library, "plain"))


def test_a_failed_update_gives_its_reason():
    first, second = cu.cuGraphCreate(0), cu.cuGraphCreate(0)
    cu.cuGraphAddEmptyNode(first, [])
    error = failure_of(cu.cuGraphExecUpdate, cu.cuGraphInstantiate(first, 0), second)
    assert "TOPOLOGY_CHANGED" in str(error)


def test_common_slips_get_advice():
    assert "empty" in failure_of(cu.cuModuleLoadData, b"").advice
    assert "default stream" in failure_of(cubind.safe.capture(None).__enter__).advice
    with pytest.raises(TypeError, match="is device memory"):
        cu.cuMemcpyHtoD(np.ones(1), zero())
    program = nvrtc.nvrtcCreateProgram("#include <cuda_fp16.h>", "k.cu")
    assert "include_dirs" in failure_of(nvrtc.nvrtcCompileProgram, program).advice


def test_a_missing_start_gets_advice():
    start = "from cubind.safe import driver as cu\n"
    assert "Call cuInit(0) first" in run_python(start + "cu.cuMemAlloc(4)")[1]
    assert "cuCtxSetCurrent" in run_python(start + "cu.cuInit(0); cu.cuMemAlloc(4)")[1]


def test_a_fault_gives_one_warning():
    _, output = run_python("""
import warnings, cubind, numpy as np
from cubind.safe import driver as cu
warnings.simplefilter("always")
cu.cuInit(0); cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
ptx = ".version 7.0\\n.target sm_75\\n.address_size 64\\n.visible .entry k() { trap; }"
kernel, many = cu.cuModuleGetFunction(cu.cuModuleLoadData(ptx), "k"), []
many += [cu.cuMemAlloc(4) for _ in range(1000)]
cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, ())
try:
    cu.cuCtxSynchronize()
except cubind.CUDAError as error:
    print(error)
many.clear()
""")
    assert "compute-sanitizer" in output
    assert output.count("CUDAWarning") == 1, output


def test_a_status_has_the_drivers_text():
    assert status.CUresult.CUDA_ERROR_OUT_OF_MEMORY.__doc__ == "out of memory"


def launch_correctly():
    number, library = zero(), cu.cuLibraryLoadData(cubin())
    launch("nothing")
    launch(own_kernel("nothing"))
    append_digit(number, 1)
    append_digit(number, 2, function=own_kernel("append_digit"))
    append_digit(number, 3, function=cu.cuLibraryGetKernel(library, "append_digit"))
    typed = (number, 4), (None, ctypes.c_int)
    cu.cuLaunchKernel(kernel("append_digit"), 1, 1, 1, 1, 1, 1, 0, None, typed)
    runtime.cudaLaunchKernel(cu.cuLibraryGetKernel(library, "append_digit"), 1, 1, typed, 0, 0)
    big = 'struct B { int v[999]; }; extern "C" __global__ void __launch_bounds__(32) k(char, B) {}'
    function = cu.cuModuleGetFunction(cu.cuModuleLoadData(cubin(big)), "k")
    launch(function, np.int8(1), (ctypes.c_int * 999)())
    if architecture() >= 90:
        stream = new_stream()
        with cubind.safe.capture(stream):
            values = number, status.CUtensorMap(), *map(np.int32, (0, 0, 0)), np.True_
            launch("load_tensor", *values, stream=stream)
    assert read_int(number) == 12344


def test_correct_launches_leave_nothing_in_the_drivers_log():
    require_functions("cuLogsDumpToMemory")
    before, after = bytearray(1 << 15), bytearray(1 << 15)
    status.cuLogsDumpToMemory(None, before, len(before), 0)
    with warnings.catch_warnings(action="error"):
        launch_correctly()
    status.cuLogsDumpToMemory(None, after, len(after), 0)
    assert after.rstrip(b"\0") == before.rstrip(b"\0")


def test_correct_launches_are_clean_under_compute_sanitizer():
    tool = shutil.which("compute-sanitizer") or pytest.skip("needs compute-sanitizer")
    source = """
import sys; sys.path.append("..")
from test_messages import cu, launch_correctly
cu.cuInit(0); cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0)); launch_correctly()
"""
    exit_status, output = run_python(source, tool, "--error-exitcode=9")
    assert exit_status == 0 and "ERROR SUMMARY: 0 errors" in output, output


def blocks_of(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_page_on_errors_shows_what_is_printed():
    (program,) = blocks_of("errors.md", "python")
    assert run_python(program) == (0, blocks_of("errors.md", "text")[0])
    traced = run_python(program, CUBIND_TRACE="1")[1]
    assert re.search(r"cubind: cuModuleGetFunction\(.*'scael'\) -> .* \[[\d.]+ us\]", traced)


def test_the_code_of_the_page_on_tensors_runs():
    pytest.importorskip("torch")
    assert run_python("".join(blocks_of("tensors.md", "python"))) == (0, "")
