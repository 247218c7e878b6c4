"""Each way to install, in a new environment that has a C compiler and nothing else."""

import os
import re
import shutil
import sys
import venv

import pytest

from checkout import CACHE, PINS, committed_copy, from_make, git, run, script
from cubind import driver

MAJOR = driver.CUDA_VERSION // 1000
NAME = "cubind" if MAJOR == 13 else f"cubind-cu{MAJOR}"
# git's helpers are shell scripts, which want a few utilities.
PROGRAMS = ("cc", "as", "ld", "git", "git-upload-pack", "sh", "uname", "sed", "basename", "dirname")
HIDDEN = dict.fromkeys(("CC", "CUDA_HOME", "CUDA_PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH"))


class Machine:
    def __init__(self, folder):
        self.installer = "pip"
        self.folder, self.python = folder, folder / "env" / "bin" / "python"
        venv.create(folder / "env", symlinks=True)
        (folder / "bin").mkdir()
        for program in PROGRAMS:
            (folder / "bin" / program).symlink_to(shutil.which(program, path=os.defpath))

    def run(self, *command, **options):
        return run(*command, cwd=self.folder, PATH=self.folder / "bin", **HIDDEN, **options)

    def install(self, *arguments, status=0):
        links = [(CACHE / "wheels").as_uri(), *os.environ.get("PIP_FIND_LINKS", "").split()]
        command = {
            "pip": ["pip", "--python", self.python, "install", "--no-compile"],
            "uv": ["uv", "pip", "install", "--python", self.python, "--system-certs"],
        }[self.installer]
        command += [f"--find-links={link}" for link in links]
        # Optimising would show nothing more here, and takes most of the time.
        return self.run(
            sys.executable,
            "-m",
            *command,
            *arguments,
            status=status,
            CFLAGS="-O0",
            PYTHONDONTWRITEBYTECODE=1,
        )

    def assert_works(self, major=MAJOR):
        report = self.run(self.python, "-m", "cubind")
        fields = dict(re.findall(r"^(\w+) +(.*)", report, re.MULTILINE))
        assert fields["cubind"].endswith(f"generated from CUDA {PINS['pinned'][str(major)]}")
        for library in ("NVRTC", "nvJitLink"):
            assert fields[library].startswith(f"{major}.")
            assert str(self.folder / "env") in fields[library]
        assert fields["kernel"].startswith("compiled and linked")
        assert "devices" in fields or "Install NVIDIA's driver" in report


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "two words").mkdir()
    yield Machine(tmp_path / "two words")
    # NVIDIA's libraries are large, and pytest keeps old folders.
    shutil.rmtree(tmp_path)


both_installers = pytest.mark.parametrize("installer", ["pip", "uv"])


def sdist_in(folder, major):
    script("backend", "sdist", folder / "dist", CUBIND_CUDA=major)
    (sdist,) = (folder / "dist").iterdir()
    return sdist


@both_installers
def test_the_wheel(machine, installer):
    machine.installer = installer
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
@both_installers
def test_a_folder_for_either_major(machine, tmp_path, installer):
    machine.installer, major = installer, 12 if installer == "uv" else MAJOR
    folder = committed_copy(tmp_path / "a checkout")
    machine.install(f"--config-settings=cuda={major}", f"{folder}[toolkit]")
    machine.assert_works(major)
    assert git(folder, "status", "--porcelain", "--ignored") == ""


@pytest.mark.matrix
@both_installers
def test_an_editable_install_follows_the_sources(machine, tmp_path, installer):
    machine.installer = installer
    folder = committed_copy(tmp_path / "a checkout")
    machine.install(f"--config-settings=cuda={MAJOR}", "--editable", f"{folder}[toolkit]")
    with (folder / "bindings" / "cubind" / "__init__.py").open("a") as source:
        source.write("edited = True\n")
    machine.assert_works()
    machine.run(machine.python, "-c", "from cubind import edited; import cubind.safe.driver")
    assert git(folder, "status", "--porcelain") == " M bindings/cubind/__init__.py\n"


@pytest.mark.matrix
@pytest.mark.parametrize(("installer", "major"), [("pip", 12), ("uv", 13)])
def test_the_sdist(machine, tmp_path, installer, major):
    machine.installer = installer
    machine.install(f"{sdist_in(tmp_path, major)}[toolkit]")
    machine.assert_works(major)


@pytest.mark.parametrize(
    ("major", "message"),
    [(11, "no release of CUDA '11' is pinned"), (12, "hold no bindings for CUDA 12")],
)
def test_a_major_that_the_sources_lack_is_refused(machine, tmp_path, major, message):
    sdist = sdist_in(tmp_path, 13)
    assert message in machine.install(f"--config-settings=cuda={major}", sdist, status=1)
