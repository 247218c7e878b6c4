"""The names for a launch as an operator writes it, on PyTorch's current stream."""

import functools
from importlib import import_module

import rows

SOURCE = 'extern "C" __global__ void nothing(float *, const float *, const float *, float, int) {}'


def _wrapping(wrap):
    """A careful operator wraps each of PyTorch's streams only once."""
    return {"wrapped": functools.cache(wrap)}


@functools.cache
def names(contestant):
    numpy, cuda = import_module("numpy"), import_module("torch").cuda
    found = {"current_stream": cuda.current_stream, "float32": numpy.float32, "int32": numpy.int32}
    if contestant == rows.SAFE:
        found["kernel"] = import_module("cubind.safe").compile(SOURCE, "nothing")
    elif contestant == rows.CORE:
        found |= _wrapping(import_module("cuda.core").Device(0).create_stream)
    elif contestant == rows.CUPY:
        cupy = import_module("cupy")
        found |= _wrapping(cupy.cuda.Stream.from_external)
        found["kernel"] = cupy.RawKernel(SOURCE, "nothing")
    elif contestant == rows.TORCH_KERNEL:
        # It passes a Python float as a double.
        found["kernel"] = cuda._compile_kernel(SOURCE.replace("float,", "double,"), "nothing")
    return found
