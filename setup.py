"""What pyproject.toml cannot say: the extension of each CUDA major, and where it goes.

pip compiles the committed generated/, so it needs no m4 and no libclang. make compiles first, and
names its results in CUBIND_BUILT, as words of the form RELEASE=FOLDER.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

sys.path.insert(0, str(Path(__file__).resolve().parent / "scripts"))

import extension
import libraries
import pins
import platforms
from common import BuildError, files_under, plain_failures

PLATFORM = os.environ.get("CUBIND_PLATFORM", "")
BUILT = dict(word.split("=") for word in os.environ.get("CUBIND_BUILT", "").split())
HEADER_WHEELS = [
    libraries.requirement(wheel, release)
    for release in pins.PINNED.values()
    for wheel in libraries.build_wheels(release)
]


def installed_headers(release: str) -> list[Path]:
    """CUDA 12 has a folder for each wheel. Later majors have one for all, such as cu13."""
    major, minor = pins.numbers(release)
    for nvidia in (Path(entry, "nvidia") for entry in sys.path):
        parts = nvidia.glob(f"cu{major}" if major > 12 else "*[!0-9]")
        folders = sorted(folder for part in parts for folder in part.glob("**/include"))
        for header in (folder / "cuda.h" for folder in folders):
            if header.exists() and b"CUDA_VERSION %d%02d0" % (major, minor) in header.read_bytes():
                return folders
    raise BuildError(f"the build needs CUDA's headers: pip install {' '.join(HEADER_WHEELS)}")


def compile_every_major() -> dict[str, str]:
    if sys.platform != "linux":
        raise BuildError("cubind is built on Linux; install its wheel for this platform")
    folders = {release: os.path.join(SCRATCH.name, release) for release in pins.PINNED.values()}
    for major, release in pins.PINNED.items():
        generated = Path(f"generated/cuda{major}")
        extension.build(generated, installed_headers(release), Path(folders[release]))
    return folders


class BuildMajors(build_ext):
    """The newest major goes into the package itself. See bindings/cubind/_major.py."""

    def finalize_options(self) -> None:
        # That mode would leave the extension among the sources.
        self.is_editable = self.editable_mode
        self.editable_mode = False  # type: ignore[misc]
        super().finalize_options()

    def run(self) -> None:
        package = Path(self.build_lib, "cubind")
        built = sorted((BUILT or compile_every_major()).items(), reverse=True)
        for release, folder in built:
            place = "" if release == built[0][0] else f"_cuda{pins.major_of(release)}"
            shutil.copytree(Path(folder, "package"), package / place, dirs_exist_ok=True)
        minors = dict(pins.numbers(release) for release, _ in built)
        comment = "# The minor release of each CUDA major in this build, newest first."
        (package / "_built.py").write_text(f"{comment}\nMINORS = {minors}\n")
        # Python reads a .pth file only in site-packages itself, which is the top of a wheel.
        install = self.get_finalized_command("install") if self.is_editable else None
        shutil.copy("bindings/_cubind_switch.pth", getattr(install, "install_lib", self.build_lib))

    def get_outputs(self) -> list[str]:
        return [os.path.join(self.build_lib, path) for path in files_under(Path(self.build_lib))]


class BuildSources(sdist):
    """Holds what pip needs: no generator, since its output is included."""

    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        folders = [
            *Path("generated").glob("cuda*"),
            *map(Path, ("bindings", "docs", "generator/libraries", "scripts")),
        ]
        wanted = [str(folder / path) for folder in folders for path in files_under(folder)]
        pages = ["CHANGELOG.md", "README.md"]
        super().make_release_tree(base_dir, [*pages, "pyproject.toml", "setup.py", *wanted])


# A folder kept between builds would hold files that have since been deleted.
SCRATCH = tempfile.TemporaryDirectory()
STABLE_ABI = "cp{}{}".format(*platforms.OLDEST_PYTHON)

with SCRATCH, plain_failures():
    setup(
        setup_requires=HEADER_WHEELS,
        extras_require={
            pins.extra_of(major): [
                f"{wheel}=={major}.*" for wheel in libraries.library_wheels(release, None)
            ]
            for major, release in pins.PINNED.items()
        },
        ext_modules=[Extension("cubind._native", [])],
        cmdclass={"build_ext": BuildMajors, "sdist": BuildSources},
        options={
            "bdist_wheel": {
                "py_limited_api": "" if extension.FREE_THREADED else STABLE_ABI,
                **({"plat_name": platforms.PLATFORMS[PLATFORM].tag} if PLATFORM else {}),
            },
            "build": {"build_base": SCRATCH.name},
            # Only this mode can merge the hand-written and the generated modules into one package.
            "editable_wheel": {"mode": "strict"},
            "egg_info": {"egg_base": SCRATCH.name},
        },
    )
