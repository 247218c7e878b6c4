"""An interrupt at any moment arrives as KeyboardInterrupt, and leaves nothing open or leaked."""

import functools
import gc
import itertools
import os
import pickle
import timeit
import warnings
from contextlib import suppress
from multiprocessing import reduction
from random import Random
from types import SimpleNamespace

import pytest

import cubind
from cubind import safe
from cubind.safe import driver as cu
from graphs_in_use import work
from graphs_in_use.work import graph_of
from interrupts import Interrupter
from model.pools import INTERPROCESS
from node_kinds import memory
from recipes import SIZE, ignore, make, new_kernel, new_pool


def capture_with_forks(given):
    with safe.capture(given.stream) as recording:
        first, second = recording.fork(), recording.fork()
        work.fill(memory()).enqueue(first)
        with cu.cuMemAllocAsync(SIZE, second) as scratch:
            work.fill(scratch).enqueue(second)
        recording.join(first, second)
    cu.cuGraphLaunch(cu.cuGraphInstantiate(recording.graph, 0), given.stream)


def capture_into_a_body(given):
    graph = cu.cuGraphCreate(0)
    with safe.capture(given.stream, graph=work.add_conditional(graph)[1]) as recording:
        work.host_call(ignore).enqueue(fork := recording.fork())
        recording.join(fork)


def capture_that_fails(given):
    with suppress(cubind.CUDAError), safe.capture(given.stream) as recording:
        work.fill(memory()).enqueue(recording.fork())


def capture_on_another_librarys_stream(given):
    with safe.capture(SimpleNamespace(__cuda_stream__=lambda: (0, int(given.stream)))):
        pass


def update_graphs(given):
    graph, node = graph_of(work.kernel(new_kernel(8), memory()))
    executable = cu.cuGraphInstantiate(cu.cuGraphClone(graph), 0)
    cu.cuGraphKernelNodeSetParams(node, cu.cuGraphKernelNodeGetParams(node))
    cu.cuGraphLaunch(executable, given.stream)
    cu.cuGraphExecUpdate(executable, graph)
    work.kernel(new_kernel(8), memory()).set_in(cu.cuGraphInstantiate(graph, 0), node)


def map_memory(_):
    with cu.cuMemAddressReserve(SIZE, 0, 0, 0) as start:
        with cu.cuMemMap(start, SIZE, 0, make("cuMemCreate"), 0):
            pass
        cu.cuMemMap(start, SIZE, 0, make("cuMemCreate"), 0)


def borrow_and_collect(given):
    cycle = SimpleNamespace()
    cycle.stream = safe.borrow(given.stream, owner=cycle)
    cycle.graph = graph_of(work.host_call(ignore, cycle))[0]
    del cycle
    gc.collect(0)


def fail_to_close(given):
    with suppress(cubind.CUDAError), memory():
        given.model.fail("cuMemFree")
    given.model.fail("cuEventDestroy")
    cu.cuEventCreate(0)


def send(create, without_context=False):
    def round_trip(given):
        with create() as owner:
            if without_context:
                given.stack = []
                given.model.contexts.stack.clear()
            pickle.loads(pickle.dumps(owner)).close()

    return round_trip


SENT = {
    "pool": new_pool,
    "memory": lambda: cu.cuMemAllocFromPoolAsync(SIZE, new_pool(), 0),
    "event": lambda: cu.cuEventCreate(INTERPROCESS),
}
ACTIONS = [capture_with_forks, capture_into_a_body, capture_that_fails, update_graphs, map_memory]
ACTIONS += [capture_on_another_librarys_stream, borrow_and_collect, fail_to_close]
ACTIONS += [pytest.param(send(SENT[kind]), id=f"send {kind}") for kind in SENT]
ACTIONS += [pytest.param(send(SENT[kind], True), id=f"send {kind}, no context") for kind in SENT]


class Duplicate:
    """In place of multiprocessing's, which has its own thread and is not ours to test."""

    def __init__(self, descriptor):
        self.detach = functools.partial(os.dup, descriptor)


@pytest.fixture
def attempt(model, standin, monkeypatch):
    """Runs an action with an interrupt, checks what is left, and gives whether that came."""
    monkeypatch.setattr(reduction, "DupFd", Duplicate)
    with cu.cuStreamCreate(1) as stream, Interrupter(standin).installed() as interrupter:

        def run(action, **when):
            given = SimpleNamespace(model=model, stream=stream, stack=[model.context])
            descriptors = len(os.listdir("/proc/self/fd"))
            # Not in the action: an interrupt inside `warnings` leaves Python 3.14's lock held.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*cuMemMap|dropping .* cuEventDestroy")
                was_interrupted = interrupter.run(lambda: action(given), **when)
            assert (model.captures.open, model.captures.mode.value) == ([], 0), when
            assert model.contexts.stack in (given.stack, [model.context]), when
            model.enter_context()
            model.forget_failures()
            for _ in range(2):
                gc.collect(0)
                model.finish()
                cu.cuInit(0)
            left = model.ledger.left_but_spare_events()
            assert (model.ledger.faults, left) == ([], [model[stream]]), when
            assert len(os.listdir("/proc/self/fd")) == descriptors, when
            standin.calls.clear()
            return was_interrupted

        yield run


@pytest.mark.parametrize("action", ACTIONS)
def test_an_interrupt_at_each_step_in_turn(attempt, action):
    assert not attempt(action, step=10**9)  # imports what it needs
    steps = next(step for step in itertools.count() if not attempt(action, step=step))
    assert steps > 5


@pytest.mark.parametrize("rounds", [60, pytest.param(2000, marks=pytest.mark.matrix)])
def test_real_signals_at_random_times(attempt, rounds):
    durations, random = [], Random(0)

    def timed(given):
        durations.append(timeit.timeit(lambda: capture_with_forks(given), number=1))

    attempt(timed, delay=60)
    delays = [random.uniform(1e-6, durations[0]) for _ in range(rounds)]
    assert sum(attempt(capture_with_forks, delay=delay) for delay in delays) > rounds / 20
