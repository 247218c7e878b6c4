"""Gives cubind's modules to code that imports those of `cuda.bindings`."""

import os
import sys
from _collections_abc import Sequence
from importlib import import_module, machinery
from importlib.machinery import ModuleSpec
from types import ModuleType

from cubind import CUDAWarning, UnavailableError, _major, _native
from cubind._built import MINORS
from cubind._described import LIBRARIES
from cubind._major import MAJOR, MINOR

_PACKAGE = "cuda.bindings"
_OURS = {f"{_PACKAGE}.{name}": f"cubind.{name}" for name in (*LIBRARIES, "utils")}
_CYTHON_MODULES = {
    f"{_PACKAGE}.cy{name}": name for name, library in LIBRARIES.items() if library.pathfinder_name
}
# Where no .pth file runs, a child Python runs the sitecustomize.py in this folder as it starts.
_STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")
_INSTALL_OURS = f"pip install 'cuda-bindings=={MAJOR}.{MINOR}.*'"


def _is_covered(version: str) -> bool:
    return version.startswith(tuple(f"{MAJOR}.{minor}." for minor in range(MINOR + 1)))


def _version(installed: str = "") -> str:
    """The version to report. Clients choose features by it, so it is the older of the two."""
    return installed if _is_covered(installed) else f"{MAJOR}.{MINOR}.0"


def _is_replaced(name: str) -> bool:
    """NVIDIA's package for CUDA 12 has the NVML of 13, and cuda.core needs its newer names."""
    if name == f"{_PACKAGE}.nvml" and MAJOR == 12:
        return "cuda_bindings" not in _major.installed()
    return name in _OURS


def _load_ahead_of_nvidia(library: str) -> None:
    """NVIDIA's Cython modules take the copy that is loaded, or else the newest major in sight.

    Clients pass handles between those modules and ours, so both must have the same library.
    """
    if MAJOR != max(MINORS) or {*_major.majors_of_wheels(_major.installed())} - {str(MAJOR)}:
        try:
            _native.library_path(library)
        except UnavailableError:
            return  # The program may never use it.


class _Alias:
    """Loads one of our modules under a second name."""

    def __init__(self, name: str) -> None:
        self._name = name

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = import_module(self._name)
        self._own_spec = module.__spec__
        return module

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self._own_spec  # Python has just overwritten it.


class _Package:
    """Loads `cuda.bindings` itself: NVIDIA's if it is installed, or else an empty package."""

    def __init__(self, theirs: ModuleSpec | None) -> None:
        self._loader = theirs and theirs.loader

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if self._loader and module.__spec__:
            vars(module)["__loader__"] = module.__spec__.loader = self._loader
            self._loader.exec_module(module)
        else:
            from cubind import utils

            vars(module)["utils"] = utils  # NVIDIA's has this attribute from the start.
        vars(module)["__version__"] = _version(getattr(module, "__version__", ""))


