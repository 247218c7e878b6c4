"""The real nvFatbin, through both layers and beside cuda.bindings."""

import importlib

import pytest

import cubind
from cubind import driver, nvjitlink
from toolchain import CALLEE, CALLER, compile_to, link

if driver.CUDA_VERSION < 12040:
    pytest.skip("nvFatbin came with CUDA 12.4", allow_module_level=True)

from cubind import nvfatbin
from cubind.safe import nvfatbin as safe

SOURCE = 'extern "C" __global__ void answer(int *out) { *out = 42; }'
MAGIC = (0xBA55ED50).to_bytes(4, "little")
PLAIN = ["-compress=false"]

pytestmark = pytest.mark.skipif(
    not cubind.available(nvfatbin.version), reason="these libraries are older than nvFatbin"
)
both_packages = pytest.mark.parametrize("package", ["cubind", "cuda.bindings"])


@pytest.fixture(scope="module")
def cubin():
    return compile_to("CUBIN", SOURCE, "-arch=sm_80")


@pytest.fixture(scope="module")
def ptx():
    return compile_to("PTX", SOURCE, "-arch=compute_80")


def fatbin_of(module, *entries, options=PLAIN):
    """An entry is the end of a function's name, the code, and the arguments after its size."""
    handle = module.create(options, len(options))
    try:
        for kind, code, *more in entries:
            getattr(module, f"add_{kind}")(handle, code, len(code), *more)
        buffer = bytearray(module.size(handle))
        module.get(handle, buffer)
        return bytes(buffer)
    finally:
        module.destroy(handle)


def test_nvrtc_output_goes_into_a_fatbin_as_with_cuda_bindings(cubin, ptx):
    entries = ("cubin", cubin, "80", "answer"), ("ptx", ptx, "80", "answer", "")
    fatbin = fatbin_of(nvfatbin, *entries)
    assert fatbin.startswith(MAGIC) and cubin in fatbin and b".entry answer" in fatbin
    theirs = importlib.import_module("cuda.bindings.nvfatbin")
    assert fatbin == fatbin_of(theirs, *entries)
    for name, arguments in (
        ("version", ()),
        ("get_error_string", (0,)),
        ("get_error_string", (3,)),
    ):
        assert getattr(nvfatbin, name)(*arguments) == getattr(theirs, name)(*arguments)


def test_fatbins_of_lto_code_link():
    parts = [compile_to("LTOIR", source, "-arch=sm_80", "-dlto") for source in (CALLER, CALLEE)]
    fatbins = [fatbin_of(nvfatbin, ("ltoir", part, "80", "part", "")) for part in parts]
    assert b"apply" in link(nvjitlink.InputType.FATBIN, fatbins, "-arch=sm_80", "-lto")


@both_packages
def test_a_failure_raises_its_own_error(package, cubin, ptx):
    module = importlib.import_module(f"{package}.nvfatbin")
    for status, entries, options in (
        ("ERROR_UNRECOGNIZED_OPTION", [], ["-no-such-option"]),
        ("ERROR_ELF_ARCH_MISMATCH", [("cubin", cubin, "90", "answer")], []),
        ("ERROR_INVALID_ARCH", [("ptx", ptx, "eighty", "answer", "")], []),
    ):
        with pytest.raises(module.nvFatbinError, match=f"^{status} ") as caught:
            fatbin_of(module, *entries, options=options)
        assert caught.value.status == getattr(module.Result, status)


def test_buffers_and_handles_are_checked(cubin):
    with pytest.raises(cubind.LengthError):
        nvfatbin.create(PLAIN, 2)
    handle = nvfatbin.create([], 0)
    with pytest.raises(cubind.LengthError):
        nvfatbin.add_cubin(handle, cubin, len(cubin) + 1, "80", "answer")
    nvfatbin.add_cubin(handle, cubin, len(cubin), "80", "answer")
    size = nvfatbin.size(handle)
    with pytest.raises(cubind.LengthError):
        nvfatbin.get(handle, bytearray(size - 1))
    with pytest.raises(TypeError):
        nvfatbin.get(handle, bytes(size))
    nvfatbin.destroy(handle)
    with pytest.raises(nvfatbin.nvFatbinError, match="ERROR_NULL_POINTER"):
        nvfatbin.size(handle)


def test_the_safe_layer_does_not_need_its_inputs_afterwards(cubin, ptx):
    with safe.nvFatbinCreate(PLAIN) as handle:
        inputs = bytearray(cubin), bytearray(ptx)
        safe.nvFatbinAddCubin(handle, inputs[0], arch="80", identifier="answer")
        safe.nvFatbinAddPTX(handle, inputs[1], arch="80", identifier="answer", optionsCmdLine="")
        for buffer in inputs:
            buffer[:] = bytes(len(buffer))
        entries = ("cubin", cubin, "80", "answer"), ("ptx", ptx, "80", "answer", "")
        assert safe.nvFatbinGet(handle) == fatbin_of(nvfatbin, *entries)
        with pytest.raises(cubind.CUDAError, match="ELF_ARCH_MISMATCH"):
            safe.nvFatbinAddCubin(handle, cubin, arch="90", identifier="answer")
    with pytest.raises(cubind.ClosedError):
        safe.nvFatbinGet(handle)
