"""Tests for a real GPU. They need only NumPy, pytest and an installed cubind with its toolkit."""

import faulthandler
import os
import subprocess
import sys

import pytest

from cubind import driver as cu
from harness import Gpu, primary_context, why_no_gpu
from toolchain import ok

IN_CHILD = "CUBIND_ISOLATED_TEST"
SECONDS_PER_TEST = 120
TERMINAL = pytest.StashKey[int]()


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "isolated(**environment): runs in a process of its own, with these variables"
    )
    config.stash[TERMINAL] = os.dup(2)


def pytest_runtest_setup():
    if reason := why_no_gpu():
        pytest.skip(reason)


@pytest.fixture(autouse=True)
def gpu(pytestconfig):
    # A deadlock on the GIL stops every timeout that needs Python to run.
    terminal = pytestconfig.stash[TERMINAL]
    faulthandler.dump_traceback_later(SECONDS_PER_TEST, exit=True, file=terminal)
    try:
        ok(cu.cuCtxSetCurrent(primary_context()))
        with Gpu() as resources:
            yield resources
            ok(cu.cuCtxSetCurrent(primary_context()))
            ok(cu.cuCtxSynchronize())
    finally:
        faulthandler.cancel_dump_traceback_later()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    marker = pyfuncitem.get_closest_marker("isolated")
    if marker is None or IN_CHILD in os.environ:
        return None
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    test = f"{pyfuncitem.path}::{pyfuncitem.name}"
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-rs", "--tb=short", test],
        env={**inherited, **marker.kwargs, IN_CHILD: "1"},
        capture_output=True,
        text=True,
        timeout=SECONDS_PER_TEST - 10,
    )
    if child.returncode != 0:
        report = f"exit status {child.returncode}\n{child.stdout}{child.stderr}"
        pytest.fail(report, pytrace=False)
    if "SKIPPED" in child.stdout:
        pytest.skip(child.stdout.partition("SKIPPED")[2].splitlines()[0].partition(": ")[2])
    return True
