"""Gives cubind's modules to code that imports those of `cuda.bindings`."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

from cubind._described import LIBRARIES

_PACKAGE = "cuda.bindings"
# A child Python runs the sitecustomize.py in this folder as it starts.
_STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")
_OURS = {f"{_PACKAGE}.{name}": f"cubind.{name}" for name in (*LIBRARIES, "utils")}


def _version(installed: str = "") -> str:
    """The version to report. Clients choose features by it, so it is the older of the two."""
    from cubind import driver

    major, minor = driver.CUDA_VERSION // 1000, driver.CUDA_VERSION % 1000 // 10
    covered = tuple(f"{major}.{number}." for number in range(minor + 1))
    return installed if installed.startswith(covered) else f"{major}.{minor}.0"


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

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == _PACKAGE:
            others = (finder for finder in sys.meta_path if finder is not self)
            theirs = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
            spec = theirs or ModuleSpec(name, None, is_package=True)
            spec.loader = _Package(theirs)  # type: ignore[assignment]
            return spec
        if name in _OURS:
            return ModuleSpec(name, _Alias(_OURS[name]))  # type: ignore[arg-type]
        return None


class _LastFinder:
    """Comes after every other finder, so it is asked only for what is not installed."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, None, is_package=True) if name == "cuda" else None

    def find_distributions(self, context: object = None) -> list[object]:
        """Answers `importlib.metadata.version("cuda-bindings")`, but is in no list of packages."""
        name = getattr(context, "name", None) or ""
        if name.lower().replace("_", "-").replace(".", "-") != "cuda-bindings":
            return []
        from cubind._switch_metadata import Bindings

        return [Bindings(_version())]


def _pass_on_to_children() -> None:
    path = os.environ.get("PYTHONPATH", "")
    if path.split(os.pathsep)[0] != _STARTUP_FOLDER:
        os.environ["PYTHONPATH"] = _STARTUP_FOLDER + (path and os.pathsep + path)
    os.environ["CUBIND_SWITCHED_PREFIX"] = sys.prefix


def install() -> None:
    if not any(type(finder).__module__ == __name__ for finder in sys.meta_path):
        if imported := [name for name in (_PACKAGE, *_OURS) if sys.modules.get(name)]:
            raise RuntimeError(
                f"cubind.install() changed nothing, because NVIDIA's {imported[-1]} is already "
                "imported. Call it earlier, or start the program with `python -m cubind run`."
            )
        sys.meta_path.insert(0, _FirstFinder())
        sys.meta_path.append(_LastFinder())
    _pass_on_to_children()
