"""Advice for the failures that most programs meet.

A status is matched by number where the driver and the CUDA runtime have the same number for it.
"""

import difflib
import re
from collections.abc import Mapping
from typing import Any

from cubind import CUDAError
from cubind import driver as cu

_NOT_FOUND, _UNSUPPORTED_PTX, _UPDATE_FAILED = 500, 222, 910
_FORBIDDEN_IN_CAPTURE = 900
_IMAGES = ("image", "code")
_FAULTS = (226, 700, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911)
_AFTER_FAULT = (
    "Earlier work on the GPU has faulted, and this call may only be the first to notice. The "
    "context is lost. Run the program under compute-sanitizer to find the kernel."
)
_BY_NAME = {
    "CUDA_ERROR_NOT_INITIALIZED": "Call cuInit(0) first. A forked child cannot use its parent's "
    "CUDA: start it with the method spawn.",
    "CUDA_ERROR_INVALID_CONTEXT": "Each thread needs a current context: call "
    "cuCtxSetCurrent(cuDevicePrimaryCtxRetain(device)) on this one.",
}
_BY_NUMBER = {
    35: "Install NVIDIA's driver, or one that is as new as this CUDA major.",
    100: "No GPU is visible. Check nvidia-smi, and the variable CUDA_VISIBLE_DEVICES.",
    209: "The image has no code for this GPU. Compile it for the GPU's architecture, or to PTX.",
    900: "A capture forbids this call. Make it before or after the capture.",
    901: "An earlier call has broken the capture. End it, and begin another.",
    **dict.fromkeys(_FAULTS, _AFTER_FAULT),
}


def _for_new_ptx() -> str:
    version = cu.cuDriverGetVersion()[1]
    return (
        f"The PTX is newer than this driver, which is of CUDA {version // 1000}."
        f"{version % 1000 // 10}. Update the driver, or compile to a cubin (-arch=sm_NN), or use "
        "an older compiler."
    )


def _kernel_names(arguments: Mapping[str, Any]) -> list[str]:
    driver: Any = cu  # older releases lack these functions
    if "hmod" in arguments:
        whole = arguments["hmod"]
        count, list_all = driver.cuModuleGetFunctionCount, driver.cuModuleEnumerateFunctions
        name_of = driver.cuFuncGetName
    else:
        whole = arguments["library"]
        count, list_all = driver.cuLibraryGetKernelCount, driver.cuLibraryEnumerateKernels
        name_of = driver.cuKernelGetName
    kernels = list_all(min(count(whole)[1], 1000), whole)[1]
    return [name_of(kernel)[1].decode(errors="replace") for kernel in kernels]


def _for_missing_name(function: str, arguments: Mapping[str, Any]) -> str | None:
    given = arguments.get("name", arguments.get("symbol"))
    if not isinstance(given, str | bytes | bytearray):
        return None
    name = given if isinstance(given, str) else given.decode(errors="replace")
    advice = f"Nothing is named {name!r}."
    if not function.endswith(("GetFunction", "GetKernel")):
        return advice
    try:
        names = _kernel_names(arguments)
    except Exception:
        names = []
    if re.search(r"<|::|\(|&", name):
        stem = re.split(r"[<(]", name)[0].rpartition("::")[2].strip("& ")
        found = [each for each in names if each.startswith("_Z") and stem in each]
        return (
            f"{advice} That is a C++ name expression, but an image has only mangled names"
            f"{f', such as {found[0]!r}' if found else ''}. Give it to safe.compile; or to "
            "nvrtcAddNameExpression before compiling, and use what nvrtcGetLoweredName returns."
        )
    if mangled := [each for each in names if each.startswith("_Z") and name in each]:
        return f'{advice} C++ has named it {mangled[0]!r}: use that, or declare it extern "C".'
    if close := difflib.get_close_matches(name, names, 1):
        return f"{advice} Did you mean {close[0]!r}?"
    return advice


def _for_graph(error: CUDAError, arguments: Mapping[str, Any]) -> str | None:
    """A failed update or instantiation of a graph reports its reason in a struct."""
    for report in (*error.outputs, arguments.get("instantiateParams")):
        reason = getattr(report, "result", None) or getattr(report, "result_out", None)
        if name := getattr(reason, "name", None):
            retry = " Instantiate the graph anew." if error.status == _UPDATE_FAILED else ""
            return f"The reason is {name}.{retry}"
    return None


def advice_for(error: CUDAError, arguments: Mapping[str, Any]) -> str | None:
    status = int(error.status)
    if status == _NOT_FOUND:
        return _for_missing_name(error.function, arguments)
    if status == _UNSUPPORTED_PTX:
        return _for_new_ptx()
    if status == _FORBIDDEN_IN_CAPTURE and "BeginCapture" in error.function:
        return "The legacy default stream cannot be captured. Create a stream for that."
    if any(type(image) is bytes and not image for image in map(arguments.get, _IMAGES)):
        return "The image is empty. NVRTC gives a cubin for -arch=sm_NN, and not for compute_NN."
    if "Graph" in error.function and (reason := _for_graph(error, arguments)):
        return reason
    return _BY_NAME.get(getattr(error.status, "name", "")) or _BY_NUMBER.get(status)
