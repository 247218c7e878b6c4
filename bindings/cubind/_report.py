"""Reports what cubind finds on this machine, and compiles and links a kernel."""

import importlib
import platform
import sys
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import cubind
from cubind import _native, _switch, driver, nvjitlink, nvrtc
from cubind._described import LIBRARIES
from cubind._major import MAJOR, MINOR, REASON
from cubind.utils import _advice_for_old_driver

_T = TypeVar("_T")
_SOURCE = 'extern "C" __global__ void answer(int *out) { *out = 42; }'


def _check(status: int) -> None:
    if status != 0:
        raise RuntimeError(repr(status))


def _value(result: tuple[int, _T]) -> _T:
    status, output = result
    _check(status)
    return output


def _release(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _describe_switch() -> str:
    if _switch.is_on():
        state = "on"
    elif _switch.has_start_up_file():
        state = "off; CUBIND_SWITCH=1 turns it on"
    else:
        state = "off; CUBIND_SWITCH has no effect in this install, so use `python -m cubind run`"
    return f"{state}\n{_switch.check_nvidias_package() or ''}"


def _describe_driver() -> str:
    version = _value(driver.cuDriverGetVersion())
    if version // 1000 < MAJOR:
        return f"CUDA {_release(version)} (too old. {_advice_for_old_driver(version // 1000)})"
    return f"CUDA {_release(version)}"


def _describe_device(ordinal: int) -> str:
    device, attributes = _value(driver.cuDeviceGet(ordinal)), driver.CUdevice_attribute
    name = _value(driver.cuDeviceGetName(256, device)).partition(b"\0")[0].decode()
    major, minor = (
        _value(driver.cuDeviceGetAttribute(attribute, device))
        for attribute in (
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    gibibytes = _value(driver.cuDeviceTotalMem(device)) / 2**30
    return f"{ordinal}: {name}, sm_{major}{minor}, {gibibytes:.1f} GiB"


def _describe_devices() -> str:
    (status,) = driver.cuInit(0)
    if status != 0:
        return f"none (cuInit gave {status.name or int(status)})"
    return "\n".join(map(_describe_device, range(_value(driver.cuDeviceGetCount())))) or "none"


def _describe_nvrtc() -> str:
    status, major, minor = nvrtc.nvrtcVersion()
    _check(status)
    return f"{major}.{minor}"


def _describe_nvjitlink() -> str:
    if not cubind.available(nvjitlink.version):
        return "before 12.3"
    return "{}.{}".format(*nvjitlink.version())


def _describe_other(library: str) -> str:
    version = getattr(importlib.import_module(f"cubind.{library}"), "version", None)
    return "{}.{}".format(*version()) if version else "found"


def _compile(target: str) -> bytearray:
    program = _value(nvrtc.nvrtcCreateProgram(_SOURCE, "answer.cu", 0, None, None))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, 2, [target, "-rdc=true"])
        if status != 0:
            log = bytearray(_value(nvrtc.nvrtcGetProgramLogSize(program)))
            _check(*nvrtc.nvrtcGetProgramLog(program, log))
            raise RuntimeError(f"{status!r}\n{log[:-1].decode(errors='replace')}")
        code = bytearray(_value(nvrtc.nvrtcGetCUBINSize(program)))
        _check(*nvrtc.nvrtcGetCUBIN(program, code))
        return code
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _compile_and_link() -> str:
    architecture = f"sm_{min(n for n in _value(nvrtc.nvrtcGetSupportedArchs()) if n >= 75)}"
    code = _compile(f"-arch={architecture}")
    linker = nvjitlink.create(1, [f"-arch={architecture}"])
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.CUBIN, code, len(code), "answer")
        nvjitlink.complete(linker)
        size = nvjitlink.get_linked_cubin_size(linker)
    finally:
        nvjitlink.destroy(linker)
    return f"compiled and linked for {architecture}, {size} bytes"


def _show(label: str, text: str) -> None:
    print(f"{label:<11}" + text.strip().replace("\n", "\n" + " " * 11))


def _try(label: str, describe: Callable[[], str], suffix: str = "") -> bool:
    try:
        _show(label, describe() + suffix)
    except Exception as error:  # Each library has its own class.
        _show(label, f"failed: {error}{suffix}")
    else:
        return True
    return False


def _try_library(label: str, library: str, describe: Callable[[], str]) -> bool:
    try:
        file = _native.library_path(library)
    except cubind.UnavailableError as error:
        _show(label, f"not found\n{error}")
        return False
    return _try(label, describe, f", {file}")


def main() -> int:
    _show("cubind", f"{cubind.__version__}, generated from CUDA {MAJOR}.{MINOR}")
    _show("picked", f"CUDA {MAJOR}, because {REASON}")
    _show("Python", f"{platform.python_version()}, {sys.executable}")
    _try("switch", _describe_switch)
    if _try_library("driver", "driver", _describe_driver):
        _try("devices", _describe_devices)
    has_nvrtc = _try_library("NVRTC", "nvrtc", _describe_nvrtc)
    has_linker = _try_library("nvJitLink", "nvjitlink", _describe_nvjitlink)
    for library in sorted(LIBRARIES.keys() - {"driver", "nvrtc", "nvjitlink"}):
        _try_library(library, library, partial(_describe_other, library))
    if has_nvrtc:
        _try("headers", lambda: "\n".join(cubind.include_dirs()))
    return 0 if has_nvrtc and has_linker and _try("kernel", _compile_and_link) else 1
