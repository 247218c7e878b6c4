"""Virtual memory: reserved ranges, and what is mapped into them."""

from model.ledger import Refusal


class Mappings:
    def __init__(self, ledger):
        self.ledger = ledger

    def overlapping(self, kind, start, size):
        found = (each for each in self.ledger.living if each.kind == kind)
        return sorted(
            (x for x in found if x.value < start + size and start < x.value + x.made_with["size"]),
            key=lambda each: each.value,
        )

    def cuMemMap(self, call):
        start, size = call.inputs["ptr"], call.inputs["size"]
        ranges = self.overlapping("reservation", start, size)
        if not ranges or self.overlapping("mapping", start, size):
            raise Refusal("INVALID_VALUE")
        self.ledger.create(call, None).needs += ranges

    def cuMemUnmap(self, call):
        """It takes several adjacent mappings, but no part of one."""
        start, size = call.inputs["ptr"], call.inputs["size"]
        found = self.overlapping("mapping", start, size)
        if not found or found[0].value != start or sum(x.made_with["size"] for x in found) != size:
            self.ledger.fault(f"{call} does not name whole mappings", "INVALID_VALUE")
        for mapping in found:
            mapping.releases += 1
            self.ledger.release(mapping)
