"""Where to find a library that the process has not loaded yet."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from cubind import UnavailableError

from . import _native
from ._described import LIBRARIES, Library


def _ask_pathfinder(name: str, soname: str) -> str | None:
    """Gives None if that has loaded `soname`, and otherwise the reason."""
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        found = load_nvidia_dynamic_lib(name)
    except (ImportError, OSError, RuntimeError) as error:
        return str(error).partition("\n")[0]
    if _native.try_loading(os.fsencode(soname), True) is None:
        return None
    return f"found {found.abs_path}, of another CUDA major"


def _in_wheels(pattern: str) -> Iterator[Path]:
    for folder in sys.path:
        yield from sorted(Path(folder or ".").glob(pattern))


def _advice(library: Library, major: int) -> str:
    if library.advice or not library.wheel:
        return library.advice or "Install it, or add its folder to LD_LIBRARY_PATH."
    distribution = "cubind" if major == 13 else f"cubind-cu{major}"
    wanted = f"{distribution}[toolkit]" if __package__ == "cubind" else library.wheel
    return f"Install it with: pip install '{wanted}'"


def find(name: str, soname: str, major: int, wanted_by: str) -> bytes:
    """Loads the library, and gives a name under which the system's loader has it."""
    library = LIBRARIES[name]
    attempts = []
    candidates = [soname]
    if library.pathfinder_name:
        reason = _ask_pathfinder(library.pathfinder_name, soname)
        if reason is None:
            return os.fsencode(soname)
        attempts.append(f"cuda-pathfinder: {reason}")
    # cuda-pathfinder may be absent, and prefers the newest major where there are several.
    if library.wheel:
        candidates[:0] = map(str, _in_wheels(library.file_in_wheel or f"nvidia/*/lib/{soname}"))
    for candidate in candidates:
        reason = _native.try_loading(os.fsencode(candidate), False)
        if reason is None:
            return os.fsencode(candidate)
        attempts.append(f"the system's loader: {reason}")
    tried = "".join(f"\n  {attempt}" for attempt in attempts)
    raise UnavailableError(
        f"{wanted_by} needs {soname}, which was not found. Tried:{tried}\n{_advice(library, major)}"
    )
