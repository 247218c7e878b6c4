"""The last release's programs on today's build, as far as they go with no GPU. See tests/gpu."""

import os
import re
import subprocess
import sys

import pytest

from compatibility import last_release
from cubind import driver

RUN_WHOLE = ["getting_started", "guarantees", "migration", "switch"]
STOP_AT_THE_GPU = [
    "compile_on_threads",
    "forked_capture",
    "framework_arrays",
    "link_time_optimization",
    "share_memory",
    "vector_add",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return last_release.write_programs(tmp_path_factory.mktemp("programs"))


@pytest.mark.parametrize("name", RUN_WHOLE)
def test_a_page_runs(folder, name):
    last_release.run(folder / f"{name}.py")


@pytest.mark.parametrize("name", STOP_AT_THE_GPU)
def test_an_example_runs_up_to_its_first_launch(folder, name):
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert "No GPU" in last_release.run(folder / f"{name}.py", env=no_gpu)


@pytest.mark.skipif(driver.CUDA_VERSION < 13000, reason="they use the signatures of CUDA 13")
def test_every_name_and_call_in_them_fits_the_stubs(folder):
    """This reaches the code that needs a GPU."""
    (folder / "planted.py").write_text("from cubind import driver\ndriver.cuGone\ndriver.cuInit()")
    # The README's two programs use one name for two modules. Its second is vector_add_safe.py.
    files = {path.name for path in folder.glob("*.py") if path.stem not in (*RUN_WHOLE, "README")}
    command = [sys.executable, "-m", "mypy", "--ignore-missing-imports", *files]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    found = re.findall(r"^(\w+)\.py:.*\[(attr-defined|call-arg|call-overload)\]$", report, re.M)
    assert found == [("planted", "attr-defined"), ("planted", "call-arg")], report


def test_an_upgrade_step_counts_only_if_the_changelog_has_it(monkeypatch):
    monkeypatch.setattr(last_release, "UPGRADE_STEPS", [("What you must change", "old", "new")])
    assert last_release.upgraded("old()") == "new()"
    monkeypatch.setattr(last_release, "UPGRADE_STEPS", [("never announced", "old", "new")])
    with pytest.raises(AssertionError):
        last_release.upgraded("old()")
