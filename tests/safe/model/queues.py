"""Streams and the work that is queued on them.

The device is as slow as CUDA allows: work runs only when something waits for it.
"""

import itertools
from dataclasses import dataclass, field

from model.ledger import Refusal, Resource

LEGACY, PER_THREAD = 1, 2
NON_BLOCKING = 1
# Destroying one of these is legal while work that uses it is queued.
OUTLASTS_ITS_HANDLE = {"event", "executable", "pool", "stream"}
_ids = itertools.count(1)


@dataclass(eq=False)
class Queue:
    """follows: for each queue, the number of the last job that new work here comes after."""

    context: Resource
    is_blocking: bool = True
    is_legacy: bool = False
    follows: dict = field(default_factory=dict)
    id: int = field(default_factory=lambda: next(_ids))


@dataclass(eq=False)
class Job:
    name: str
    queue: Queue
    number: int
    uses: list
    when_run: object
    follows: dict

    def is_before(self, point):
        return self.number <= point.get(self.queue, 0)


def latest(*points):
    return {
        queue: max(point.get(queue, 0) for point in points) for each in points for queue in each
    }


class Queues:
    """
    pending: the jobs that have not run, oldest first.
    due: the callbacks, each a function and its arguments, that a driver thread is to call now.
    device_waits: the names of the calls that have waited for the whole device.
    """

    def __init__(self, ledger, contexts):
        self.ledger, self.contexts = ledger, contexts
        self.pending, self.due, self.device_waits = [], [], []
        self._queues, self._recorded, self._numbers = {}, {}, itertools.count(1)
        ledger.watchers.append(self._check_unused)

    def of(self, handle):
        if found := self.ledger.mentioned(int(handle)):
            flags = found[0].made_with.get("Flags", found[0].made_with.get("flags", 0))
            key, new = found[0], Queue(found[0].context, not flags & NON_BLOCKING)
        elif int(handle) == PER_THREAD:
            key, new = (self.contexts.require(), self.contexts.thread), Queue(self.contexts.current)
        else:
            key, new = self.contexts.require(), Queue(self.contexts.current, is_legacy=True)
        return self._queues.setdefault(key, new)

    def in_context(self, context):
        return [queue for queue in self._queues.values() if queue.context is context]

    def end_of(self, queue):
        """The point that new work comes after. The legacy stream and blocking ones take turns."""
        others = [
            other.follows
            for other in self.in_context(queue.context)
            if other.is_blocking and queue.is_blocking and other.is_legacy != queue.is_legacy
        ]
        return latest(queue.follows, *others)

    def add(self, name, queue, uses=(), when_run=lambda: None, after=()):
        number = next(self._numbers)
        queue.follows = latest(self.end_of(queue), *after, {queue: number})
        self.pending.append(Job(name, queue, number, list(uses), when_run, queue.follows))
        return queue.follows

    def run_until(self, point):
        jobs = [job for job in self.pending if job.is_before(point)]
        self.pending = [job for job in self.pending if not job.is_before(point)]
        for job in jobs:
            job.when_run()

    def run_all(self, context=None):
        queues = self.in_context(context) if context else self._queues.values()
        self.run_until(latest(*(queue.follows for queue in queues)))

    def run_all_but(self, stalled):
        """Runs all that follows no pending work of that queue."""
        first = next(job for job in self.pending if job.queue is stalled)
        points = [job.follows for job in self.pending if not first.is_before(job.follows)]
        self.run_until(latest(*points))

    def users_of(self, resource):
        return [job for job in self.pending if any(used.root is resource for used in job.uses)]

    def _check_unused(self, resource):
        if resource.kind not in OUTLASTS_ITS_HANDLE and "queue" not in resource.made_with:
            for job in self.users_of(resource)[:1]:
                self.ledger.faults.append(f"{resource} was destroyed under a queued {job.name}")

    def check_free_follows(self, memory, queue):
        point = self.end_of(queue) if queue else {}
        for job in self.users_of(memory):
            if not job.is_before(point):
                self.ledger.faults.append(f"the free of {memory} runs ahead of a {job.name}")

    def wait_for_device(self, name):
        self.device_waits.append(name)
        self.run_all()

    def record(self, event, point):
        self._recorded[event] = point

    def point_of(self, event):
        return self._recorded.get(event, {})

    def is_reached(self, point):
        return not any(job.is_before(point) for job in self.pending)

    def cuEventSynchronize(self, call):
        for event in self.ledger.mentioned(call.inputs["hEvent"]):
            self.run_until(self.point_of(event))

    def cuEventQuery(self, call):
        for event in self.ledger.mentioned(call.inputs["hEvent"]):
            if not self.is_reached(self.point_of(event)):
                raise Refusal("NOT_READY")

    def cuStreamQuery(self, call):
        if not self.is_reached(self.end_of(self.of(call.inputs["hStream"]))):
            raise Refusal("NOT_READY")

    def cuMemFree(self, call):
        """It waits for all streams, unless the memory is a pool's."""
        memory = self.ledger.find("memory", call.inputs["dptr"])
        if memory and "queue" in memory.made_with:
            self.check_free_follows(memory, None)
        elif memory and memory.context:
            self.wait_for_device("cuMemFree")
        self.ledger.destroy(call, self.contexts.current)
