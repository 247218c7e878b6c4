"""Each way to install."""

import re

import pytest

from checkout import committed_copy, from_make, git, script
from machine import MAJOR, NAME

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
    missing = set(re.findall(r"^(\w+) +not found", report, re.MULTILINE))
    assert missing >= {"NVRTC", "nvJitLink", "nvvm", "nvfatbin", "runtime"}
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
