"""Each way to install."""

import re

import pytest

from checkout import committed_copy, from_make, git, run
from machine import EXTRA, EXTRAS, MAJOR

both_installers = pytest.mark.parametrize("installer", ["pip", "uv"])


@both_installers
def test_the_wheel(machine, installer):
    machine.installer = installer
    machine.install(f"{from_make('CUBIND_WHEEL')}[{EXTRA}]")
    machine.assert_works()


def test_without_the_extra_it_says_what_to_install(machine):
    machine.install("--no-deps", from_make("CUBIND_WHEEL"))
    # The system's loader may know a toolkit, which no variable can hide from it.
    program = """
import runpy
from cubind import _native
def refuse(name, only_if_loaded):
    raise OSError("no such file")
_native.open_library = refuse
runpy.run_module("cubind", run_name="__main__")
"""
    report = machine.run(machine.python, "-c", program, status=1, CUBIND_CUDA=MAJOR)
    missing = set(re.findall(r"^(\w+) +not found", report, re.MULTILINE))
    assert missing >= {"NVRTC", "nvJitLink", "nvvm", "nvfatbin", "runtime"}
    assert f"pip install 'cubind[{EXTRA}]'" in report


@pytest.mark.matrix
def test_a_git_url_gives_both_majors(machine, tmp_path):
    # Older pips refuse a named requirement whose URL has no host.
    url = committed_copy(tmp_path / "repository").as_uri().replace("//", "//localhost", 1)
    machine.install(f"cubind[toolkit,toolkit-cu12] @ git+{url}")
    for major in EXTRAS:
        machine.assert_works(major, CUBIND_CUDA=major)


@pytest.mark.matrix
@pytest.mark.parametrize(("installer", "major"), [("pip", 13), ("uv", 12)])
def test_a_folder(machine, tmp_path, installer, major):
    machine.installer = installer
    folder = committed_copy(tmp_path / "a checkout")
    machine.install(f"{folder}[{EXTRAS[major]}]")
    machine.assert_works(major)
    assert git(folder, "status", "--porcelain", "--ignored") == ""


@pytest.mark.matrix
@pytest.mark.parametrize(("installer", "major"), [("pip", 12), ("uv", 13)])
def test_an_editable_install_follows_the_sources(machine, tmp_path, installer, major):
    machine.installer = installer
    folder = committed_copy(tmp_path / "a checkout")
    machine.install("--editable", f"{folder}[{EXTRAS[major]}]")
    with (folder / "bindings" / "cubind" / "__init__.py").open("a") as source:
        source.write("edited = True\n")
    machine.assert_works(major)
    machine.run(machine.python, "-c", "from cubind import edited; import cubind.safe.driver")
    assert git(folder, "status", "--porcelain") == " M bindings/cubind/__init__.py\n"


@pytest.mark.matrix
@pytest.mark.parametrize(("installer", "major"), [("pip", 12), ("uv", 13)])
def test_the_sdist(machine, tmp_path, installer, major):
    folder = committed_copy(tmp_path / "a checkout")
    run("make", "sdist", cwd=folder)
    (sdist,) = (folder / "dist").iterdir()
    machine.installer = installer
    machine.install(f"{sdist}[{EXTRAS[major]}]")
    machine.assert_works(major)
