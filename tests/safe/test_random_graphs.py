"""The random program of tests/graphs_in_use on the model, which sees every use and every leak."""

import gc
import sysconfig
import threading
from contextlib import ExitStack

import pytest

from cubind.safe import driver as cu
from graphs_in_use.program import WEIGHTS, Machine, Program
from random_use import thread_in

SEEDS = [*range(4), *(pytest.param(seed, marks=pytest.mark.matrix) for seed in range(4, 100))]
MOST_SPARE_EVENTS = 100
USED_BY_NODES = ("memory", "host memory", "module", "event", "external semaphore")


class Model(Machine):
    kinds = (*Machine.kinds, "Signal", "Wait")

    def __init__(self, model, seed):
        super().__init__()
        self.model, self.entered = model, {}
        model.captures.is_raced = True
        model.objects.lag = 3 * (seed % 2)
        if seed % 4 >= 2:
            model.ledger.reuses = ("graph", "node", "executable", "user object", "memory", "event")

    def enter_thread(self):
        self.entered[threading.get_ident()] = stack = ExitStack()
        stack.enter_context(thread_in(self.model))

    def leave_thread(self):
        self.entered.pop(threading.get_ident(), ExitStack()).close()

    def check_free(self, address, stream):
        self.model.queues.check_free_follows(self.model[address], self.model.queues.of(stream))

    def check_order(self, address):
        *earlier, last = self.model.queues.users_of(self.model[address])
        assert all(job.is_before(last.follows) for job in earlier)

    def allow_lingering(self, handle, source, only=False):
        holder, source = self.model[handle].content, self.model[source].content
        for graph in holder.all_graphs() if only else ():
            graph.lingering = set()
        holder.lingering.update(used.root for used in source.all_uses())
        holder.lingering.update(*(graph.lingering for graph in source.all_graphs()))

    def audit(self, stock):
        # Without a GIL, a collection finishes one level of the drops left to other threads.
        for _ in range(20 if sysconfig.get_config_var("Py_GIL_DISABLED") else 1):
            gc.collect(0)
            self.model.finish()
            cu.cuInit(0)  # runs what was held back
        # What that has dropped may wait for a shared stream that another thread feeds.
        cu.cuCtxSynchronize()
        self.model.standin.calls.clear()
        assert self.model.ledger.faults == []
        needed = {self.model[owner].root for owner in stock.open_owners() + self.lasting}
        for graph in self.model.graphs.living():
            assert all(used.alive for used in graph.all_uses())
            needed.update(used.root for used in graph.all_uses())
            needed.update(*(inner.lingering for inner in graph.all_graphs()))
        left = self.model.ledger.left_but_spare_events()
        assert not {x for x in left if x.kind in USED_BY_NODES} - needed
        assert len(self.model.ledger.left()) - len(left) < MOST_SPARE_EVENTS


@pytest.mark.parametrize("seed", SEEDS)
def test_no_replay_touches_what_is_gone_and_nothing_stays_unused(model, seed):
    program = Program(Model(model, seed), seed)
    program.run(steps=700)
    assert len(program.done.keys() & {action.__name__ for action in WEIGHTS}) >= len(WEIGHTS) - 1
    replayed = [work.type for work in model.executables.replayed]
    assert program.stock.host_calls == replayed.count("HOST") and not program.stock.payloads
