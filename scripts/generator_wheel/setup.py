"""The distribution `cubind-gen`, which packs the program at the path in CUBIND_GEN."""

import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Command, setup

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import platforms
from common import ROOT, version

PROGRAM = os.environ["CUBIND_GEN"]
PLATFORM = os.environ.get("CUBIND_PLATFORM")


class CopyProgram(Command):
    """setuptools' own command would read the program as a Python script."""

    def initialize_options(self) -> None:
        self.build_dir = ""

    def finalize_options(self) -> None:
        self.build_dir = os.path.join(scratch, "program")

    def get_source_files(self) -> list[str]:
        return []

    def run(self) -> None:
        self.mkpath(self.build_dir)
        shutil.copy(PROGRAM, self.build_dir)


with tempfile.TemporaryDirectory() as scratch:
    setup(
        name="cubind-gen",
        version=version(),
        description="Compares CUDA releases, and generates Python bindings from C headers",
        long_description=(ROOT / "docs" / "command-line.md").read_text("utf-8"),
        long_description_content_type="text/markdown",
        classifiers=["Operating System :: POSIX :: Linux", "Programming Language :: C"],
        packages=[],
        scripts=["cubind-gen"],
        cmdclass={"build_scripts": CopyProgram},
        options={
            "bdist_wheel": {
                "plat_name": platforms.named(PLATFORM).tag if PLATFORM else sysconfig.get_platform()
            },
            "build": {"build_base": scratch, "build_scripts": os.path.join(scratch, "program")},
            "egg_info": {"egg_base": scratch},
        },
    )
