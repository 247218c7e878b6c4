"""The empty kernels that every contestant launches, and their arguments."""

import ctypes
from itertools import cycle, islice

ARGUMENT_COUNTS = (5, 16, 256)
DEVICE_BYTES = 8192
HOST_BYTES = 64


def repeat(count, pointer, real, integer):
    """A kernel's parameters are three pointers, a float and an integer, over and over."""
    return tuple(islice(cycle((pointer, pointer, pointer, real, integer)), count))


def _kernel(count):
    types = repeat(count, "u64", "f32", "u32")
    parameters = ", ".join(f".param .{type_} p{index}" for index, type_ in enumerate(types))
    return f".visible .entry k{count}({parameters}) {{ ret; }}\n"


PTX = (
    ".version 7.0\n.target sm_75\n.address_size 64\n" + "".join(map(_kernel, ARGUMENT_COUNTS))
).encode()


def typed_arguments(count, address):
    types = repeat(count, ctypes.c_void_p, ctypes.c_float, ctypes.c_uint32)
    return repeat(count, address, 2.0, 7), types


def numpy_arguments(count, memory):
    import numpy as np

    return repeat(count, memory, np.float32(2), np.uint32(7))
