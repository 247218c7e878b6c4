"""What the frameworks that the program has imported are doing. cubind imports none itself."""

import sys
from typing import Any


def current_streams() -> list[int]:
    """This thread's current stream in each framework that has started CUDA."""
    streams = []
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        streams.append(torch.cuda.current_stream().cuda_stream)
    if cupy := sys.modules.get("cupy"):
        streams.append(cupy.cuda.get_current_stream().ptr)
    return streams


def create_torch_event(event: Any) -> object:
    """Gives the handle of an event that was never recorded, and so has none yet.

    Only recording creates it. On an idle stream, that leaves it complete, as a new event is.
    """
    from cubind import driver

    status, idle = driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
    if status:  # This thread has no context yet.
        event.record()
        return event.cuda_event
    try:
        event.record(sys.modules["torch"].cuda.ExternalStream(int(idle)))
    finally:
        driver.cuStreamDestroy(idle)
    return event.cuda_event
