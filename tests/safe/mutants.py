"""Runs code against a cubind that lacks one protection, to show that a test needs it."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import cubind
from cubind import _native
from standin.toolchain import REPOSITORY
from sweeps.processes import run_python

HERE = Path(__file__).parent
BUILD = Path(os.environ["CUBIND_WHEEL"]).parent.parent
SOURCE = HERE / "mutants.c"


def build(mutation, folder):
    if not (BUILD / "link-command").exists():
        pytest.skip("a prebuilt wheel comes without the object files")
    package = shutil.copytree(Path(cubind.__file__).parent, folder / "cubind")
    compiler, linker = (
        shlex.split((BUILD / f"{x}-command").read_text()) for x in ("compile", "link")
    )
    branch = SOURCE.read_text().partition(f"defined({mutation})")[2].partition("\n#")[0]
    wraps = [f"-Wl,--wrap={name}" for name in re.findall(r"__wrap_(\w+)", branch)]
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    for command in (
        [*compiler, f"-D{mutation}", "-c", SOURCE, "-o", folder / "mutant.o"],
        [*linker, folder / "mutant.o", *wraps, "-o", package / Path(_native.__file__).name],
    ):
        subprocess.run(command, cwd=REPOSITORY, env=environment, check=True)


def run_mutated(mutation, folder, code):
    """`code` has a fresh `model`. Gives the finished process."""
    build(mutation, folder)
    start = (
        "import gc; gc.disable()\nfrom model.driver import Driver\nfrom standin import recorder\n"
    )
    return run_python("-c", f"{start}model = Driver(recorder.load())\n{code}", path=[folder, HERE])
