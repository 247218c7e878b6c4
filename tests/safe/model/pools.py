"""Pools with peer access, and what travels between processes."""

import os
import tempfile

from model.contexts import DEVICE_OF_POINTER
from model.ledger import Refusal

NO_ACCESS, READ_WRITE = 0, 3
POOL_OF_POINTER = 17
INTERPROCESS, POSIX_DESCRIPTOR = 4, 1
IMPORTED = 0x1000_0000_0000  # sets an import's value apart from the exporter's


def token(value):
    return {"reserved": value.to_bytes(8, "little").ljust(64, b"\0")}


def untoken(record):
    return int.from_bytes(record["reserved"][:8], "little")


class Pools:
    """
    access: for each pool handle, each peer's flags. A recycled handle inherits them.
    chosen: the pool that each device was given in place of its default.
    """

    def __init__(self, ledger, contexts, captures):
        self.ledger, self.contexts, self.captures = ledger, contexts, captures
        self.access, self.recycled, self.defaults, self.chosen = {}, [], {}, {}

    def device_of(self, pool):
        return self.ledger[pool].made_with.get("poolProps", {}).get("location", {}).get("id", 0)

    def default(self, name, device):
        if device not in self.defaults:
            self.captures.check_allowed(f"the first {name}")
            self.defaults[device] = self.ledger.add("pool", foreign=True)
        return self.defaults[device].value

    def current(self, name, device):
        chosen = self.chosen.get(device)
        return chosen.value if chosen and chosen.alive else self.default(name, device)

    def cuDeviceSetMemPool(self, call):
        self.chosen[call.inputs["dev"]] = self.ledger[call.inputs["pool"]]

    def cuMemSetMemPool(self, call):
        self.chosen[call.inputs["location"]["id"]] = self.ledger[call.inputs["pool"]]

    def cuDeviceGetDefaultMemPool(self, call):
        call.give(pool_out=self.default(call.function.name, call.inputs["dev"]))

    def cuDeviceGetMemPool(self, call):
        call.give(pool=self.current(call.function.name, call.inputs["dev"]))

    def cuMemGetDefaultMemPool(self, call):
        call.give(pool_out=self.default(call.function.name, call.inputs["location"]["id"]))

    def cuMemGetMemPool(self, call):
        call.give(pool=self.current(call.function.name, call.inputs["location"]["id"]))

    def cuMemAllocAsync(self, call):
        self.default(call.function.name, 0)
        self.captures.cuMemAllocAsync(call)

    def cuMemPoolCreate(self, call):
        self.ledger.create(call, None, self.recycled.pop() if self.recycled else None)

    def cuMemPoolGetAccess(self, call):
        pool, device = call.inputs["memPool"], call.inputs["location"]["id"]
        granted = self.access.get(pool, {}).get(device, NO_ACCESS)
        call.give(flags=READ_WRITE if device == self.device_of(pool) else granted)

    def cuMemPoolSetAccess(self, call):
        pool, entries = call.inputs["pool"], call.inputs["map"]
        for entry in entries:
            device = entry["location"]["id"]
            if entry["flags"] == NO_ACCESS and (len(entries) > 1 or device == self.device_of(pool)):
                self.ledger.fault(f"{call} does not revoke exactly one peer", "INVALID_VALUE")
            if entry["flags"] == NO_ACCESS and self._is_in_use(pool):
                self.ledger.faults.append(f"{call} revokes access under queued work")
            self.access.setdefault(pool, {})[device] = entry["flags"]

    def _is_in_use(self, pool):
        uses = (used for job in self.captures.queues.pending for used in job.uses)
        return any(self.ledger[pool] in used.needs for used in uses)

    def cuMemPoolExportToShareableHandle(self, call):
        pool = self.ledger[call.inputs["pool"]]
        if not pool.made_with.get("poolProps", {}).get("handleTypes", 0) & POSIX_DESCRIPTOR:
            raise Refusal("INVALID_VALUE")
        descriptor, path = tempfile.mkstemp(prefix="exported-pool")
        os.unlink(path)
        os.write(descriptor, b"%d" % pool.value)
        call.give(handle_out=descriptor)

    def import_once(self, call, output, value):
        """A second import gives the same handle, and does not count."""
        if any(found.alive for found in self.ledger.mentioned(value)):
            call.give(**{output: value})
        else:
            # An import is the process's, so any context may free it.
            made = self.ledger.create(call, self.contexts.current, value)
            made.context, made.needs = None, [x for x in made.needs if x is not made.context]

    def cuMemPoolImportFromShareableHandle(self, call):
        self.import_once(call, "pool_out", int(os.pread(call.inputs["handle"], 32, 0)) + IMPORTED)

    def cuMemPoolExportPointer(self, call):
        if "pool" not in self.ledger[call.inputs["ptr"]].made_with:
            raise Refusal("INVALID_VALUE")
        call.give(shareData_out=token(call.inputs["ptr"]))

    def cuMemPoolImportPointer(self, call):
        self.import_once(call, "ptr_out", untoken(call.inputs["shareData"]) + IMPORTED)

    def cuPointerGetAttribute(self, call):
        if call.inputs["attribute"] == POOL_OF_POINTER:
            call.give(data=self.ledger[call.inputs["ptr"]].made_with.get("pool", 0))
        elif call.inputs["attribute"] == DEVICE_OF_POINTER:
            call.give(data=self.ledger[call.inputs["ptr"]].context.made_with.get("dev", 0))

    def cuIpcGetEventHandle(self, call):
        if not self.ledger[call.inputs["event"]].made_with.get("Flags", 0) & INTERPROCESS:
            raise Refusal("INVALID_HANDLE")
        call.give(pHandle=token(call.inputs["event"]))

    def cuIpcGetMemHandle(self, call):
        call.give(pHandle=token(call.inputs["dptr"]))

    def cuIpcOpenMemHandle(self, call):
        """Unlike a pool's import, this one counts."""
        exported = untoken(call.inputs["handle"])
        opened = self.ledger.find("opened memory", exported + IMPORTED)
        if opened and opened.alive:
            opened.references += 1
            call.give(pdptr=opened.value)
        else:
            self.ledger.create(call, self.contexts.current, exported and exported + IMPORTED)
