"""For each kind of node, work with resources that nothing else refers to."""

import weakref

import numpy as np

from cubind import safe
from cubind.safe import driver as cu
from graphs_in_use import work
from recipes import SIZE, ignore, make, new_kernel


class Payload:
    pass


class Watched:
    """work: the test takes it, so that it is the last to refer to the resources."""

    def __init__(self, model, made, *used):
        self.model, self._work, self.checks = model, [made], []
        for each in used:
            if isinstance(each, safe.Owner):
                self.checks.append(lambda resource=model[each]: resource.alive)
            else:
                weak = weakref.ref(each)
                self.checks.append(lambda weak=weak: weak() is not None)

    @property
    def work(self):
        return self._work.pop()

    def states(self):
        cu.cuInit(0)  # drops what CUDA has let go of
        return {check() for check in self.checks}

    def is_kept(self):
        return self.states() == {True}

    def is_gone(self):
        self.model.finish()
        return self.states() == {False}


def memory():
    return cu.cuMemAlloc(SIZE)


def borrowed_array():
    array = Payload()
    return work.fill(safe.borrow(cu.CUdeviceptr(64), owner=array)), array


def launch_of(create):
    return lambda: (work.kernel(function := new_kernel(8), given := create()), function, given)


def with_one(build, create):
    return lambda: (build(given := create()), given)


def upload_of(create):
    return lambda: (work.upload(target := memory(), source := create()), target, source)


def semaphore():
    return make("cuImportExternalSemaphore")


KINDS = {
    "kernel": launch_of(memory),
    "kernel with a texture": launch_of(lambda: make("cuTexObjectCreate")),
    "kernel that launches a graph": launch_of(lambda: make("cuGraphInstantiate")),
    "fill": with_one(work.fill, memory),
    "fill of pool memory": with_one(work.fill, lambda: make("cuMemAllocFromPoolAsync")),
    "fill of a borrowed array": borrowed_array,
    "upload from pinned memory": upload_of(lambda: cu.cuMemAllocHost(4)),
    "upload from an array": upload_of(lambda: np.zeros(1, np.int32)),
    "write": with_one(work.write_value, memory),
    "host": with_one(lambda payload: work.host_call(ignore, payload), Payload),
    "record": with_one(work.record, lambda: cu.cuEventCreate(0)),
    "wait": with_one(work.wait, lambda: cu.cuEventCreate(0)),
    "semaphore signal": with_one(lambda given: work.semaphore_work("Signal", given), semaphore),
    "semaphore wait": with_one(lambda given: work.semaphore_work("Wait", given), semaphore),
}


def watched(model, kind):
    return Watched(model, *KINDS[kind]())
