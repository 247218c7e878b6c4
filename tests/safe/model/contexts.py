"""Each thread's stack of contexts, on two devices."""

import threading
from ctypes import byref, c_int, c_void_p, memmove, sizeof

from model.ledger import Refusal

DEVICES = 2
CONTEXT_OF_POINTER, DEVICE_OF_POINTER = 1, 9


class Contexts(threading.local):
    """The attributes are per thread, but all threads get the same arguments."""

    def __init__(self, ledger, primaries):
        self.ledger, self.primaries, self.stack = ledger, primaries, []
        self.thread = object()  # unlike a thread's number, never used again

    @property
    def current(self):
        return self.stack[-1] if self.stack else None

    def require(self):
        if not self.current:
            raise Refusal("INVALID_CONTEXT")
        return self.current

    def cuDeviceGetCount(self, call):
        call.give(count=DEVICES)

    def cuDeviceGet(self, call):
        call.give(device=call.inputs["ordinal"])

    def cuDeviceGetUuid(self, call):
        call.give(uuid={"bytes": bytes([call.inputs["dev"] + 1]) * 16})

    cuDeviceGetUuid_v2 = cuDeviceGetUuid

    def cuCtxGetDevice(self, call):
        call.give(device=self.require().made_with.get("dev", 0))

    def cuCtxGetCurrent(self, call):
        call.give(pctx=self.current.value if self.current else 0)

    def cuCtxSetCurrent(self, call):
        self.stack[-1:] = self.ledger.mentioned(call.inputs["ctx"])

    def cuCtxPushCurrent(self, call):
        if not call.inputs["ctx"]:
            raise Refusal("INVALID_CONTEXT")
        self.stack.append(self.ledger[call.inputs["ctx"]])

    def cuCtxPopCurrent(self, call):
        call.give(pctx=self.require().value)
        self.stack.pop()

    def cuStreamGetCtx(self, call):
        streams = self.ledger.mentioned(call.inputs["hStream"])
        call.give(pctx=(streams[0].context if streams else self.require()).value)

    def cuCtxCreate(self, call):
        self.stack.append(self.ledger.create(call, None))

    cuCtxCreate_v3 = cuCtxCreate_v4 = cuCtxCreate

    def cuCtxDestroy(self, call):
        if self.ledger.destroy(call, None) is self.current:
            self.stack.pop()

    def cuCtxFromGreenCtx(self, call):
        call.give(pContext=call.inputs["hCtx"])  # as driver 580 does

    def cuCtxAttach(self, call):
        context = self.require()
        attachment = self.ledger.create(call, None, context.value)
        attachment.context, attachment.needs = context, [context]

    def cuDevicePrimaryCtxRetain(self, call):
        primary = self.primaries.get(call.inputs["dev"])
        if primary and primary.alive:
            primary.references += 1
            call.give(pctx=primary.value)
        else:
            made = self.ledger.create(call, None, primary and primary.value)
            self.primaries[call.inputs["dev"]] = made

    def cuDevicePrimaryCtxRelease(self, call):
        if call.inputs["dev"] not in self.primaries:
            self.ledger.fault(f"{call} follows no retain")
        self.ledger.destroy(call, None, self.primaries[call.inputs["dev"]].value)

    def cuDevicePrimaryCtxGetState(self, call):
        primary = self.primaries.get(call.inputs["dev"])
        call.give(active=int(bool(primary and primary.alive)))

    def cuPointerGetAttributes(self, call):
        """Answers for a context and a device. A pool's memory has no context."""
        if "data" not in call.words:
            return  # the runtime's function of this name
        found = self.ledger.mentioned(call.inputs["ptr"])
        context = found[0].context if found else None
        if not context:
            raise Refusal("INVALID_VALUE")
        answers = {
            CONTEXT_OF_POINTER: c_void_p(0 if "queue" in found[0].made_with else context.value),
            DEVICE_OF_POINTER: c_int(context.made_with.get("dev", 0)),
        }
        places = (c_void_p * len(call.inputs["attributes"])).from_address(call.words["data"])
        for name, place in zip(call.inputs["attributes"], places, strict=True):
            if name in answers:
                memmove(place, byref(answers[name]), sizeof(answers[name]))
