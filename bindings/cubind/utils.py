"""Small helpers, with the names and results of `cuda.bindings.utils`."""

import os as _os
import warnings as _warnings
from _collections_abc import Sequence as _Sequence

__all__ = [
    "check_nvvm_compiler_options",
    "envvar_bool",
    "get_cuda_native_handle",
    "get_minimal_required_cuda_ver_from_ptx_ver",
    "get_ptx_ver",
    "warn_if_cuda_major_version_mismatch",
]

# For each major version of PTX, the CUDA releases that brought its minor versions 0, 1, 2 and on.
_RELEASES_OF_PTX = {
    1: (1000, 1010, 2000, 2010, 2020),
    2: (3000, 3010, 3020, 4000),
    3: (4010, 5000, 5050),
    4: (6000, 6050, 7000, 7050),
    5: (8000,),
    6: (9000, 9010, 9020, 10000, 10010, 10020),
    7: (11000, 11010, 11020, 11030, 11040, 11050, 11060, 11070, 11080),
    8: (12000, 12010, 12020, 12030, 12040, 12050, 12070, 12080, 12090),
    9: (13000, 13010, 13020, 13030, 13040, 13050),
}
_EMPTY_KERNEL = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
define void @empty() {{
  ret void
}}
!nvvm.annotations = !{{!0}}
!0 = !{{void ()* @empty, !"kernel", i32 1}}
!nvvmir.version = !{{!1}}
!1 = !{{i32 {}, i32 {}, i32 {}, i32 {}}}
"""
_SILENCING_VARIABLE = "CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING"
_has_checked_the_driver = False


def get_cuda_native_handle(obj: object) -> int:
    """The value of a handle, whether it is cubind's or NVIDIA's."""
    if not hasattr(obj, "getPtr") or not hasattr(type(obj), "__int__"):
        raise TypeError(f"Unknown type: {type(obj)}")
    return int(obj)  # type: ignore[call-overload, no-any-return]


def get_ptx_ver(ptx: str) -> str:
    """The version in the `.version` directive of PTX text, such as "8.8"."""
    import re  # Not above: under the switch every program imports this module.

    for match in re.finditer(r"//[^\n]*|/\*.*?\*/|\.version\s+(\d+\.\d+)", ptx, re.DOTALL):
        if match[1]:
            return match[1]
    raise ValueError("No .version directive found in PTX source")


def get_minimal_required_cuda_ver_from_ptx_ver(ptx_version: str) -> int:
    """The oldest CUDA that reads this version of PTX, as 1000 * major + 10 * minor."""
    for major, releases in _RELEASES_OF_PTX.items():
        for minor, release in enumerate(releases):
            if ptx_version == f"{major}.{minor}":
                return release
    raise ValueError(f"Unknown or unsupported PTX ISA version: {ptx_version}")


def check_nvvm_compiler_options(options: _Sequence[str]) -> bool:
    """Whether this machine's NVVM compiles a kernel with these options."""
    from cubind import nvvm

    source = _EMPTY_KERNEL.format(*nvvm.ir_version()).encode()
    program = nvvm.create_program()
    try:
        nvvm.add_module_to_program(program, source, len(source), "empty.ll")
        nvvm.compile_program(program, len(options), list(options))
    except nvvm.nvvmError:
        return False
    finally:
        nvvm.destroy_program(program)
    return True


def envvar_bool(name: str, default: bool = False) -> bool:
    """A variable as a flag: blank is `default`, and only zero, false, no and off are False."""
    text = _os.environ.get(name, "").strip().lower()
    if not text:
        return default
    try:
        return int(text, 0) != 0
    except ValueError:
        return text not in ("false", "no", "off")


def _advice_for_old_driver(supported: int) -> str:
    from cubind._built import MINORS
    from cubind._libraries import toolkit_advice
    from cubind._major import MAJOR

    update = f"Install NVIDIA's driver for CUDA {MAJOR}.0 or later"
    older = f", or set CUBIND_CUDA={supported} and run {toolkit_advice(supported)}"
    return update + older if supported in MINORS else update


def warn_if_cuda_major_version_mismatch() -> None:
    """Warns if the driver is of an older CUDA major than cubind. Only the first call checks."""
    global _has_checked_the_driver
    if _has_checked_the_driver:
        return
    _has_checked_the_driver = True
    if envvar_bool(_SILENCING_VARIABLE):
        return
    from cubind import driver

    status, version = driver.cuDriverGetVersion()
    if status != 0:
        raise RuntimeError(f"Failed to query CUDA driver version: {status!r}")
    built, supported = driver.CUDA_VERSION // 1000, version // 1000
    if supported < built:
        _warnings.warn(
            f"cubind is on CUDA major version {built}, but the NVIDIA driver only supports "
            f"up to CUDA {supported}. {_advice_for_old_driver(supported)}. "
            f"Set {_SILENCING_VARIABLE}=1 to suppress this warning.",
            stacklevel=2,
        )
