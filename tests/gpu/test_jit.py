"""Options of the driver's compiler and linker, which pass results back through their values."""

import ctypes
import gc
import uuid

import numpy as np
import pytest

from cubind import driver as cu
from harness import C, launch, ptx, read_int
from toolchain import CALLEE, CALLER, ok, text

INFO = [C.CU_JIT_INFO_LOG_BUFFER, C.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES]
ERROR = [C.CU_JIT_ERROR_LOG_BUFFER, C.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
BAD_PTX = b".version 7.0\n.target sm_75\n.address_size 64\n.entry broken() { misspelt.u32; }\n\0"
HUNGRY = """
extern "C" __global__ void hungry(float *data) {
    float held[64];
    for (int i = 0; i < 64; i++) held[i] = ((volatile float *)data)[i];
    for (int i = 0; i < 64; i++) ((volatile float *)data)[i] = held[63 - i];
}
"""


def uncached(source):
    """The driver keeps what it has compiled on disk, and then logs nothing."""
    return ptx(f"__device__ int unique_{uuid.uuid4().hex}; {source}")


def registers(module):
    function = ok(cu.cuModuleGetFunction(module, "hungry"))
    return ok(cu.cuFuncGetAttribute(C.CU_FUNC_ATTRIBUTE_NUM_REGS, function))


def apply(gpu, image):
    out = gpu.alloc(4)
    launch(ok(cu.cuModuleGetFunction(gpu.module(image), "apply")), out, np.int32(5))
    return read_int(out)


def test_a_numeric_option_reaches_the_compiler(gpu):
    limited = cu.cuModuleLoadDataEx(ptx(HUNGRY), 1, [C.CU_JIT_MAX_REGISTERS], [32])
    assert registers(gpu.own(limited, cu.cuModuleUnload)) <= 32 < registers(gpu.module(ptx(HUNGRY)))


def test_the_error_log_is_filled_in_place():
    log = bytearray(4096)
    values = [log, len(log)]
    assert cu.cuModuleLoadDataEx(BAD_PTX, 2, ERROR, values) == (C.CUDA_ERROR_INVALID_PTX, None)
    assert "misspelt" in text(log)
    assert values[0] is log and values[1] == 4096


def test_a_log_stops_at_its_stated_size():
    log = bytearray(b"\xee" * 64)
    cu.cuModuleLoadDataEx(BAD_PTX, 2, ERROR, [log, 16])
    assert log[:5] == b"ptxas"
    assert log[16:] == b"\xee" * 48


def test_ctypes_values_receive_outputs(gpu):
    log = bytearray(4096)
    length, milliseconds = ctypes.c_uint(len(log)), ctypes.c_float(-1)
    keys = [*INFO, C.CU_JIT_LOG_VERBOSE, C.CU_JIT_WALL_TIME]
    loaded = cu.cuModuleLoadDataEx(uncached(HUNGRY), 4, keys, [log, length, 1, milliseconds])
    gpu.own(loaded, cu.cuModuleUnload)
    assert "hungry" in text(log)
    assert length.value - len(text(log)) in (0, 1)
    assert 0 < milliseconds.value < 60000


def test_the_driver_links_data_and_files(gpu, tmp_path):
    caller, callee = ptx(CALLER, "-rdc=true"), tmp_path / "callee.ptx"
    callee.write_text(text(ptx(CALLEE, "-rdc=true")))
    state = gpu.own(cu.cuLinkCreate(0, [], []), cu.cuLinkDestroy)
    ok(cu.cuLinkAddData(state, C.CU_JIT_INPUT_PTX, caller, len(caller), "caller", 0, None, None))
    ok(cu.cuLinkAddFile(state, C.CU_JIT_INPUT_PTX, callee, 1, [C.CU_JIT_OPTIMIZATION_LEVEL], [1]))
    address, size = ok(cu.cuLinkComplete(state))
    assert ctypes.string_at(address, 4) == b"\x7fELF"
    assert apply(gpu, address) == apply(gpu, ctypes.string_at(address, size)) == 16


def test_a_link_state_writes_its_outputs_at_completion(gpu):
    log = bytearray(8192)
    length, milliseconds = ctypes.c_uint(len(log)), ctypes.c_float(-1)
    keys = [*INFO, C.CU_JIT_LOG_VERBOSE, C.CU_JIT_WALL_TIME]
    state = gpu.own(cu.cuLinkCreate(4, keys, [log, length, 1, milliseconds]), cu.cuLinkDestroy)
    del keys
    gc.collect()
    image = uncached(HUNGRY)
    ok(cu.cuLinkAddData(state, C.CU_JIT_INPUT_PTX, image, len(image), "hungry", 0, [], []))
    ok(cu.cuLinkComplete(state))
    assert "hungry" in text(log)
    assert 0 < length.value < len(log)
    assert 0 < milliseconds.value < 60000


def test_a_link_state_holds_its_log_until_it_is_destroyed():
    log, caller = bytearray(4096), ptx(CALLER, "-rdc=true")
    state = ok(cu.cuLinkCreate(2, ERROR, [log, len(log)]))
    with pytest.raises(BufferError):
        log.clear()
    ok(cu.cuLinkAddData(state, C.CU_JIT_INPUT_PTX, caller, len(caller), "caller", 0, [], []))
    status, *outputs = cu.cuLinkComplete(state)
    assert status != 0 and outputs == [None, None]
    assert "triple" in text(log)
    ok(cu.cuLinkDestroy(state))
    log.clear()


@pytest.mark.isolated(CUDA_MODULE_LOADING="LAZY")
@pytest.mark.parametrize("broken", [False, True], ids=["info", "error"])
def test_a_library_holds_its_log_if_the_driver_writes_it_later(broken):
    """With lazy loading the driver may compile long after cuLibraryLoadData has returned."""
    log = bytearray(8192)
    image, name = (BAD_PTX, "broken") if broken else (uncached(HUNGRY), "hungry")
    keys = [*(ERROR if broken else INFO), C.CU_JIT_LOG_VERBOSE]
    status, library = cu.cuLibraryLoadData(image, keys, [log, len(log), 1], 3, None, None, 0)
    on_return = bytes(log)
    if status == 0:
        cu.cuLibraryGetModule(library)
        found, handle = cu.cuLibraryGetKernel(library, name)
        if found == 0:
            cu.cuKernelGetFunction(handle)
    assert ("misspelt" if broken else "hungry") in text(log)
    if log != on_return:
        with pytest.raises(BufferError):
            log.clear()
    if status == 0:
        ok(cu.cuLibraryUnload(library))
    log.clear()
