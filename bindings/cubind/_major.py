"""Picks the CUDA major that this environment is on, from the names of files alone.

The package's own folder holds the newest major. An older one has a folder such as `_cuda12`, with
its extension and generated modules, which then goes first on the package's `__path__`.
"""

import os
import sys
from _collections_abc import Iterator

from cubind._built import MINORS

# Each finding is a major and the reason for it.
_Findings = Iterator[tuple[int, str]]
_PROJECTS = ("cuda_", "cupy_cuda", "jax_cuda", "nvidia_cuda_", "nvidia_nv")
_TOOLKIT_WHEELS = tuple(
    f"nvidia_{part}"
    for part in ("cuda_nvcc", "cuda_nvrtc", "cuda_runtime", "nvfatbin", "nvjitlink", "nvvm")
)


def installed() -> dict[str, str]:
    """The versions of the packages that have to do with CUDA. importlib.metadata takes 20 ms."""
    versions: dict[str, str] = {}
    standard_library = os.path.dirname(getattr(os, "__file__", "?/os.py"))
    for folder in sys.path:
        if folder in (standard_library, f"{standard_library}/lib-dynload"):
            continue  # Listing these would take longer than all the rest.
        try:
            names = os.listdir(folder or ".")
        except (OSError, TypeError):
            continue
        for name in names:
            if name.endswith(".dist-info") and name.startswith(_PROJECTS):
                project, _, version = name.removesuffix(".dist-info").partition("-")
                versions.setdefault(project, version)
        if "torch" in names and (cuda := _cuda_of_torch(folder)):
            versions.setdefault("torch's CUDA", cuda)
    return versions


def _cuda_of_torch(folder: str) -> str | None:
    try:
        with open(os.path.join(folder, "torch", "version.py"), "rb") as source:
            lines = [line for line in source if line.startswith((b"cuda:", b"cuda ="))]
    except OSError:
        return None
    return lines[0].partition(b"=")[2].strip(b" '\"\r\n").decode("latin-1") if lines else None


def majors_of_wheels(versions: dict[str, str]) -> list[str]:
    wheels = (text for project, text in versions.items() if project.startswith(_TOOLKIT_WHEELS))
    return [version.partition(".")[0] for version in wheels]


def _from_packages() -> _Findings:
    versions = installed()
    for project in ("cuda_bindings", "cuda_python", "torch's CUDA"):
        for major in MINORS:
            if versions.get(project, "").startswith(f"{major}."):
                yield major, f"{project.replace('_', '-')} is {versions[project]}"
    for major in MINORS:
        for project in (f"cupy_cuda{major}x", f"jax_cuda{major}_plugin"):
            if project in versions:
                yield major, f"{project.replace('_', '-')} is installed"
    wheels = majors_of_wheels(versions)
    counts = {major: wheels.count(str(major)) for major in MINORS}
    major = max(counts, key=counts.__getitem__)
    if counts[major]:
        yield major, f"{counts[major]} of NVIDIA's {len(wheels)} wheels here are of it"


def _toolkit_folders() -> Iterator[str]:
    conda, home, path = map(os.environ.get, ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"))
    if sys.platform == "win32":
        for root in (sys.prefix + "/Library", conda and conda + "/Library", home, path):
            yield from (f"{root}/bin", f"{root}/bin/x64") if root else ()
    else:
        yield from (f"{root}/lib" for root in (sys.prefix, conda) if root)
        yield from filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
        for root in filter(None, (home, path, "/usr/local/cuda", "/usr")):
            yield from (f"{root}/lib64", f"{root}/lib")
        yield f"/usr/lib/{os.uname().machine}-linux-gnu"


def _from_toolkits() -> _Findings:
    is_windows = sys.platform == "win32"
    files = (
        ("cudart64_%d.dll", "nvrtc64_%d0_0.dll")
        if is_windows
        else ("libcudart.so.%d", "libnvrtc.so.%d")
    )
    for folder in _toolkit_folders():
        for major in MINORS:
            for file in files:
                if os.access(path := f"{folder}/{file % major}", os.F_OK):
                    yield major, f"{path} exists"


def _folder_of(major: int) -> str:
    return os.path.join(os.path.dirname(__file__), f"_cuda{major}")


def _pick() -> tuple[int, str]:
    if getattr(sys, "frozen", False):
        shipped = (major for major in MINORS if os.path.isdir(_folder_of(major)))
        return next(shipped, max(MINORS)), "the program was frozen with it"
    if asked := os.environ.get("CUBIND_CUDA", "").strip():
        if asked not in map(str, MINORS):
            held = " or ".join(map(str, sorted(MINORS)))
            raise ImportError(f"CUBIND_CUDA is {asked!r}: set it to {held}, or unset it")
        return int(asked), f"CUBIND_CUDA is {asked}"
    newest = max(MINORS), "nothing here asks for another that cubind holds"
    return next(_from_packages(), None) or next(_from_toolkits(), newest)


MAJOR, REASON = _pick()
MINOR = MINORS[MAJOR]


def folders(*subpackage: str) -> list[str]:
    """What goes first on the `__path__` of cubind, or of a package in it."""
    return [] if MAJOR == max(MINORS) else [os.path.join(_folder_of(MAJOR), *subpackage)]
