"""Generates and installs the package `tally` outside the checkout, as its manual page says."""

import ctypes
import importlib
import shutil
import subprocess
import sys

import pytest

from project import FIXTURES, generate, pip_install
from quick import Builder


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my library")
    shutil.copytree(FIXTURES, folder / "source")
    build = [
        "cc",
        "-shared",
        "-fPIC",
        "tally.c",
        "-o",
        "libtally.so.2",
        "-Wl,-soname,libtally.so.2",
    ]
    subprocess.run(build, cwd=folder / "source", check=True)
    result = generate(folder, "source", "source/tally.rules", "tally", "--strict")
    assert result.returncode == 0, result.stderr
    pip_install(folder / "project", folder / "site")
    shutil.rmtree(folder / "project")
    return folder / "site"


@pytest.fixture(scope="session")
def tally(site):
    ctypes.CDLL(site.parent / "source" / "libtally.so.2")
    sys.path.insert(0, str(site))
    return importlib.import_module("tally")


@pytest.fixture(scope="session")
def safe(tally):
    return importlib.import_module("tally.safe")


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("packages"))
