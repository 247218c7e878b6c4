"""The resources of a random program, and work that shows whether they were still there.

Each allocation starts with a canary, a number of its own. Kernels compare it, and other nodes write
it again. So work that outlives its memory finds, or spoils, the canary of a later allocation.
"""

import itertools
import weakref
from dataclasses import dataclass

import numpy as np

from cubind.safe import driver as cu
from graphs_in_use import work

PER_THREAD = cu.CUstream(2)
SOURCE = """
extern "C" __global__
void check_8_4_8(volatile unsigned *memory, unsigned canary, unsigned *counts) {
    for (long long start = clock64(); clock64() - start < 300000;) {
    }
    atomicAdd(counts + (*memory != canary), 1);
}
"""
IN_BODIES = ("kernel", "fill", "upload")
KINDS = (*IN_BODIES, "write", "host", "record", "wait")


@dataclass
class Buffer:
    owner: cu.OwnedCUdeviceptr
    canary: int


class Payload:
    def __init__(self):
        self.is_whole = True


class Stock:
    """
    buffers, functions, others: what the program has open.
    counts: on the device, the kernels that found their canary and those that did not.
    payloads: those of the host nodes, for as long as something keeps them.
    modules: all that were loaded, if `keeps_modules`.
    """

    def __init__(self, random, image, keeps_modules):
        self.random, self.image = random, image
        self.keeps_modules, self.modules = keeps_modules, []
        self.stream, self.counts = cu.cuStreamCreate(1), cu.cuMemAlloc(8)
        where = cu.CUmemLocation(type=cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE)
        self.pool = cu.cuMemPoolCreate(cu.CUmemPoolProps(allocType=1, location=where))
        self.buffers, self.private_buffers, self.functions, self.others = [], [], [], []
        self.payloads, self.host_calls = weakref.WeakSet(), 0
        self._canaries = itertools.count(0x10000)
        cu.cuMemsetD32Async(self.counts, 0, 2, self.stream)
        cu.cuStreamSynchronize(self.stream)

    def new_canary(self):
        return next(self._canaries)

    def new_temporary(self, stream):
        return self._allocate(cu.cuMemAllocFromPoolAsync(256, self.pool, stream), stream)

    def _allocate(self, owner, stream):
        buffer = Buffer(owner, self.new_canary())
        cu.cuMemsetD32Async(owner, buffer.canary, 1, stream)
        return buffer

    def _some(self, open_ones, make, share_of_new):
        if not open_ones or self.random.random() < share_of_new:
            open_ones.append(make())
            return open_ones[-1]
        return self.random.choice(open_ones)

    def _new_buffer(self, share_of_plain=0.2):
        if self.random.random() < share_of_plain:
            owner = cu.cuMemAlloc(256)
        else:
            owner = cu.cuMemAllocFromPoolAsync(256, self.pool, self.stream)
        buffer = self._allocate(owner, self.stream)
        cu.cuStreamSynchronize(self.stream)
        return buffer

    def _new_function(self):
        module = cu.cuModuleLoadData(self.image)
        if self.keeps_modules:
            self.modules.append(module)
        function = cu.cuModuleGetFunction(module, "check_8_4_8")
        cu.cuFuncLoad(function)
        return function

    def _other(self, owner):
        self.others.append(owner)
        return owner

    def _count_call(self, payload):
        # Not `in self.payloads`: a collection clears weak references even to what it then spares.
        self.host_calls += payload.is_whole

    def work(self, kind):
        if kind == "host":
            self.payloads.add(payload := Payload())
            return work.host_call(self._count_call, payload)
        if kind in ("record", "wait"):
            return getattr(work, kind)(self._other(cu.cuEventCreate(0)))
        if kind in ("Signal", "Wait"):
            imported = cu.cuImportExternalSemaphore(cu.CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC())
            return work.semaphore_work(kind, self._other(imported))
        if kind == "write":  # such a node cannot reach a pool's memory
            self.buffers.append(buffer := self._new_buffer(share_of_plain=1))
            return work.write_value(buffer.owner, buffer.canary)
        buffer = self._some(self.buffers, self._new_buffer, 0.7)
        if kind == "kernel":
            function = self._some(self.functions, self._new_function, 0.1)
            return work.kernel(function, buffer.owner, np.uint32(buffer.canary), self.counts)
        if kind == "upload":
            source = self._other(cu.cuMemAllocHost(4))
            np.frombuffer(source, np.uint32)[0] = buffer.canary
            return work.upload(buffer.owner, source)
        return work.fill(buffer.owner, buffer.canary)

    def use_per_thread_stream(self, function):
        """Only this thread's stream uses the memory, so it may be dropped at any time."""
        buffer = self.new_temporary(PER_THREAD)
        work.kernel(function, buffer.owner, np.uint32(buffer.canary), self.counts).enqueue(
            PER_THREAD
        )
        self.private_buffers.append(buffer)

    def open_owners(self):
        buffers = self.buffers + self.private_buffers
        return [buffer.owner for buffer in buffers] + self.functions + self.others + [self.counts]

    def let_go(self):
        for open_ones in (self.buffers, self.private_buffers, self.functions, self.others):
            for _ in range(self.random.randint(0, len(open_ones))):
                gone = open_ones.pop(self.random.randrange(len(open_ones)))
                if self.random.random() < 0.5:
                    getattr(gone, "owner", gone).close()

    def read(self, memory, count):
        values = np.zeros(count, np.uint32)
        cu.cuMemcpyDtoH(values, memory)
        return values.tolist()

    def spoilt(self):
        buffers = self.buffers + self.private_buffers
        return [each for each in buffers if self.read(each.owner, 1) != [each.canary]]
