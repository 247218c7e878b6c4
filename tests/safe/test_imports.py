"""Imports that CUDA merges, and what pickling sends."""

import itertools
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import cubind
from cubind.safe import driver as cu
from model.pools import IMPORTED, INTERPROCESS
from recipes import SIZE, export_data, make, new_pool


@pytest.fixture
def load(model):
    with make("cuMemPoolImportFromShareableHandle") as pool:
        exported = export_data()
        yield lambda: cu.cuMemPoolImportPointer(pool, exported)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_closing_one_import_leaves_the_others_usable(model, load, order):
    imports = [load() for _ in order]
    resource = model[imports[0]]
    for index in order:
        cu.cuMemsetD8(imports[index], 0, 1)
        imports[index].close()
    assert (resource.alive, resource.releases) == (False, 1)
    with load() as again:
        assert model[again].alive


def test_a_detached_import_is_not_freed_by_the_others(model, load):
    first, second = load(), load()
    plain = first.detach()
    second.close()
    assert model[plain].alive
    cu.cuMemFree(plain)


def test_a_failed_import_leaves_an_earlier_one_and_the_lock(model, load):
    with load() as first:
        model.fail("cuMemPoolImportPointer")
        with pytest.raises(cubind.CUDAError):
            load()
        load().close()
        assert model[first].alive


def test_an_ordered_free_of_an_import_waits_for_its_stream(model, load):
    memory, stream = load(), cu.cuStreamCreate(1)
    resource = model[memory]
    cu.cuMemsetD8Async(int(memory), 0, 1, stream)
    cu.cuMemFreeAsync(memory, stream)
    assert not resource.alive and model.queues.is_reached(model.queues.of(stream).follows)


SENT = {
    "pool": new_pool,
    "memory": lambda: make("cuMemAllocFromPoolAsync"),
    "event": lambda: cu.cuEventCreate(INTERPROCESS),
}


@pytest.mark.parametrize("kind", SENT)
@pytest.mark.parametrize("elsewhere", [False, True], ids=["in a context", "with no context"])
def test_a_pickled_owner_arrives_as_an_import(model, kind, elsewhere):
    def send(owner):
        received = pickle.loads(pickle.dumps(owner))
        assert model.contexts.stack == ([] if elsewhere else [model.context])
        return received

    with SENT[kind]() as owner, ThreadPoolExecutor(1) as thread:
        with thread.submit(send, owner).result() if elsewhere else send(owner) as received:
            assert type(received) is type(owner) and model[received].alive
            assert kind == "event" or int(received) == int(owner) + IMPORTED
    with pytest.raises(cubind.ClosedError):
        pickle.dumps(owner)


def test_sending_a_pool_leaks_no_descriptor(model):
    def pools_open():
        links = (os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd"))
        return sum("exported-pool" in link for link in links)

    with new_pool() as pool:
        for _ in range(3):
            pickle.loads(pickle.dumps(pool)).close()
        assert pools_open() >= 1
    # The thread that hands out descriptors closes its copy just after sending it.
    assert pools_open() <= 1


def test_other_owners_cannot_be_pickled(model):
    for owner in (cu.cuStreamCreate(1), cu.cuMemAlloc(SIZE), cu.cuMemAllocHost(8)):
        with pytest.raises(TypeError, match="sent"):
            pickle.dumps(owner)
