"""Finds and loads the shared libraries.

Every program's first call comes here, so the usual routes import nothing: glob, pathlib and
cuda-pathfinder would each take longer to import than all of cubind.
"""

import os
import sys
from _collections_abc import Iterator

from cubind import UnavailableError

from . import _native
from ._described import LIBRARIES, Library

_PATH_FOR_SHUTDOWN = sys.path  # Python then sets that name to None.
_PIECE = 1 << 18
if sys.platform == "win32":
    _IN_WHEELS = ["nvidia/*/bin/x86_64", "nvidia/*/bin"]
    _IN_TOOLKITS = ["bin", "bin/x64", "nvvm/bin", "nvvm/bin/x64"]
    _IN_CONDA = [f"Library/{folder}" for folder in _IN_TOOLKITS]
    _ADD_FOLDER = "pass its folder to os.add_dll_directory()"
else:
    _IN_WHEELS = ["nvidia/*/lib"]
    _IN_TOOLKITS = _IN_CONDA = ["lib", "lib64", "nvvm/lib64"]
    _ADD_FOLDER = "add its folder to LD_LIBRARY_PATH"


def _matches(name: str, pattern: str) -> bool:
    start, _, end = pattern.partition("*")
    if {*"*?["}.isdisjoint(start + end):
        return name.startswith(start) and name[len(start) :].endswith(end)
    from fnmatch import fnmatch

    return fnmatch(name, pattern)


def _glob(folder: str, pattern: str) -> Iterator[str]:
    part, _, rest = pattern.partition("/")
    try:
        is_plain = {*"*?["}.isdisjoint(part)
        names = [part] if is_plain else [n for n in os.listdir(folder) if _matches(n, part)]
    except OSError:
        return
    for path in (os.path.join(folder, name) for name in sorted(names)):
        if os.path.exists(path):
            yield from _glob(path, rest) if rest else [path]


def _in_wheels(library: Library, soname: str) -> Iterator[str]:
    patterns = library.files_in_wheel or [f"{folder}/{soname}" for folder in _IN_WHEELS]
    for folder in _PATH_FOR_SHUTDOWN if sys.path is None else sys.path:
        for pattern in patterns:
            yield from _glob(os.path.abspath(folder), pattern)


def _under(variable: str, folders: list[str], soname: str) -> Iterator[str]:
    for folder in folders if os.environ.get(variable) else ():
        yield from _glob(os.environ[variable], f"{folder}/{soname}")


def _candidates(library: Library, soname: str) -> Iterator[str]:
    """In cuda-pathfinder's order. It would load the newest major, whichever is wanted."""
    if library.wheel:
        yield from _in_wheels(library, soname)
    if library.pathfinder_name:
        yield from _under("CONDA_PREFIX", _IN_CONDA, soname)
    yield soname
    if library.pathfinder_name:
        yield from _under("CUDA_HOME", _IN_TOOLKITS, soname)
        yield from _under("CUDA_PATH", _IN_TOOLKITS, soname)


def _text_after(stamp: bytes, file: str) -> bytes:
    """Reads in pieces from the end, which is near a library's text and 60 MB from its start."""
    with open(file, "rb") as opened:
        for start in reversed(range(0, os.path.getsize(file), _PIECE)):
            opened.seek(start)
            data = opened.read(_PIECE + len(stamp) + 8)
            if (place := data.rfind(stamp)) >= 0:
                return data[place + len(stamp) :][:8]
    return b""


def _check_major(library: Library, file: str, major: int) -> None:
    """For a library whose file has one name in all majors."""
    if library.stamp and os.path.isfile(file):
        stated = _text_after(library.stamp.encode(), file).partition(b".")[0]
        if stated.isdigit() and int(stated) != major:
            raise OSError(f"{file} is of CUDA {int(stated)}, not {major}")


def _open(library: Library, name: str, major: int, only_if_loaded: bool = False) -> bytes:
    # A copy of the other major must not be loaded if that can be helped: others would take it.
    if os.path.isabs(name):
        _check_major(library, name, major)
    file = _native.open_library(os.fsencode(name), only_if_loaded)
    if not os.path.isabs(name):
        _check_major(library, file, major)
    for pattern in library.companions:
        for companion in _glob(os.path.dirname(os.path.realpath(file)), pattern):
            try:
                _native.open_library(os.fsencode(companion), False)
            except OSError:
                continue  # The library reports any that it then misses.
    return os.fsencode(name)


def _through_pathfinder(library: Library, name: str, soname: str, major: int) -> bytes:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    found = load_nvidia_dynamic_lib(name)
    try:
        return _open(library, soname, major, only_if_loaded=True)
    except OSError:
        raise OSError(f"found {found.abs_path}, of another CUDA major") from None


def toolkit_advice(major: int) -> str:
    return f"pip install 'cubind[{'toolkit' if major == 13 else f'toolkit-cu{major}'}]'"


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
    try:
        return _open(library, soname, major, only_if_loaded=True)
    except OSError:
        tried = ""
    for candidate in _candidates(library, soname):
        try:
            return _open(library, candidate, major)
        except OSError as error:
            tried += f"\n  the system's loader: {error}"
    if library.pathfinder_name:
        try:
            return _through_pathfinder(library, library.pathfinder_name, soname, major)
        except (ImportError, OSError, RuntimeError) as error:
            tried += "\n  cuda-pathfinder: " + str(error).partition("\n")[0]
    raise UnavailableError(
        f"{wanted_by} needs {soname}, which was not found. Tried:{tried}\n{_advice(library, major)}"
    )
