"""The resources, and the faults that their use can show."""

import ctypes
import itertools
from collections import defaultdict
from dataclasses import dataclass, field

from model.tables import ALIASES, CREATES, DESTROYS, IN_CONTEXT, LENDS, REPEATS
from standin.headers import types

STATUS = types()["CUresult"].values
DISABLE_TIMING = 2

# No value is given twice in a process, so a stale one is always known for what it is.
_addresses = itertools.count(0x5000_0000_0000, 1 << 24)
_small_numbers = itertools.count(0x5000_0000, 16)
_host_blocks = []


class Refusal(Exception):
    """Ends a call with an error status."""

    def __init__(self, name):
        self.status = STATUS[f"CUDA_ERROR_{name}"]


@dataclass(eq=False, repr=False)
class Resource:
    kind: str
    value: int
    context: "Resource | None" = None
    needs: list = field(default_factory=list)
    whole: "Resource | None" = None  # what a lent handle is a part of
    made_with: dict = field(default_factory=dict)  # the inputs of the creating call
    content: object = None  # of a graph, a node or an executable
    references: int = 1
    releases: int = 0  # calls that gave up references
    foreign: bool = False  # not cubind's to destroy

    def __repr__(self):
        return f"<{self.kind} {self.value:#x}>"

    @property
    def root(self):
        return self.whole.root if self.whole else self

    @property
    def alive(self):
        return self.references > 0 and (not self.whole or self.whole.alive)


def numbers_in(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(item)
    elif isinstance(value, int):
        yield value


class Ledger:
    """
    resources: all that were made, in order.
    faults: what a correct caller never does.
    watchers: each is called with a resource that has just been destroyed.
    reuses: the kinds whose values come back after destruction, as a real driver's do.
    """

    def __init__(self):
        self.resources, self.faults = [], []
        self.watchers, self.reuses = [], ()
        self.living, self._by_value, self._by_kind = set(), {}, {}
        self._unused = defaultdict(list)

    def __getitem__(self, handle):
        return self._by_value[int(handle)]

    def find(self, kind, value):
        return self._by_kind.get((kind, value))

    def mentioned(self, value):
        return [self._by_value[number] for number in numbers_in(value) if number in self._by_value]

    def left(self):
        return [
            found for found in self.resources if found.alive and not (found.foreign or found.whole)
        ]

    def left_but_spare_events(self):
        return [each for each in self.left() if not is_spare_event(each)]

    def fault(self, text, status="INVALID_HANDLE"):
        self.faults.append(text)
        raise Refusal(status)

    def add(self, kind, value=None, **facts):
        resource = Resource(kind, value or self._reused(kind) or next(_addresses), **facts)
        self._by_kind[kind, resource.value] = resource
        if kind not in ALIASES or resource.value not in self._by_value:
            self._by_value[resource.value] = resource
        if not resource.whole:
            self.resources.append(resource)
            self.living.add(resource)
        return resource

    def _reused(self, kind):
        return self._unused[kind].pop() if self._unused[kind] else None

    def check_alive(self, name, value):
        for resource in self.mentioned(value):
            if not resource.alive:
                self.fault(f"{name} was given {resource} after its destruction")

    def create(self, call, context, value=None):
        name, kind, *parents = CREATES[call.function.name]
        if kind in IN_CONTEXT and not context:
            raise Refusal("INVALID_CONTEXT")
        needs = [found.root for parent in parents for found in self.mentioned(call.inputs[parent])]
        context = context if kind in IN_CONTEXT else None
        needs += [context] if context else []
        value = (
            value or call.inputs.get(name) or self._reused(kind) or fresh_value(call, name, kind)
        )
        resource = self.add(kind, value, context=context, needs=needs, made_with=call.inputs)
        if name not in call.inputs:
            call.give(**{name: value})
        return resource

    def lend(self, call):
        name, parent = LENDS[call.function.name]
        whole = next(iter(self.mentioned(call.inputs[parent])), None)

        def part():
            return self.add("part", whole=whole, made_with=call.inputs).value

        if whole and name in call.outputs:
            invented = call.outputs[name]
            call.give(
                **{name: [part() for _ in invented] if isinstance(invented, list) else part()}
            )

    def destroy(self, call, context, value=None, count=1):
        function = call.function.name
        name, kind = DESTROYS[function]
        resource = self.find(kind, value or call.inputs[name])
        if not resource:
            self.fault(f"{call} names no {kind}")
        if resource.references < count:
            self.fault(f"{function} destroyed {resource} twice")
        if resource.context and resource.context is not context:
            self.faults.append(f"{function} of {resource} in {context}, not {resource.context}")
        if (same := REPEATS.get(function)) and call.inputs[same] != resource.made_with[same]:
            self.fault(f"{call} has the wrong {same}", "INVALID_VALUE")
        resource.releases += 1
        self.release(resource, count)
        return resource

    def release(self, resource, count=1):
        resource.references -= count
        if resource.references == 0:
            self.living.discard(resource)
            if resource.kind in self.reuses:
                self._unused[resource.kind].append(resource.value)
            for watcher in self.watchers:
                watcher(resource)
            for child in [each for each in self.living if resource in each.needs]:
                if is_spare_event(child):  # CUDA destroys it with its context
                    self.release(child)
                else:
                    self.faults.append(f"{resource} was destroyed before its child {child}")


def is_spare_event(resource):
    """cubind keeps a few events for each stream that is still in use. They have no timing."""
    return resource.kind == "event" and resource.made_with.get("Flags") == DISABLE_TIMING


def fresh_value(call, name, kind):
    if kind == "host memory":
        _host_blocks.append(ctypes.create_string_buffer(call.inputs["bytesize"] + 1))
        return ctypes.addressof(_host_blocks[-1])
    return next(_addresses if call.function.parameters[name].target.size == 8 else _small_numbers)
