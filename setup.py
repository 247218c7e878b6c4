"""The distribution `cubind`, or `cubind-cu12`. It is described here because its name varies.

pip compiles the committed generated/, so it needs no m4 and no libclang. make compiles first, and
names its results in CUBIND_GENERATED, CUBIND_EXTENSION and CUBIND_PLATFORM.
"""

import os
import shutil
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

sys.path.insert(0, str(Path(__file__).resolve().parent / "scripts"))

import backend
import extension
import libraries
import pins
import platforms
import toolkit
from common import BuildError, files_under, plain_failures, run, version

PREBUILT = os.environ.get("CUBIND_EXTENSION")
PLATFORM = os.environ.get("CUBIND_PLATFORM", "")
RELEASE = os.environ["CUBIND_RELEASE"] if PREBUILT else backend.chosen_release()
MAJOR = pins.major_of(RELEASE)
GENERATED = Path(os.environ["CUBIND_GENERATED"] if PREBUILT else f"generated/cuda{MAJOR}")


def installed_headers() -> list[Path]:
    for entry in map(Path, sys.path):
        for root in (entry / "nvidia" / f"cu{MAJOR}", entry / "nvidia"):
            try:
                if toolkit.release_of(root) == RELEASE:
                    return toolkit.include_folders(root)
            except BuildError:
                continue
    wheels = " ".join(backend.get_requires_for_build_wheel())
    raise BuildError(f"the build needs the headers of CUDA {RELEASE}: pip install {wheels}")


def compile_extension(result: Path, scratch: Path) -> None:
    """setuptools would compile one file at a time, and with other flags than make."""
    recipe = extension.recipe(GENERATED, installed_headers())
    if not shutil.which(recipe.compiler[0]):
        raise BuildError(f"no C compiler '{recipe.compiler[0]}': install one, or name one in CC")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise BuildError("no Python.h: install Python's headers (python3-dev on Debian)")
    compile_ = [*recipe.compiler, *recipe.flags, *extension.flags_from("CFLAGS"), "-c"]
    link = [*recipe.compiler, *recipe.link_flags, *extension.flags_from("LDFLAGS")]
    objects = [scratch / f"{number}.o" for number in range(len(recipe.sources))]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(
            pool.map(lambda source, out: run(*compile_, source, "-o", out), recipe.sources, objects)
        )
    run(*link, *objects, *recipe.libraries, "-o", result)


class BuildExtension(build_ext):
    def finalize_options(self) -> None:
        # That mode would leave the extension among the sources.
        self.editable_mode = False  # type: ignore[misc]
        super().finalize_options()

    def get_ext_filename(self, fullname: str) -> str:
        return str(Path(*fullname.split(".")).with_name(extension.file_name(PLATFORM)))

    def run(self) -> None:
        result = Path(self.get_ext_fullpath("cubind._native"))
        result.parent.mkdir(parents=True, exist_ok=True)
        if PREBUILT:
            shutil.copy(PREBUILT, result)
        elif sys.platform == "linux":
            compile_extension(result, Path(SCRATCH.name))
        else:
            raise BuildError("cubind is built on Linux; install its wheel for this platform")


class BuildModules(build_py):
    """Adds the generated modules and stubs to the hand-written ones."""

    def generated(self) -> dict[str, str]:
        found = (path for path in files_under(GENERATED) if path.suffix in (".py", ".pyi"))
        return {str(Path(self.build_lib, "cubind", path)): str(GENERATED / path) for path in found}

    def get_output_mapping(self) -> dict[str, str]:
        return super().get_output_mapping() | self.generated()

    def run(self) -> None:
        super().run()
        for target, source in self.generated().items():
            self.mkpath(os.path.dirname(target))
            self.copy_file(source, target)


class BuildSources(sdist):
    """Holds what pip needs to build one major: no generator, since its output is included."""

    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        folders = [GENERATED, *map(Path, ("bindings", "docs", "generator/libraries", "scripts"))]
        wanted = [str(folder / path) for folder in folders for path in files_under(folder)]
        super().make_release_tree(base_dir, ["README.md", "pyproject.toml", "setup.py", *wanted])


# A folder kept between builds would mix the files of the two majors.
SCRATCH = tempfile.TemporaryDirectory()
WHEEL_OPTIONS = {
    **(
        {}
        if extension.FREE_THREADED
        else {"py_limited_api": "cp{}{}".format(*platforms.OLDEST_PYTHON)}
    ),
    **({"plat_name": platforms.named(PLATFORM).tag} if PLATFORM else {}),
}

with SCRATCH, plain_failures():
    setup(
        name="cubind" if MAJOR == pins.DEFAULT_MAJOR else f"cubind-cu{MAJOR}",
        version=version(),
        description="Python bindings for CUDA's libraries, generated from the headers",
        long_description=Path("README.md").read_text("utf-8"),
        long_description_content_type="text/markdown",
        classifiers=[
            "Environment :: GPU :: NVIDIA CUDA",
            "Operating System :: Microsoft :: Windows",
            "Operating System :: POSIX :: Linux",
            "Programming Language :: C",
            "Programming Language :: Python :: 3",
            "Typing :: Typed",
        ],
        python_requires=">={}.{}".format(*platforms.OLDEST_PYTHON),
        install_requires=["cuda-pathfinder>=1.3"],
        extras_require={"toolkit": [f"{w}=={MAJOR}.*" for w in libraries.extra_wheels(RELEASE)]},
        package_dir={"cubind": "bindings/cubind"},
        packages=find_namespace_packages("bindings", include=["cubind*"], exclude=["*__pycache__"]),
        package_data={"": ["*.pyi", "py.typed"]},
        ext_modules=[Extension("cubind._native", [])],
        cmdclass={"build_ext": BuildExtension, "build_py": BuildModules, "sdist": BuildSources},
        options={
            "bdist_wheel": WHEEL_OPTIONS,
            "build": {"build_base": SCRATCH.name},
            "egg_info": {"egg_base": SCRATCH.name},
        },
    )
