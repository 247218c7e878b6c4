"""Stream capture and graphs. The statuses are those of an H200 with driver 580."""

import threading
from dataclasses import dataclass, field

from model.ledger import Refusal, Resource

GLOBAL, THREAD_LOCAL, RELAXED = range(3)
NONE, ACTIVE, INVALIDATED = range(3)


@dataclass(eq=False)
class Capture:
    origin: Resource
    mode: int
    graph: Resource
    thread: int = field(default_factory=threading.get_ident)
    status: int = ACTIVE
    work: list = field(default_factory=list)  # the names of the captured calls
    follows: dict = field(default_factory=dict)  # for each stream and event, positions in `work`


class ThreadMode(threading.local):
    value = GLOBAL


class Captures:
    def __init__(self, ledger, contexts):
        self.ledger, self.contexts, self.open, self.mode = ledger, contexts, [], ThreadMode()

    def of(self, handle):
        found = self.ledger.mentioned(int(handle))
        return next((each for each in self.open if found and found[0] in each.follows), None)

    def check_allowed(self, name):
        """For a call that may synchronize."""
        for capture in self.open if self.mode.value != RELAXED else ():
            mine = capture.thread == threading.get_ident() and capture.mode != RELAXED
            if mine or capture.mode == self.mode.value == GLOBAL:
                capture.status = INVALIDATED
                self.ledger.fault(f"{name} broke a capture", "STREAM_CAPTURE_UNSUPPORTED")

    def valid(self, handle):
        capture = self.of(handle)
        if capture and capture.status == INVALIDATED:
            raise Refusal("STREAM_CAPTURE_INVALIDATED")
        return capture

    def enqueue(self, name, stream, uses):
        if not stream:
            self.contexts.require()
        if capture := self.valid(stream):
            capture.follows[self.ledger[stream]] |= {len(capture.work)}
            capture.work.append(name)
            lasting = [used.root for used in uses if used.kind != "stream"]
            capture.graph.needs += [used for used in lasting if not used.foreign]

    def cuThreadExchangeStreamCaptureMode(self, call):
        call.give(mode=self.mode.value)
        self.mode.value = call.inputs["mode"]

    def cuStreamBeginCapture(self, call):
        if not call.inputs["hStream"]:
            raise Refusal("STREAM_CAPTURE_UNSUPPORTED")
        if self.of(call.inputs["hStream"]):
            raise Refusal("ILLEGAL_STATE")
        stream, graph = self.ledger[call.inputs["hStream"]], self.ledger.add("graph", foreign=True)
        self.open.append(Capture(stream, call.inputs["mode"], graph, follows={stream: frozenset()}))

    def cuStreamEndCapture(self, call):
        capture = self.of(call.inputs["hStream"])
        if not capture:
            raise Refusal("ILLEGAL_STATE")
        if capture.origin.value != call.inputs["hStream"]:
            capture.status = INVALIDATED
            raise Refusal("STREAM_CAPTURE_UNMATCHED")
        self.open.remove(capture)
        joined = len(capture.follows[capture.origin]) == len(capture.work)
        if capture.status == INVALIDATED or not joined:
            self.ledger.release(capture.graph)
            problem = "INVALIDATED" if capture.status == INVALIDATED else "UNJOINED"
            raise Refusal(f"STREAM_CAPTURE_{problem}")
        capture.graph.foreign, capture.graph.made_with = False, {"work": capture.work}
        call.give(phGraph=capture.graph.value)

    def cuStreamIsCapturing(self, call):
        capture = self.of(call.inputs["hStream"])
        call.give(captureStatus=capture.status if capture else NONE)

    def cuStreamGetCaptureInfo(self, call):
        if not call.inputs["hStream"]:
            self.contexts.require()
        capture = self.of(call.inputs["hStream"])
        graph = capture.graph.value if capture and capture.status == ACTIVE else 0
        call.give(captureStatus_out=capture.status if capture else NONE)
        call.give(id_out=graph, graph_out=graph)

    cuStreamGetCaptureInfo_v2 = cuStreamGetCaptureInfo_v3 = cuStreamGetCaptureInfo

    def cuEventRecord(self, call):
        if capture := self.valid(call.inputs["hStream"]):
            stream, event = self.ledger[call.inputs["hStream"]], self.ledger[call.inputs["hEvent"]]
            capture.follows[event] = capture.follows[stream]

    def cuStreamWaitEvent(self, call):
        self.valid(call.inputs["hStream"])
        if capture := self.valid(call.inputs["hEvent"]):
            stream, event = self.ledger[call.inputs["hStream"]], self.ledger[call.inputs["hEvent"]]
            capture.follows[stream] = capture.follows[event] | capture.follows.get(stream, set())

    def cuStreamSynchronize(self, call):
        if capture := self.of(call.inputs["hStream"]):
            capture.status = INVALIDATED
            raise Refusal("STREAM_CAPTURE_UNSUPPORTED")

    def cuStreamDestroy(self, call):
        if self.of(call.inputs["hStream"]):
            self.ledger.faults.append(f"{call} during its capture")
        self.ledger.destroy(call, self.contexts.current)

    def cuMemAllocAsync(self, call):
        capture = self.valid(call.inputs["hStream"])
        if call.inputs["bytesize"] == 0:
            call.give(dptr=0)
            return
        memory = self.ledger.create(call, self.contexts.current)
        if capture:
            memory.foreign, memory.needs, memory.made_with["capture"] = True, [], capture

    cuMemAllocFromPoolAsync = cuMemAllocAsync

    def cuMemFreeAsync(self, call):
        if call.inputs["dptr"]:
            capture, memory = self.of(call.inputs["hStream"]), self.ledger[call.inputs["dptr"]]
            if capture and memory.made_with.get("capture") is not capture:
                self.ledger.fault(f"{call} frees earlier memory in a capture", "INVALID_VALUE")
            self.ledger.destroy(call, self.contexts.current)

    def cuGraphGetNodes(self, call):
        (count,) = (name for name in call.inputs if name.startswith("num"))
        call.give(**{count: 2})
        self.ledger.lend(call)

    cuGraphGetRootNodes = cuGraphGetNodes

    def cuGraphDestroy(self, call):
        if any(capture.graph.value == call.inputs["hGraph"] for capture in self.open):
            self.ledger.fault(f"{call} during its capture")
        self.ledger.destroy(call, self.contexts.current)
