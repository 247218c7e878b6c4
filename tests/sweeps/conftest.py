import ctypes
import gc
import sys

import pytest

from cubind import driver, nvjitlink, nvrtc, runtime  # noqa: F401 (so that `cubind.driver` and so on exist)
from standin import recorder
from sweeps.leftovers import end_queued_work

M_PERTURB = -6


@pytest.fixture(autouse=True)
def standin():
    """The stand-in libraries, with no calls recorded and no handlers."""
    loaded = recorder.load()
    yield loaded
    loaded.reset()
    end_queued_work(loaded)


@pytest.fixture(scope="session", autouse=True)
def scribbling_heap():
    """Has glibc overwrite freed memory, so that a use after free shows without a sanitizer."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(M_PERTURB, 0xDD)


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """Keeps pytest's own objects, a few for each of many thousand tests, out of gc.collect()."""
    gc.collect()
    gc.freeze()
