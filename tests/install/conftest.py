import re
import shutil

import pytest

from checkout import ROOT, run
from machine import Machine


@pytest.fixture(scope="session")
def wheel_of_all():
    """A wheel of both majors. The one that make tests holds only one."""
    commands = run("make", "packed", "ALL=1", "V=1")
    (wheel,) = ROOT.glob(re.search(r"build/package/\S+/wheel-of-all", commands)[0] + "/*.whl")
    return wheel


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "two words").mkdir()
    yield Machine(tmp_path / "two words")
    # NVIDIA's libraries are large, and pytest keeps old folders.
    shutil.rmtree(tmp_path)
