"""The part of the random program that queues work outside graphs, and lets go of it at once."""

import numpy as np

from cubind import driver as status
from cubind.safe import driver as cu
from graphs_in_use import work


def follow(later, earlier):
    event = cu.cuEventCreate(0)
    cu.cuEventRecord(event, earlier)
    cu.cuStreamWaitEvent(later, event, 0)


class Array:
    def __init__(self, library, address, canary):
        self.library, self.address, self.canary = library, address, canary

    @property
    def __cuda_array_interface__(self):
        layout = {"shape": (1,), "typestr": "<u4", "version": 3}
        return layout | {"data": (self.address, False), "stream": self.library.stream}

    def __del__(self):
        self.library.machine.check_free(self.address, self.library.stream)
        self.library.unused.append(self.address)


class ArrayLibrary:
    """Another library, which gives CUDA only numbers. It works on one stream, and reuses the
    memory of an array as soon as that has been dropped."""

    def __init__(self, machine, function, counts):
        self.machine, self.function, self.counts = machine, int(function), int(counts)
        self.stream, self.blocks, self.unused = int(status.cuStreamCreate(1)[1]), [], []
        self.constant = self.new_block()
        self.write(self.constant, 1)

    def new_block(self):
        self.blocks.append(int(status.cuMemAlloc(256)[1]))
        self.machine.lasting.append(self.blocks[-1])
        return self.blocks[-1]

    def write(self, address, canary):
        assert status.cuMemsetD32Async(address, canary, 1, self.stream) == (0,)

    def check(self, address, canary):
        values = np.uint64(address), np.uint32(canary), np.uint64(self.counts)
        given = self.function, 1, 1, 1, 1, 1, 1, 0, self.stream, (values, (None,) * 3), 0
        assert status.cuLaunchKernel(*given) == (0,)

    def new_array(self, canary):
        address = self.unused.pop() if self.unused else self.new_block()
        self.check(self.constant, 1)  # so that the canary comes late
        self.write(address, canary)
        return Array(self, address, canary)

    def close(self):
        assert sorted(self.unused) == sorted(self.blocks[1:]), "an array is still kept"
        for block in self.blocks:
            status.cuMemFree(block)
        status.cuStreamDestroy(self.stream)


class PlainWork:
    """A base of Program."""

    def check(self, memory, canary, stream):
        work.kernel(self.function, memory, np.uint32(canary), self.stock.counts).enqueue(stream)

    def temporary_for(self, stream):
        home = self.choose(self.streams)
        buffer = self.stock.new_temporary(home)
        follow(stream, home)
        return buffer

    def launch_on_a_temporary(self):
        stream = self.choose([*self.streams, cu.cuStreamCreate(1)])
        buffer = self.temporary_for(stream)
        self.check(buffer.owner if self.coin() else buffer.owner[:4], buffer.canary, stream)

    def copy_through_temporaries(self):
        first, second = self.choose(self.streams), self.choose(self.streams)
        source, target = self.temporary_for(first), self.temporary_for(first)
        cu.cuMemcpyDtoDAsync(target.owner, source.owner, 4, first)
        follow(second, first)
        self.check(target.owner, source.canary, second)

    def queue_any_work(self):
        kind = self.choose(["kernel", "fill", "upload", "write"])
        self.stock.work(kind).enqueue(self.choose(self.streams))
        self.stock.let_go()

    def launch_on_an_array(self):
        array, stream = self.library.new_array(self.stock.new_canary()), self.choose(self.streams)
        self.check(array, array.canary, stream)
        self.machine.check_order(array.address)

    def export(self):
        buffer = self.temporary_for(self.choose(self.streams))
        if self.coin():
            exported = buffer.owner.__dlpack__(stream=self.library.stream)
        else:
            exported = buffer.owner.__cuda_array_interface__
        self.library.check(int(buffer.owner), buffer.canary)
        self.machine.check_order(int(buffer.owner))
        del buffer, exported


WEIGHTS = {
    PlainWork.launch_on_a_temporary: 5,
    PlainWork.copy_through_temporaries: 3,
    PlainWork.queue_any_work: 3,
    PlainWork.launch_on_an_array: 4,
    PlainWork.export: 3,
}
