"""Finds the headers that kernels include, such as <cuda_fp16.h> and <cuda/std/atomic>."""

import re
from collections.abc import Iterator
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


def include_dirs() -> list[str]:
    library = Path(_native.library_path("nvrtc")).resolve()
    major = nvrtc.nvrtcVersion()[1]
    folders = {}
    for part, header in _PARTS.items():
        for folder in _candidates(library, part):
            if (folder / header).is_file() and _major_of(folder) == major:
                folders[part] = str(folder)
                break
    if "cudart" not in folders:
        raise UnavailableError(
            f"found no headers of CUDA {major} beside {library} or through cuda-pathfinder.\n"
            f"Install them with: {toolkit_advice(major)}"
        )
    return list(dict.fromkeys(folders.values()))
