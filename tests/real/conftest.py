import pytest

from python import Python


@pytest.fixture
def python(tmp_path):
    (tmp_path / "two words").mkdir()
    return Python(tmp_path / "two words")
