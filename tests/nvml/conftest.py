import pytest

from model import Standin


@pytest.fixture(scope="session")
def loaded():
    return Standin()


@pytest.fixture(autouse=True)
def standin(loaded):
    """It is loaded under NVML's name before either package looks, so no real NVML is reached."""
    loaded.reset()
    return loaded
