"""Finds what kernels need of the toolkit: headers such as <cuda_fp16.h>, and device libraries."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from cubind import UnavailableError, _native, nvrtc
from cubind._libraries import toolkit_advice

_VERSION_HEADER = "cuda_runtime_api.h"
# One header of each part of the toolkit, by the part's name in cuda-pathfinder.
_PARTS = {"cudart": _VERSION_HEADER, "cccl": "cuda/std/version", "nvcc": "crt/host_defines.h"}
# Relative to NVRTC's folder. CUDA 12 has a wheel for each part, and Windows has bin/x86_64.
_BESIDE = ("../include", "../../include", "../../cuda_*/include")


def _candidates(library: Path, part: str) -> Iterator[Path]:
    """cuda-pathfinder does not know which NVRTC is loaded, so headers beside NVRTC go first."""
    for pattern in _BESIDE:
        for folder in sorted(library.parent.glob(pattern)):
            yield from (folder.resolve(), folder.resolve() / "cccl")
    try:
        from cuda.pathfinder import find_nvidia_header_directory
    except ImportError:
        return
    if found := find_nvidia_header_directory(part):
        yield Path(found)


def _major_of(folder: Path) -> int | None:
    """Only the runtime's headers state it. Otherwise the name of a wheel's folder does."""
    for header in (folder / _VERSION_HEADER, folder.parent / _VERSION_HEADER):
        text = header.read_bytes() if header.is_file() else b""
        if stated := re.search(rb"#define\s+CUDART_VERSION\s+(\d+)\d{3}\b", text):
            return int(stated[1])
    wheel = re.search(r"/nvidia/(?:cu(\d+)|cuda_\w+)/include", folder.as_posix())
    return int(wheel[1] or 12) if wheel else None


def _nvrtc_in_use() -> tuple[Path, int]:
    """Its file and its major."""
    return Path(_native.library_path("nvrtc")).resolve(), nvrtc.nvrtcVersion()[1]


def _not_found(what: str, library: Path, major: int) -> UnavailableError:
    return UnavailableError(
        f"found no {what} of CUDA {major} beside {library} or through cuda-pathfinder.\n"
        f"Install the toolkit with: {toolkit_advice(major)}"
    )


def include_dirs() -> list[str]:
    library, major = _nvrtc_in_use()
    folders = {}
    for part, header in _PARTS.items():
        for folder in _candidates(library, part):
            if (folder / header).is_file() and _major_of(folder) == major:
                folders[part] = str(folder)
                break
    if "cudart" not in folders:
        raise _not_found("headers", library, major)
    return list(dict.fromkeys(folders.values()))


def _is_of_other_major(file: Path, major: int) -> bool:
    """These files state no release, but the headers of their toolkit or wheel do."""
    found = (_major_of(folder / "include") for folder in file.parents[:3])
    return next(filter(None, found), major) != major


def _device_library(what: str, patterns: tuple[str, ...], finder: str, name: str) -> str:
    """`patterns` are relative to NVRTC's folder. `finder` is cuda-pathfinder's function."""
    library, major = _nvrtc_in_use()

    def candidates() -> Iterator[Path]:
        for pattern in patterns:
            yield from sorted(library.parent.glob(pattern))
        # Older releases of cuda-pathfinder lack the function, and it raises if it finds nothing.
        with suppress(ImportError, AttributeError, RuntimeError):
            yield Path(getattr(import_module("cuda.pathfinder"), finder)(name))

    for file in map(Path.resolve, candidates()):
        if not _is_of_other_major(file, major):
            return str(file)
    raise _not_found(what, library, major)


def libdevice_path() -> str:
    roots = ("..", "../..", "../../..", "../../cuda_nvcc")
    patterns = tuple(f"{root}/nvvm/libdevice/libdevice.*.bc" for root in roots)
    return _device_library("libdevice", patterns, "find_bitcode_lib", "device")


def device_runtime_path() -> str:
    folders = (
        ".",
        "../lib/x64",
        "../../lib/x64",
        "../../cuda_runtime/lib",
        "../../cuda_runtime/lib/x64",
    )
    file = "cudadevrt.lib" if sys.platform == "win32" else "libcudadevrt.a"
    patterns = tuple(f"{folder}/{file}" for folder in folders)
    return _device_library("device runtime", patterns, "find_static_lib", "cudadevrt")


def advice_for_missing_header(log: str) -> str:
    found = re.search(r'open source file "(.+?)"', log)
    try:
        folders = [Path(folder) for folder in include_dirs()]
    except UnavailableError as error:
        return f"If it is one of CUDA's own headers: {error}"

    def has(header: str) -> bool:
        return any((folder / header).is_file() for folder in folders)

    header = found[1] if found else ""
    if has(header):
        return "For CUDA's own headers, pass -I with each folder of cubind.include_dirs()."
    standard = f"cuda/std/c{header[:-2]}" if header.endswith(".h") else f"cuda/std/{header}"
    if not has(standard):
        return "NVRTC searches only the folders that -I names, and has none of the host's headers."
    return (
        f"NVRTC has none of the host's headers. Include <{standard}> instead, whose names are in "
        "cuda::std. It is in the folders of cubind.include_dirs()."
    )
