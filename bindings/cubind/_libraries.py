"""Finds and loads the shared libraries."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from cubind import UnavailableError

from . import _native
from ._described import LIBRARIES, Library

_WINDOWS = sys.platform == "win32"
_FOLDERS_IN_WHEELS = ("nvidia/*/bin/x86_64", "nvidia/*/bin") if _WINDOWS else ("nvidia/*/lib",)
_ADD_FOLDER = (
    "pass its folder to os.add_dll_directory()" if _WINDOWS else "add its folder to LD_LIBRARY_PATH"
)


def _ask_pathfinder(name: str, soname: str) -> str | None:
    """Gives None if cuda-pathfinder has loaded `soname`, and otherwise the reason why not."""
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        found = load_nvidia_dynamic_lib(name)
    except (ImportError, OSError, RuntimeError) as error:
        return str(error).partition("\n")[0]
    if _native.try_loading(os.fsencode(soname), True) is None:
        return None
    return f"found {found.abs_path}, of another CUDA major"


def _in_wheels(library: Library, soname: str) -> Iterator[Path]:
    patterns = library.files_in_wheel or [f"{folder}/{soname}" for folder in _FOLDERS_IN_WHEELS]
    for folder in sys.path:
        for pattern in patterns:
            yield from sorted(Path(folder).absolute().glob(pattern))


def toolkit_advice(major: int) -> str:
    distribution = "cubind" if major == 13 else f"cubind-cu{major}"
    return f"pip install '{distribution}[toolkit]'"


def copies(name: str, soname: str) -> tuple[bytes, ...]:
    """The library's files in all installed wheels."""
    return tuple(map(os.fsencode, _in_wheels(LIBRARIES[name], soname)))


def _advice(library: Library, major: int) -> str:
    if not library.wheel:
        return f"{library.advice or 'Install it.'} If it is installed, {_ADD_FOLDER}."
    command = toolkit_advice(major) if __package__ == "cubind" else f"pip install '{library.wheel}'"
    return library.advice or f"Install it with: {command}"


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
        candidates[:0] = map(str, _in_wheels(library, soname))
    for candidate in candidates:
        reason = _native.try_loading(os.fsencode(candidate), False)
        if reason is None:
            return os.fsencode(candidate)
        attempts.append(f"the system's loader: {reason}")
    tried = "".join(f"\n  {attempt}" for attempt in attempts)
    raise UnavailableError(
        f"{wanted_by} needs {soname}, which was not found. Tried:{tried}\n{_advice(library, major)}"
    )


def load_companions(name: str, library_file: bytes) -> None:
    """Loads the files that the library opens by itself. It reports any that it then misses."""
    for pattern in LIBRARIES[name].companions:
        for companion in Path(os.fsdecode(library_file)).resolve().parent.glob(pattern):
            _native.try_loading(bytes(companion), False)
