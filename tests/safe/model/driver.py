"""Answers the stand-in's calls from the model, and lets a test fail or pause them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from model.captures import Captures
from model.contexts import Contexts
from model.kernels import Kernels
from model.ledger import STATUS, Ledger, Refusal
from model.pools import Pools
from model.tables import CREATES, DESTROYS, LENDS
from standin.headers import functions
from standin.recorder import PATIENCE

UNKNOWN = STATUS["CUDA_ERROR_UNKNOWN"]
COPIES_GRAPH = ("cuGraphInstantiate", "cuGraphClone")
CHANGES_GRAPH = ("cuGraphAdd", "cuGraphExec", "cuGraphKernelNodeSet", "cuGraphMem", "cuGraphEvent")


class Driver:
    """
    ledger, contexts, captures, pools, kernels: the parts of the model.
    sabotage: takes a Call, and gives a status for it to fail with, or None.
    context: a context that cubind did not create, current on the thread that made the model.
    """

    def __init__(self, standin):
        self.standin, self.ledger = standin, Ledger()
        self.contexts = Contexts(self.ledger, {})
        self.captures = Captures(self.ledger, self.contexts)
        self.pools = Pools(self.ledger, self.contexts, self.captures)
        self.kernels = Kernels(self.ledger)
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

    def fail(self, name, status=UNKNOWN, after=0):
        """Fails one call of a function. A failed destruction still takes the resource away."""
        self._failures[functions()[name].symbol if name in functions() else name] = [
            None
        ] * after + [status]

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
        if call.gil_held:
            self.ledger.faults.append(f"{name} was called with the GIL held")
        if pause := self._pauses.pop(name, None):
            pause[0].set()
            assert pause[1].wait(PATIENCE)
        with self._alone():
            status = self.sabotage(call)
            try:
                if not status or name in DESTROYS:
                    self._perform(name, call)
            except Refusal as refusal:
                status = refusal.status
        if status and name == "nvJitLinkCreate":
            call.give(handle=0)
        elif status and name != "cuThreadExchangeStreamCaptureMode":
            call.poison()
        return status

    def _perform(self, name, call):
        if name == "cuMemHostRegister":
            call.inputs["p"] = call.words["p"]  # the address, not what it holds
        given = self._given(name, call)
        self.ledger.check_alive(name, given)
        if name in DESTROYS and name != "cuMemFreeAsync" and name.startswith("cu"):
            self.captures.check_allowed(name)
        if name.endswith("Async") or "Launch" in name:
            stream = call.inputs.get("hStream", call.inputs.get("config", {}).get("hStream"))
            lasting = {key: value for key, value in given.items() if key != "pool"}
            self.captures.enqueue(name, stream or 0, self.ledger.mentioned(lasting))

        for part in (self.contexts, self.pools, self.captures, self.kernels):
            if special := getattr(part, name, None):
                special(call)
                return
        if name in CREATES:
            made = self.ledger.create(call, self.contexts.current)
            if name.startswith(COPIES_GRAPH):
                made.needs += self.ledger.mentioned(given)[0].root.needs
        elif name in DESTROYS:
            self.ledger.destroy(call, self.contexts.current)
        elif name in LENDS:
            self.ledger.lend(call)
        if name.startswith(CHANGES_GRAPH) and ("Add" in name or "Set" in name):
            self._note_node(self.ledger.mentioned(given))

    def _given(self, name, call):
        """The inputs, with a launch's arguments and without what the call destroys."""
        destroyed = DESTROYS[name][0] if name in DESTROYS else None
        given = {key: value for key, value in call.inputs.items() if key != destroyed}
        launch = given.get("nodeParams") if "KernelNode" in name else given
        if launch and launch.get("kernelParams"):
            function = launch.get("f") or launch.get("func")
            given["arguments"] = self.kernels.arguments(function, launch["kernelParams"])
        return given

    def _note_node(self, mentioned):
        target, *others = (found.root for found in mentioned)
        for found in others:
            # A child graph is copied into its node.
            needed = found.needs if found.kind == "graph" else [found]
            target.needs += [each for each in needed if not each.foreign and found is not target]
