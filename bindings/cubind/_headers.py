"""Finds the headers that kernels include, such as <cuda_fp16.h> and <cuda/std/atomic>."""

import re
from pathlib import Path

from cubind import UnavailableError, _native, nvrtc
from cubind._libraries import toolkit_advice

_VERSION_HEADER = "cuda_runtime_api.h"
# One header of each part of the toolkit, by the part's name in cuda-pathfinder.
_PARTS = {"cudart": _VERSION_HEADER, "cccl": "cuda/std/version", "nvcc": "crt/host_defines.h"}
# Relative to NVRTC's folder. CUDA 12 has a wheel for each part, and Windows has bin/x86_64.
_BESIDE = ("../include", "../../include", "../../cuda_*/include")


def _beside(library: Path, header: str) -> Path | None:
    for pattern in _BESIDE:
        for folder in sorted(library.parent.glob(pattern)):
            for candidate in (folder, folder / "cccl"):
                if (candidate / header).is_file():
                    return candidate.resolve()
    return None


def _from_pathfinder(part: str) -> Path | None:
    try:
        from cuda.pathfinder import find_nvidia_header_directory
    except ImportError:
        return None
    found = find_nvidia_header_directory(part)
    return Path(found) if found else None


def _is_of_major(folder: Path | None, major: int) -> bool:
    text = (folder / _VERSION_HEADER).read_bytes() if folder else b""
    return re.search(rb"#define\s+CUDART_VERSION\s+%d\d{3}\b" % major, text) is not None


def include_dirs() -> list[str]:
    library = Path(_native.library_path("nvrtc")).resolve()
    major = nvrtc.nvrtcVersion()[1]
    # cuda-pathfinder does not know which NVRTC is loaded, so headers beside NVRTC go first.
    folders = {part: _beside(library, header) for part, header in _PARTS.items()}
    if not _is_of_major(folders["cudart"], major):
        folders = dict.fromkeys(_PARTS)
    if not all(folders.values()) and _is_of_major(_from_pathfinder("cudart"), major):
        folders = {part: found or _from_pathfinder(part) for part, found in folders.items()}
    if not folders["cudart"]:
        raise UnavailableError(
            f"found no headers of CUDA {major} beside {library} or through cuda-pathfinder.\n"
            f"Install them with: {toolkit_advice(major)}"
        )
    return [str(folder) for folder in dict.fromkeys(folders.values()) if folder]
