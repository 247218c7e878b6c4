"""Other libraries' events, wherever CUDA takes an event."""

import sys
import weakref
from types import SimpleNamespace

import pytest

from cubind import driver, runtime, safe
from cubind.safe import driver as cu

HANDLE = 0x7000


def event_with(**attributes):
    return type("Subclass", (type("Event", (), attributes),), {})()


@pytest.mark.parametrize("attribute", ["cuda_event", "ptr", "handle"])
def test_an_event_passes_for_its_handle(standin, attribute):
    event = event_with(**{attribute: HANDLE})
    cu.cuStreamWaitEvent(0, event, 0)
    runtime.cudaEventRecord(event, 0)
    assert standin.calls_of("cuStreamWaitEvent")[0].inputs["hEvent"] == HANDLE
    assert standin.calls_of("cudaEventRecord")[0].inputs["event"] == HANDLE
    assert int(safe.borrow(event)) == int(driver.CUevent(event)) == HANDLE
    with pytest.raises(TypeError):
        cu.cuStreamSynchronize(event)
    with pytest.raises(TypeError):
        cu.cuEventSynchronize(SimpleNamespace(**{attribute: HANDLE}))


@pytest.mark.parametrize(
    "destroy", [driver.cuEventDestroy, cu.cuEventDestroy, runtime.cudaEventDestroy]
)
def test_only_its_library_destroys_it(standin, destroy):
    with pytest.raises(TypeError, match="another library"):
        destroy(event_with(ptr=HANDLE))
    assert standin.calls == []


def test_pytorchs_is_created_on_an_idle_stream(standin, monkeypatch):
    def record(self, stream):
        self.cuda_event, self.stream = HANDLE, stream

    monkeypatch.setitem(
        sys.modules, "torch", SimpleNamespace(cuda=SimpleNamespace(ExternalStream=int))
    )
    event = event_with(cuda_event=0, record=record)
    cu.cuEventRecord(event, 0)
    assert standin.calls_of("cuEventRecord")[0].inputs["hEvent"] == HANDLE
    assert standin.calls_of("cuStreamDestroy")[0].inputs["hStream"] == event.stream


def test_a_node_keeps_it(model):
    handle = cu.cuEventCreate(0)
    event, graph = event_with(ptr=int(handle)), cu.cuGraphCreate(0)
    watch = weakref.ref(event)
    cu.cuGraphAddEventRecordNode(graph, [], event)
    del event
    assert watch()
    graph.close()
    model.finish()
    cu.cuInit(0)
    assert not watch()
