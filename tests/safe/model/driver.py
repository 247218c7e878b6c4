"""Answers the stand-in's calls from the model, and lets a test fail or pause them."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from model.captures import Captures
from model.contexts import Contexts
from model.executables import Executables
from model.graphs import Graphs
from model.kernels import Kernels
from model.ledger import STATUS, Ledger, Refusal
from model.mappings import Mappings
from model.pools import Pools
from model.queues import Queues
from model.runtime import as_driver_call
from model.tables import CREATES, DESTROYS, LENDS
from model.user_objects import UserObjects
from standin.headers import functions
from standin.recorder import PATIENCE

UNKNOWN = STATUS["CUDA_ERROR_UNKNOWN"]
QUEUES_WORK = (
    r"(?!cuMemFreeAsync)\w+Async|\w*Launch\w*|cuStream(AddCallback|BatchMemOp|W\w+Value\d+)"
    r"|cuMem(cpy|set)\w*"
)
WAITS_FOR_ITS_WORK = r"cuMemcpy(.toH|Hto.)"
WAITS_FOR_DEVICE = r"cu(MemFreeHost|MemHostUnregister|\w+Unload|\w*ArrayDestroy|CtxDestroy)"
# These destroy without waiting for the device.
NEVER_WAIT = ("cuMemFreeAsync", "cuUserObjectRelease", "nv")


class Driver:
    """
    ledger, contexts, queues and so on: the parts of the model.
    sabotage: takes a Call, and gives a status for it to fail with, or None.
    context: a context that cubind did not create, current on the thread that made the model.
    """

    def __init__(self, standin):
        self.standin, self.ledger = standin, Ledger()
        self.contexts = Contexts(self.ledger, {})
        self.queues = Queues(self.ledger, self.contexts)
        self.objects, self.kernels = UserObjects(self.ledger), Kernels(self.ledger)
        self.graphs = Graphs(self.ledger, self.objects, self.kernels)
        self.executables = Executables(self.ledger, self.contexts, self.queues, self.graphs)
        self.captures = Captures(self.ledger, self.contexts, self.queues, self.graphs)
        self.pools = Pools(self.ledger, self.contexts, self.captures)
        self.mappings = Mappings(self.ledger)
        self.context = self.foreign_context()
        self.contexts.stack.append(self.context)
        self.sabotage = self._planned_failure
        self._failures, self._pauses, self._lock = {}, {}, threading.Lock()
        standin.handlers.update(
            dict.fromkeys([*functions(), "cuStreamGetCaptureInfo_v2"], self._enter)
        )

    def foreign_context(self):
        return self.ledger.add("context", foreign=True)

    def __getitem__(self, handle):
        """The resource that has this value."""
        return self.ledger[handle]

    def called(self):
        """The names of the calls since the last time that this was asked."""
        names = [call.function.name for call in self.standin.calls]
        self.standin.calls.clear()
        return names

    def finish(self):
        """Lets the device and the driver's thread do all that they have been given."""
        with self._alone():
            self.queues.run_all()
            due = self._take_callbacks(all_of_them=True)
        self._call_back(due)

    def _take_callbacks(self, all_of_them=False):
        due, self.queues.due = self.queues.due, []
        return due + self.objects.take_due(all_of_them)

    def _call_back(self, due):
        for function, argument in due:
            self.standin.fire(function, argument)

    def fail(self, name, status=UNKNOWN, after=0):
        """Fails one call of a function. A failed destruction still takes the resource away."""
        self._failures[functions()[name].symbol if name in functions() else name] = [
            None
        ] * after + [status]

    def forget_failures(self):
        self._failures.clear()

    def _planned_failure(self, call):
        planned = self._failures.get(call.symbol)
        return planned.pop(0) if planned else None

    @contextmanager
    def paused(self, name, action):
        """Runs `action` on a new thread, which stops inside `name` before it takes effect."""
        inside, leave = self._pauses[name] = threading.Event(), threading.Event()
        with ThreadPoolExecutor(1, initializer=self.enter_context) as thread:
            future = thread.submit(action)
            future.add_done_callback(lambda _: inside.set())
            try:
                assert inside.wait(PATIENCE) and not future.done(), f"{name} was not reached"
                yield future
            finally:
                leave.set()
        future.result()

    def droppable(self, create):
        """A list of one new object that dies on the thread that clears the list.

        Without a GIL, Python would otherwise hand that job back to the thread that made it.
        """
        with ThreadPoolExecutor(1, initializer=self.enter_context) as thread:
            return thread.submit(lambda: [create()]).result()

    def enter_context(self):
        self.contexts.stack[:] = [self.context]

    @contextmanager
    def _alone(self):
        assert self._lock.acquire(timeout=PATIENCE), "the model was entered from inside itself"
        try:
            yield
        finally:
            self._lock.release()

    def _enter(self, call):
        name = call.function.name
        if pause := self._pauses.pop(name, None):
            pause[0].set()
            assert pause[1].wait(PATIENCE)
        with self._alone():
            status = self.sabotage(call)
            modelled = as_driver_call(call)
            try:
                if not status or modelled.function.name in DESTROYS:
                    self._perform(modelled.function.name, modelled)
            except Refusal as refusal:
                status = refusal.status
            due = self._take_callbacks()
        self._call_back(due)
        if status and name == "nvJitLinkCreate":
            call.give(handle=0)
        elif status and name != "cuThreadExchangeStreamCaptureMode":
            call.poison()
        return status

    def _perform(self, name, call):
        if name == "cuMemHostRegister":
            call.inputs["p"] = call.words["p"]  # the address, not what it holds
        if "Memcpy" in name:
            call.inputs |= {x: call.words[x] for x in ("srcHost", "dstHost") if x in call.words}
        if "HostFunc" in name:
            call.inputs["userData"] = call.words["userData"]
        destroyed = DESTROYS[name][0] if name in DESTROYS else None
        self.ledger.check_alive(name, [x for key, x in call.inputs.items() if key != destroyed])
        if destroyed and not name.startswith(NEVER_WAIT):
            self.captures.check_allowed(name)
        if re.fullmatch(QUEUES_WORK, name):
            self.captures.enqueue(call)
        if re.fullmatch(WAITS_FOR_ITS_WORK, name):
            self.queues.run_until(self.queues.end_of(self.queues.of(0)))
        if re.fullmatch(WAITS_FOR_DEVICE, name):
            self.queues.wait_for_device(name)
        self.captures.check_not_raced(call)

        if special := self._handler(name):
            special(call)
        elif name in CREATES:
            self.ledger.create(call, self.contexts.current)
        elif name in DESTROYS:
            self.ledger.destroy(call, self.contexts.current)
        elif name in LENDS:
            self.ledger.lend(call)

    def _handler(self, name):
        parts = (self.contexts, self.pools, self.captures, self.queues, self.kernels)
        parts += (self.objects, self.graphs, self.executables, self.mappings)
        named = next(filter(None, (getattr(part, name, None) for part in parts)), None)
        return named or self.graphs.handler(name) or self.executables.handler(name)
