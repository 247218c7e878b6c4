"""Kernels that show whether work saw the right data, and ways to keep a stream busy."""

import functools
import time
from contextlib import contextmanager

import numpy as np

from cubind.safe import driver as cu
from harness import C, cubin
from safe_harness import launch

SOURCE = """
extern "C" {
__global__ void spin(int milliseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < milliseconds * 1000000ull);
}
__global__ void move(void *to, const void *from) { *(int *)to = *(const int *)from; }
}"""
SIZE = 1 << 20
BUSY_MS = 300


@functools.cache
def library():
    return cu.cuLibraryLoadData(cubin(SOURCE))


def function(name):
    """In the current context. It is loaded now, since loading can wait for running kernels."""
    found = cu.cuKernelGetFunction(cu.cuLibraryGetKernel(library(), name))
    cu.cuFuncLoad(found)
    return found


def busy(stream, milliseconds=BUSY_MS):
    function("move")
    launch(function("spin"), np.int32(milliseconds), stream=stream)


def move(to, source, stream):
    launch(function("move"), to, source, stream=stream)


def follow(later, earlier):
    event = cu.cuEventCreate(C.CU_EVENT_DISABLE_TIMING)
    cu.cuEventRecord(event, earlier)
    cu.cuStreamWaitEvent(later, event, 0)


def filled(value, stream, pool=None, size=SIZE):
    memory = (
        cu.cuMemAllocFromPoolAsync(size, pool, stream) if pool else cu.cuMemAllocAsync(size, stream)
    )
    cu.cuMemsetD32Async(memory, value, size // 4, stream)
    return memory


def first_int(memory):
    """With no synchronization of its own."""
    value = np.zeros(1, np.int32)
    cu.cuMemcpyDtoH(value, memory)
    return int(value[0])


@contextmanager
def not_waiting_for(stream):
    """The stream is kept busy, and must still be so when the block ends."""
    busy(stream, 3000)
    start = time.monotonic()
    yield
    assert not cu.cuStreamQuery(stream), f"it waited {time.monotonic() - start:.1f} s"
