"""Most tests of `generate` use only the required headers, which take a third of the time."""

import pytest

from gen import REQUIRED_HEADERS, TOOLKIT, copy_headers, generated_tree


@pytest.fixture(scope="session")
def untouched(tmp_path_factory):
    return copy_headers(tmp_path_factory.mktemp("untouched"), names=REQUIRED_HEADERS)


@pytest.fixture(scope="session")
def reference(untouched, tmp_path_factory):
    """What `generate` makes of the untouched headers."""
    return generated_tree(untouched, tmp_path_factory.mktemp("reference"))


@pytest.fixture(scope="session")
def whole_reference(tmp_path_factory):
    """The same for every library."""
    return generated_tree(TOOLKIT, tmp_path_factory.mktemp("whole"))


@pytest.fixture
def headers(tmp_path):
    """A copy of the real headers, to edit."""
    return copy_headers(tmp_path / "include", names=REQUIRED_HEADERS)
