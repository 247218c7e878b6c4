"""Each way to install, in a new environment that has a C compiler and nothing else."""

import os
import re
import shutil
import sys
import venv

import pytest

from checkout import CACHE, PINS, committed_copy, from_make, run, script
from cubind import driver

MAJOR = driver.CUDA_VERSION // 1000
NAME = "cubind" if MAJOR == 13 else f"cubind-cu{MAJOR}"
# git's helpers are shell scripts, which want a few utilities.
PROGRAMS = ("cc", "as", "ld", "git", "git-upload-pack", "sh", "uname", "sed", "basename", "dirname")
HIDDEN = dict.fromkeys(("CC", "CUDA_HOME", "CUDA_PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH"))


class Machine:
    def __init__(self, folder):
        self.folder, self.python = folder, folder / "env" / "bin" / "python"
        venv.create(folder / "env", symlinks=True)
        (folder / "bin").mkdir()
        for program in PROGRAMS:
            (folder / "bin" / program).symlink_to(shutil.which(program))

    def run(self, *command, **options):
        return run(*command, cwd=self.folder, PATH=self.folder / "bin", **HIDDEN, **options)

    def install(self, *arguments, status=0):
        links = f"{(CACHE / 'wheels').as_uri()} {os.environ.get('PIP_FIND_LINKS', '')}"
        pip = sys.executable, "-m", "pip", "--python", self.python, "install", "--no-compile"
        # Optimising would show nothing more here, and takes most of the time.
        return self.run(*pip, *arguments, status=status, PIP_FIND_LINKS=links, CFLAGS="-O0")

    def assert_works(self):
        report = self.run(self.python, "-m", "cubind")
        fields = dict(re.findall(r"^(\w+) +(.*)", report, re.MULTILINE))
        assert fields["cubind"].endswith(f"generated from CUDA {PINS['pinned'][str(MAJOR)]}")
        for library in ("NVRTC", "nvJitLink"):
            assert fields[library].startswith(f"{MAJOR}.")
            assert str(self.folder / "env") in fields[library]
        assert fields["kernel"].startswith("compiled and linked")
        assert "devices" in fields or "Install NVIDIA's driver" in report


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "two words").mkdir()
    yield Machine(tmp_path / "two words")
    # NVIDIA's libraries are large, and pytest keeps old folders.
    shutil.rmtree(tmp_path)


def test_the_wheel(machine):
    machine.install(f"{from_make('CUBIND_WHEEL')}[toolkit]")
    machine.assert_works()


def test_without_the_extra_it_says_what_to_install(machine):
    machine.install("--no-deps", from_make("CUBIND_WHEEL"))
    # The system's loader may know a toolkit, which no variable can hide from it.
    program = """
import runpy
from cubind import _native
_native.try_loading = lambda name, only_if_loaded: "no such file"
runpy.run_module("cubind", run_name="__main__")
"""
    report = machine.run(machine.python, "-c", program, status=1)
    assert re.findall(r"^(\w+) +not found", report, re.MULTILINE)[-2:] == ["NVRTC", "nvJitLink"]
    assert f"pip install '{NAME}[toolkit]'" in report


def test_a_git_url(machine, tmp_path):
    # Older pips refuse a named requirement whose URL has no host.
    url = committed_copy(tmp_path / "repository").as_uri().replace("//", "//localhost", 1)
    settings = [] if MAJOR == 13 else [f"--config-settings=cuda={MAJOR}"]
    machine.install(*settings, f"{NAME}[toolkit] @ git+{url}")
    machine.assert_works()


@pytest.mark.matrix
def test_a_folder(machine, tmp_path):
    folder = committed_copy(tmp_path / "a checkout")
    machine.install(f"--config-settings=cuda={MAJOR}", f"{folder}[toolkit]")
    machine.assert_works()


@pytest.mark.matrix
def test_the_sdist(machine, tmp_path):
    sdist = script("distribution", "sdist", f"--major={MAJOR}", "--out", tmp_path).strip()
    machine.install(f"{sdist}[toolkit]")
    machine.assert_works()


def test_an_unknown_major_is_refused(machine, tmp_path):
    sdist = script("distribution", "sdist", "--major=13", "--out", tmp_path).strip()
    output = machine.install("--config-settings=cuda=11", sdist, status=1)
    assert "no release of CUDA '11' is pinned" in output
