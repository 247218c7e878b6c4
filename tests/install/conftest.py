import shutil

import pytest

from machine import Machine


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "two words").mkdir()
    yield Machine(tmp_path / "two words")
    # NVIDIA's libraries are large, and pytest keeps old folders.
    shutil.rmtree(tmp_path)
