"""Runs pytest on NVIDIA's bindings and on ours, side by side. It is also a plugin of those runs."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

FOLDER = Path(__file__).parent
EXPECTED = "EXPECTED_BINDINGS"
LAUNCHERS = {"cuda.bindings": [], "cubind": ["-m", "cubind", "run"]}


def pytest_runtest_setup():
    from cuda.bindings import driver, runtime

    package = os.environ[EXPECTED]
    assert (driver.__name__, runtime.__name__) == (f"{package}.driver", f"{package}.runtime")


def outcome_of(case):
    kinds = (kind for kind in ("error", "failure", "skipped") if case.find(kind) is not None)
    return next(kinds, "passed")


def run(package, arguments, path):
    """Gives each test's outcome, and pytest's output."""
    folders = [*path, FOLDER.parent, *filter(None, [os.environ.get("PYTHONPATH")])]
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    options = ["-q", "--tb=short", "-pno:cacheprovider", f"-p{__name__}", "--junitxml=results.xml"]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, *LAUNCHERS[package], "-m", "pytest", *options, *arguments],
            cwd=folder,
            env=inherited | {EXPECTED: package, "PYTHONPATH": os.pathsep.join(map(str, folders))},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode in (0, 1), f"on {package}:\n{done.stdout}"
        cases = ElementTree.parse(Path(folder, "results.xml")).iter("testcase")
    return {f"{c.get('classname')}.{c.get('name')}": outcome_of(c) for c in cases}, done.stdout


def assert_same_outcomes(*arguments, path=(), allowed=("passed",)):
    with ThreadPoolExecutor() as pool:
        runs = pool.map(lambda package: run(package, arguments, path), LAUNCHERS)
        (theirs, their_output), (ours, our_output) = runs
    print(f"on cuda.bindings:\n{their_output}\non cubind:\n{our_output}")
    assert ours == theirs
    assert {"passed"} <= set(ours.values()) <= set(allowed)