class _FirstFinder:
    """Comes before every other finder, so it wins over NVIDIA's installed modules."""

    # Python holds its import lock around find_spec, so only this thread sees the flag.
    _is_asking_others = False

    def _ask_others(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Another finder may itself ask all of sys.meta_path, and an old one has no find_spec."""
        self._is_asking_others = True
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            return next(
                filter(None, (other.find_spec(name, path, None) for other in finders)), None
            )
        finally:
            self._is_asking_others = False

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == _PACKAGE and not self._is_asking_others:
            theirs = self._ask_others(name, path)
            spec = theirs or ModuleSpec(name, None, is_package=True)
            spec.loader = _Package(theirs)  # type: ignore[assignment]
            return spec
        if _is_replaced(name):
            return ModuleSpec(name, _Alias(_OURS[name]))  # type: ignore[arg-type]
        if name in _CYTHON_MODULES:
            _load_ahead_of_nvidia(_CYTHON_MODULES[name])
        return None


class _LastFinder:
    """Comes after every other finder, so it is asked only for what is not installed."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, None, is_package=True) if name == "cuda" else None

    def find_distributions(self, context: object = None) -> list[object]:
        """Answers `importlib.metadata.version("cuda-bindings")`, but is in no list of packages."""
        name = getattr(context, "name", None) or ""
        if name.lower().replace("_", "-").replace(".", "-") != "cuda-bindings":
            return []
        from cubind._switch_metadata import Bindings

        return [Bindings(_version())]


FIRST_FINDER = _FirstFinder()


class _FolderFinder(machinery.FileFinder):
    """Serves NVIDIA's folder, for a later hook that goes ahead of ours and searches the path."""

    def __init__(self, folder: str) -> None:
        is_nvidias = os.fsdecode(folder).endswith(os.path.join("cuda", "bindings"))
        if not is_nvidias or not os.path.isdir(folder) or hasattr(sys, "frozen"):
            raise ImportError  # The next of sys.path_hooks takes it.
        extensions = machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES
        sources = machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES
        byte_code = machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES
        super().__init__(folder, extensions, sources, byte_code)

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        return FIRST_FINDER.find_spec(name) or super().find_spec(name, target)


def check_nvidias_package() -> str | None:
    """Its Cython modules stay in use, so it must suit cubind. Raises, or gives a warning's text."""
    version = _major.installed().get("cuda_bindings")
    if not version or _is_covered(version):
        return None
    if version.startswith(f"{MAJOR}."):
        return (
            f"cuda-bindings {version} is newer than cubind's CUDA {MAJOR}.{MINOR}, so a package "
            f"that needs it, such as cuda.core, may fail. Upgrade cubind, or: {_INSTALL_OURS}"
        )
    theirs = version.partition(".")[0]
    mend = f"Set CUBIND_CUDA={theirs}, or" if theirs in map(str, MINORS) else "Mend it with"
    raise RuntimeError(
        f"cuda-bindings {version} is installed, but cubind is on CUDA {MAJOR}, because "
        f"{_major.REASON}. {mend}: {_INSTALL_OURS}"
    )


def has_start_up_file() -> bool:
    """Whether this environment's Pythons run cubind's .pth file, and so heed CUBIND_SWITCH."""
    if sys.flags.no_site:
        return False
    import site

    folders = [*site.getsitepackages(), site.ENABLE_USER_SITE and site.USER_SITE]
    return any(os.path.exists(f"{folder}/_cubind_switch.pth") for folder in folders if folder)


def is_on() -> bool:
    return any(type(finder).__module__ == __name__ for finder in sys.meta_path)


def pass_on_to_children() -> None:
    os.environ["CUBIND_SWITCH"] = "1"
    if has_start_up_file():
        return
    path = os.environ.get("PYTHONPATH", "")
    if path.split(os.pathsep)[0] != _STARTUP_FOLDER:
        os.environ["PYTHONPATH"] = _STARTUP_FOLDER + (path and os.pathsep + path)
    if _STARTUP_FOLDER not in sys.path:
        sys.path.insert(1, _STARTUP_FOLDER)  # Some launchers make PYTHONPATH from sys.path.
    os.environ["CUBIND_SWITCHED_PREFIX"] = sys.prefix


def install() -> None:
    if not is_on():
        if imported := [name for name in (_PACKAGE, *_OURS) if sys.modules.get(name)]:
            if "_cubind_switch" in sys.modules and os.environ.get("CUBIND_SWITCH") == "1":
                mend = "A .pth file imports it ahead of cubind's: give that one a later name"
            else:
                mend = "Call install() earlier, or start the program with `python -m cubind run`"
            raise RuntimeError(
                f"cubind switched nothing, because NVIDIA's {imported[-1]} is already imported. "
                f"{mend}."
            )
        if warning := check_nvidias_package():
            import warnings

            warnings.warn(warning, CUDAWarning, 3)
        sys.meta_path.insert(0, FIRST_FINDER)
        sys.meta_path.append(_LastFinder())
        sys.path_hooks.insert(0, _FolderFinder)
    pass_on_to_children()
