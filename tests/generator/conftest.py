import pytest

from gen import TOOLKIT, copy_headers, generated_tree


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """What `generate` makes of the untouched headers."""
    return generated_tree(TOOLKIT, tmp_path_factory.mktemp("reference"))


@pytest.fixture
def headers(tmp_path):
    """A copy of the real headers, to edit."""
    return copy_headers(tmp_path / "include")
