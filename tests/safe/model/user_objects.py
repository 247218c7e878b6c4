"""User objects: references that a caller, a graph or a launch holds."""

from collections import Counter, deque

MOVE = 1


class UserObjects:
    """
    unreferenced: the destructors that the driver's thread has yet to call, oldest first.
    lag: how many further driver calls go by before it does.
    """

    def __init__(self, ledger):
        self.ledger, self.unreferenced, self.lag = ledger, deque(), 0
        self._callers, self._calls = Counter(), 0
        ledger.watchers.append(self._note_destructor)

    def _note_destructor(self, resource):
        if resource.kind == "user object":
            made_with = resource.made_with
            self.unreferenced.append((self._calls, made_with["destroy"], made_with["ptr"]))

    def take_due(self, all_of_them=False):
        due, latest = [], self._calls - (0 if all_of_them else self.lag)
        while self.unreferenced and self.unreferenced[0][0] <= latest:
            due.append(self.unreferenced.popleft()[1:])
        self._calls += 1
        return due

    def retain(self, objects):
        for held, count in objects.items():
            held.references += count
        return Counter(objects)

    def release(self, objects):
        for held, count in (+objects).items():
            self.ledger.release(held, count)
        objects.clear()

    def take_from_caller(self, call):
        held, count = self.ledger[call.inputs["object"]], call.inputs["count"]
        if self._callers[held] < count:
            self.ledger.fault(f"{call} gives up references that the caller does not have")
        self._callers[held] -= count

    def give_to(self, objects, call):
        given = {self.ledger[call.inputs["object"]]: call.inputs["count"]}
        if call.inputs["flags"] & MOVE:
            self.take_from_caller(call)
        else:
            self.retain(given)
        objects.update(given)

    def take_from(self, objects, call):
        """The driver does not check this, and would destroy the object too soon."""
        taken = Counter({self.ledger[call.inputs["object"]]: call.inputs["count"]})
        if not taken <= objects:
            self.ledger.fault(f"{call} gives up references that the graph does not have")
        objects -= taken
        self.release(taken)

    def cuUserObjectCreate(self, call):
        made = self.ledger.create(call, None)
        made.references = self._callers[made] = call.inputs["initialRefcount"]
        made.made_with["ptr"] = call.words["ptr"]

    def cuUserObjectRetain(self, call):
        held, count = self.ledger[call.inputs["object"]], call.inputs["count"]
        self._callers.update(self.retain({held: count}))

    def cuUserObjectRelease(self, call):
        self.take_from_caller(call)
        self.ledger.destroy(call, None, count=call.inputs["count"])
