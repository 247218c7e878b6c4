"""What the frameworks that the program has imported are doing. cubind imports none itself."""

import sys


def current_streams() -> list[int]:
    """This thread's current stream in each framework that has started CUDA."""
    streams = []
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        streams.append(torch.cuda.current_stream().cuda_stream)
    if cupy := sys.modules.get("cupy"):
        streams.append(cupy.cuda.get_current_stream().ptr)
    return streams
