"""What the examples of the status modules share: error checks, compiling, linking and start-up."""

import ctypes
from collections.abc import Sequence
from typing import TypeVar

import cubind
from cubind import driver, nvjitlink, nvrtc

T = TypeVar("T")

# What to compile for where there is no GPU to ask.
FALLBACK_TARGET = "-arch=sm_90"


def check(result: tuple[int]) -> None:
    """For a call with no output."""
    if result[0] != 0:
        raise RuntimeError(f"CUDA failed with {result[0]!r}")


def value(result: tuple[int, T]) -> T:
    """For a call with one output."""
    status, output = result
    if status != 0:
        raise RuntimeError(f"CUDA failed with {status!r}")
    return output


def start_gpu() -> driver.CUdevice | None:
    """Makes the first GPU's primary context current. Without a GPU, says why and gives None."""
    try:
        (status,) = driver.cuInit(0)
    except cubind.UnavailableError:
        print("No GPU (the NVIDIA driver is not installed), so nothing will be launched.")
        return None
    if status != driver.CUresult.CUDA_SUCCESS:
        print(f"No GPU ({status.name}), so nothing will be launched.")
        return None
    device = value(driver.cuDeviceGet(0))
    check(driver.cuCtxSetCurrent(value(driver.cuDevicePrimaryCtxRetain(device))))
    return device


def target_of(device: driver.CUdevice | None) -> str:
    if device is None:
        return FALLBACK_TARGET
    attributes = driver.CUdevice_attribute
    major = driver.cuDeviceGetAttribute(
        attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device
    )
    minor = driver.cuDeviceGetAttribute(
        attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device
    )
    return f"-arch=sm_{value(major)}{value(minor)}"


def compile_source(source: str, options: Sequence[str]) -> bytearray:
    """Gives LTO IR if the options hold -dlto, and otherwise a cubin."""
    program = value(nvrtc.nvrtcCreateProgram(source, "example.cu", 0, None, None))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), list(options))
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(value(nvrtc.nvrtcGetProgramLogSize(program)))
            check(nvrtc.nvrtcGetProgramLog(program, log))
            raise RuntimeError(f"{status.name}\n{log[:-1].decode()}")
        if "-dlto" in options:
            code = bytearray(value(nvrtc.nvrtcGetLTOIRSize(program)))
            check(nvrtc.nvrtcGetLTOIR(program, code))
        else:
            code = bytearray(value(nvrtc.nvrtcGetCUBINSize(program)))
            check(nvrtc.nvrtcGetCUBIN(program, code))
        return code
    finally:
        check(nvrtc.nvrtcDestroyProgram(program))


def link(kind: nvjitlink.InputType, inputs: Sequence[bytearray], options: list[str]) -> bytearray:
    """Gives a cubin. nvjitlink raises on failure, so there is no status to check."""
    linker = nvjitlink.create(len(options), options)
    try:
        for number, code in enumerate(inputs):
            nvjitlink.add_data(linker, kind, code, len(code), f"input{number}")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        return cubin
    finally:
        nvjitlink.destroy(linker)


def report(what: str, correct: bool) -> None:
    if not correct:
        raise SystemExit(f"{what}: WRONG")
    print(f"{what}: correct")


def read_int(pointer: driver.CUdeviceptr) -> int:
    result = ctypes.c_int()
    check(driver.cuMemcpyDtoH(result, pointer, ctypes.sizeof(result)))
    return result.value


def run_once(cubin: bytearray, name: str, argument: int) -> int:
    """Runs a kernel `name(int *out, int argument)` on one thread, and gives its `out`."""
    module = value(driver.cuModuleLoadData(cubin))
    kernel = value(driver.cuModuleGetFunction(module, name))
    out = value(driver.cuMemAlloc(4))
    arguments = (out, argument), (None, ctypes.c_int)
    check(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0))
    result = read_int(out)
    check(driver.cuMemFree(out))
    check(driver.cuModuleUnload(module))
    return result
