"""The distribution `cubind-gen`, which packs the program at the path in CUBIND_GEN."""

import os
import sysconfig
import tempfile
from pathlib import Path

from setuptools import setup

with tempfile.TemporaryDirectory() as scratch:
    setup(
        name="cubind-gen",
        version=os.environ["CUBIND_VERSION"],
        description="Compares CUDA releases, and generates Python bindings from C headers",
        long_description=Path("../../docs/command-line.md").read_text("utf-8"),
        long_description_content_type="text/markdown",
        classifiers=["Operating System :: POSIX :: Linux", "Programming Language :: C"],
        packages=[],
        # As a script it would be read as Python. This folder is beside the wheel's `data`.
        data_files=[("../scripts", [os.environ["CUBIND_GEN"]])],
        options={
            "bdist_wheel": {"plat_name": os.environ["CUBIND_PLATFORM"] or sysconfig.get_platform()},
            "build": {"build_base": scratch},
            "egg_info": {"egg_base": scratch},
        },
    )
