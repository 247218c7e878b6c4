"""Where to find a CUDA library that the process has not loaded yet."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from cubind import UnavailableError, _native

_PATHFINDER_NAMES = {"nvrtc": "nvrtc", "nvjitlink": "nvJitLink"}


def _ask_pathfinder(library: str, soname: str) -> str | None:
    """Gives None if that has loaded `soname`, and otherwise the reason."""
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        found = load_nvidia_dynamic_lib(_PATHFINDER_NAMES[library])
    except (ImportError, OSError, RuntimeError) as error:
        return str(error).partition("\n")[0]
    if _native.try_loading(os.fsencode(soname), True) is None:
        return None
    return f"found {found.abs_path}, of another CUDA major"


def _in_wheels(soname: str) -> Iterator[Path]:
    for folder in sys.path:
        yield from sorted(Path(folder or ".").glob(f"nvidia/*/lib/{soname}"))


def find(library: str, soname: str, major: int, wanted_by: str) -> bytes:
    """Loads the library, and gives a name under which the system's loader has it."""
    attempts = []
    candidates = [soname]
    advice = "Install NVIDIA's driver, or add its folder to LD_LIBRARY_PATH."
    if library in _PATHFINDER_NAMES:
        reason = _ask_pathfinder(library, soname)
        if reason is None:
            return os.fsencode(soname)
        attempts.append(f"cuda-pathfinder: {reason}")
        # cuda-pathfinder may be absent, and prefers the newest major where there are several.
        candidates[:0] = map(str, _in_wheels(soname))
        distribution = "cubind" if major == 13 else f"cubind-cu{major}"
        advice = f"Install it with: pip install '{distribution}[toolkit]'"
    for candidate in candidates:
        reason = _native.try_loading(os.fsencode(candidate), False)
        if reason is None:
            return os.fsencode(candidate)
        attempts.append(f"the system's loader: {reason}")
    tried = "".join(f"\n  {attempt}" for attempt in attempts)
    raise UnavailableError(
        f"{wanted_by} needs {soname}, which was not found. Tried:{tried}\n{advice}"
    )
