import torch

from clients.alone import import_alone

lmcache = import_alone(
    "lmcache.v1.platform.devices.cuda.timeline_semaphore_event_ipc",
    "lmcache.v1.platform.devices.cuda.utils",
)


def test_one_stream_waits_for_anothers_exported_event():
    backend, device = lmcache.TimelineSemaphoreEventIPCBackend(), torch.device("cuda:0")
    tensor, producer = torch.zeros(4, device=device), torch.cuda.Stream()
    torch.cuda.synchronize()
    backend.check_event_support(device)
    event = backend.create_event(device)
    with torch.cuda.stream(producer):
        torch.cuda._sleep(200_000_000)
        tensor.fill_(5)
    backend.record_event(event, producer)
    imported = backend.import_event(backend.export_event(event, device), device)
    backend.wait_event(imported, torch.cuda.current_stream())
    assert tensor.tolist() == [5] * 4
    assert backend.query_event(imported)
