"""The real NVVM, through both layers and beside cuda.bindings."""

import importlib
import pickle

import pytest

import cubind
from cubind import nvjitlink, nvvm
from cubind.safe import nvvm as safe
from toolchain import link, text

LAYOUT = (
    "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-"
    "v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
)
IR = f"""
target triple = "nvptx64-nvidia-cuda"
target datalayout = "{LAYOUT}"
define void @answer(i32* %out) {{
  store i32 42, i32* %out
  ret void
}}
!nvvm.annotations = !{{!0}}
!0 = !{{void (i32*)* @answer, !"kernel", i32 1}}
!nvvmir.version = !{{!1}}
!1 = !{{i32 2, i32 0}}
""".encode()
TARGET = "-arch=compute_80"
BROKEN = IR.replace(b"store", b"stow")

both_packages = pytest.mark.parametrize("package", ["cubind", "cuda.bindings"])


def output(module, program, kind):
    buffer = bytearray(getattr(module, f"get_{kind}_size")(program))
    getattr(module, f"get_{kind}")(program, buffer)
    return bytes(buffer)


def compile_ir(module, source, *options):
    program = module.create_program()
    try:
        if source:
            module.add_module_to_program(program, source, len(source), "answer.ll")
        module.compile_program(program, len(options), options)
        return output(module, program, "compiled_result")
    finally:
        module.destroy_program(program)


def test_ir_becomes_ptx_that_links():
    ptx = compile_ir(nvvm, IR, TARGET)
    assert ".entry answer" in text(ptx) and ".target sm_80" in text(ptx)
    assert link(nvjitlink.InputType.PTX, [ptx], "-arch=sm_80").startswith(b"\x7fELF")


def test_results_equal_those_of_cuda_bindings():
    def results(module):
        versions = module.version(), module.ir_version()
        return versions, module.get_error_string(9), compile_ir(module, IR, TARGET)

    assert results(nvvm) == results(importlib.import_module("cuda.bindings.nvvm"))


@both_packages
@pytest.mark.parametrize(
    ("source", "option", "status"),
    [
        (b"", TARGET, "ERROR_NO_MODULE_IN_PROGRAM"),
        (IR, "-no-such-option", "ERROR_INVALID_OPTION"),
        (BROKEN, TARGET, "ERROR_COMPILATION"),
    ],
    ids=["empty", "option", "syntax"],
)
def test_a_failure_raises_its_own_error(package, source, option, status):
    module = importlib.import_module(f"{package}.nvvm")
    with pytest.raises(module.nvvmError, match=f"^{status} ") as caught:
        compile_ir(module, source, option)
    assert pickle.loads(pickle.dumps(caught.value)).status == getattr(module.Result, status)
    assert not isinstance(caught.value, nvjitlink.nvJitLinkError)


def test_buffers_and_handles_are_checked():
    program = nvvm.create_program()
    with pytest.raises(cubind.LengthError):
        nvvm.add_module_to_program(program, IR, len(IR) + 2, "answer.ll")
    nvvm.add_module_to_program(program, IR, len(IR), "answer.ll")
    with pytest.raises(cubind.LengthError):
        nvvm.compile_program(program, 2, [TARGET])
    nvvm.compile_program(program, 1, [TARGET])
    size = nvvm.get_compiled_result_size(program)
    with pytest.raises(cubind.LengthError):
        nvvm.get_compiled_result(program, bytearray(size - 1))
    with pytest.raises(TypeError):
        nvvm.get_compiled_result(program, bytes(size))
    nvvm.destroy_program(program)
    with pytest.raises(nvvm.nvvmError, match="ERROR_INVALID_PROGRAM"):
        nvvm.destroy_program(program)


def test_the_safe_layer_compiles_and_does_not_need_its_input_afterwards():
    with safe.nvvmCreateProgram() as program:
        source = bytearray(IR)
        safe.nvvmAddModuleToProgram(program, source, name="answer.ll")
        source[:] = bytes(len(source))
        safe.nvvmVerifyProgram(program, [TARGET])
        safe.nvvmCompileProgram(program, [TARGET])
        assert safe.nvvmGetCompiledResult(program) == compile_ir(nvvm, IR, TARGET)
    with pytest.raises(cubind.ClosedError):
        safe.nvvmGetCompiledResult(program)


def test_the_safe_layer_raises_with_the_log():
    program = safe.nvvmCreateProgram()
    safe.nvvmAddModuleToProgram(program, BROKEN, name="broken.ll")
    with pytest.raises(cubind.CUDAError) as caught:
        safe.nvvmCompileProgram(program, [TARGET])
    assert caught.value.status == nvvm.Result.ERROR_COMPILATION
    assert "broken.ll" in caught.value.log
