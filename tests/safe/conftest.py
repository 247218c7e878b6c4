import gc
import sys
import warnings

import pytest

import cubind
from cubind.safe import driver as cu
from model.driver import Driver
from standin import recorder
from sweeps.leftovers import end_queued_work


@pytest.fixture(scope="session", autouse=True)
def collection_only_on_request():
    """The stand-in runs Python inside CUDA calls, where a real driver could start no collection."""
    recorder.load()
    gc.freeze()
    gc.disable()


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    yield
    gc.collect()
    recorder.load().reset()
    gc.freeze()


@pytest.fixture(autouse=True)
def standin(monkeypatch):
    """The stand-in libraries with no model. A warning or a call with the GIL fails a test."""
    loaded, unraisable = recorder.load(), []
    loaded.give("cuStreamIsCapturing", captureStatus=0)
    monkeypatch.setattr(sys, "unraisablehook", lambda info: unraisable.append(repr(info.exc_value)))
    with warnings.catch_warnings():
        warnings.simplefilter("error", cubind.CUDAWarning)
        yield loaded
    held_gil = set(loaded.held_gil)
    loaded.reset()
    end_queued_work(loaded)
    assert (unraisable, held_gil) == ([], set())


@pytest.fixture
def model(standin):
    """Every test ends with no fault, nothing left, and no setting changed."""
    driver = Driver(standin)
    yield driver
    driver.finish()
    if driver.ledger.left():  # without a GIL, every collection walks the whole heap
        gc.collect()
    cu.cuInit(0)  # runs what was held back
    assert driver.ledger.faults == []
    assert driver.ledger.left() == []
    assert (driver.captures.open, driver.captures.mode.value) == ([], 0)
    assert driver.contexts.stack == [driver.context]
    standin.reset()
    cubind.driver.cuCtxDestroy(driver.context.value)  # ends what a test has leaked on purpose
