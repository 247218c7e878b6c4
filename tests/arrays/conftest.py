import ctypes
import gc
import sys
import warnings
from pathlib import Path

import cubind.safe.driver
import pytest

import cubind
from standin import recorder

# For the example calls of the one, and the model driver of the other.
sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("sweeps", "safe")]


@pytest.fixture(scope="session", autouse=True)
def collection_only_on_request():
    """The stand-in runs Python inside CUDA calls, where a real driver could start no collection."""
    recorder.load()
    gc.freeze()
    gc.disable()


@pytest.fixture(autouse=True)
def standin(monkeypatch):
    """The stand-in libraries with no model. A warning that a test does not expect fails it."""
    loaded, unraisable = recorder.load(), []
    loaded.give("cuStreamIsCapturing", captureStatus=0)
    monkeypatch.setattr(sys, "unraisablehook", lambda info: unraisable.append(repr(info.exc_value)))
    with warnings.catch_warnings():
        warnings.simplefilter("error", cubind.CUDAWarning)
        yield loaded
        gc.collect(0)
        loaded.handlers.pop("cuInit", None)
        cubind.safe.driver.cuInit(0)  # lets go of what the test's work has kept
    loaded.reset()
    assert unraisable == []


@pytest.fixture
def model(standin):
    """A driver that notices a broken capture, a use after free and a leak."""
    from model.driver import Driver

    driver = Driver(standin)
    yield driver
    gc.collect(0)
    driver.finish()
    cubind.safe.driver.cuInit(0)  # runs what was held back
    assert driver.ledger.faults == []
    assert driver.ledger.left() == []
    assert (driver.captures.open, driver.captures.mode.value) == ([], 0)


@pytest.fixture
def real_memory(standin):
    """Allocations get host memory, which the stand-in can read and write."""

    def allocate(call):
        standin.arena.append(ctypes.create_string_buffer(call.inputs["bytesize"]))
        call.give(dptr=ctypes.addressof(standin.arena[-1]))

    standin.handlers["cuMemAlloc"] = allocate
