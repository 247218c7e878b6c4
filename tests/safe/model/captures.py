"""Work given to a stream, which queues it or captures it. The statuses are those of driver 580."""

import itertools
import threading
from dataclasses import dataclass, field

from model.executables import host_call
from model.ledger import Refusal
from model.nodes import Graph, Node, work_of
from model.queues import Queue, latest

GLOBAL, THREAD_LOCAL, RELAXED = range(3)
NONE, ACTIVE, INVALIDATED = range(3)
EXTERNAL, SET_DEPENDENCIES = 1, 1
_ids = itertools.count(1)


@dataclass(eq=False)
class Capture:
    origin: Queue
    mode: int
    graph: Graph
    id: int
    thread: int = field(default_factory=threading.get_ident)
    status: int = ACTIVE
    work: list = field(default_factory=list)  # the names of the captured calls
    follows: dict = field(default_factory=dict)  # for each queue and event, positions in `work`
    tips: dict = field(default_factory=dict)  # and the nodes that the next one depends on
    to_match: list | None = None  # in a recapture, the nodes that have yet to come


class ThreadMode(threading.local):
    value = GLOBAL


class Captures:
    """is_raced: other threads may only ask whether a stream captures, or the driver crashes."""

    def __init__(self, ledger, contexts, queues, graphs):
        self.ledger, self.contexts, self.queues, self.graphs = ledger, contexts, queues, graphs
        self.open, self.mode, self.is_raced = [], ThreadMode(), False

    def of(self, stream):
        return self._having(self.queues.of(stream))

    def _having(self, member):
        return next((each for each in self.open if member in each.follows), None)

    def _break(self, capture, name, status="STREAM_CAPTURE_UNSUPPORTED"):
        capture.status = INVALIDATED
        self.ledger.fault(f"{name} broke a capture", status)

    def check_allowed(self, name):
        """For a call that may synchronize."""
        for capture in self.open if self.mode.value != RELAXED else ():
            mine = capture.thread == threading.get_ident() and capture.mode != RELAXED
            if mine or capture.mode == self.mode.value == GLOBAL:
                self._break(capture, name)

    def check_not_raced(self, call):
        if self.is_raced and call.function.name != "cuStreamIsCapturing" and stream_of(call):
            capture = self.of(stream_of(call))
            if capture and capture.thread != threading.get_ident():
                self.ledger.fault(f"a crash: {call} while another thread captures")

    def _in_the_way_of(self, queue):
        """The legacy stream is unusable while a blocking stream captures."""
        others = self.queues.in_context(queue.context) if queue.is_legacy else ()
        return next(filter(None, (self._having(x) for x in others if x.is_blocking)), None)

    def valid(self, name, queue):
        if capture := self._in_the_way_of(queue):
            self._break(capture, f"{name} on the legacy stream", "STREAM_CAPTURE_IMPLICIT")
        capture = self._having(queue)
        if capture and capture.status == INVALIDATED:
            raise Refusal("STREAM_CAPTURE_INVALIDATED")
        return capture

    def enqueue(self, call):
        name, queue = call.function.name, self.queues.of(stream_of(call))
        capture, work = self.valid(name, queue), work_of(call, self.ledger, self.graphs.kernels)
        self.ledger.check_alive(name, [used.value for used in work.uses])
        if capture and name in ("cuGraphLaunch", "cuGraphUpload", "cuStreamAddCallback"):
            self._break(capture, name)
        elif capture:
            capture.follows[queue] |= {len(capture.work)}
            capture.work.append(name)
            capture.tips[queue] = [self._node_for(capture, work, capture.tips[queue])]
        elif work.type == "HOST":
            self.queues.add(name, queue, when_run=lambda: self.queues.due.append(host_call(work)))
        else:
            self.queues.add(name, queue, work.uses)

    def _node_for(self, capture, work, after):
        if work.type == "MEM_FREE":
            self._check_free_node(capture.graph, work.uses[0], after)
            work.uses = []
        # What the graph allocates exists anew in each launch.
        work.allocated = [used for used in work.uses if "capture" in used.made_with]
        work.uses = [used for used in work.uses if "capture" not in used.made_with]
        if capture.to_match is None:
            return self.graphs.place(capture.graph, Node(work, after=after))
        if not capture.to_match or capture.to_match[0].work.type != work.type:
            capture.status = INVALIDATED
            raise Refusal("STREAM_CAPTURE_INVALIDATED")
        capture.to_match[0].work = work
        return capture.to_match.pop(0)

    def _check_free_node(self, graph, memory, after):
        earlier, todo = set(), list(after)
        while todo:
            if (node := todo.pop()) not in earlier:
                earlier.add(node)
                todo += node.after
        for node in set(graph.nodes) - earlier:
            inside = [node, *(each for body in node.graphs for each in body.all_nodes())]
            if any(memory in each.work.allocated for each in inside):
                self.ledger.faults.append(f"the free node of {memory} does not follow a user")

    def cuStreamGetId(self, call):
        queue = self.queues.of(call.inputs["hStream"])
        if capture := self._having(queue):
            self._break(capture, call.function.name)
        call.give(streamId=queue.id)

    def cuCtxRecordEvent(self, call):
        context = self.ledger[call.inputs["hCtx"]]
        for capture in (each for each in self.open if each.origin.context is context):
            self._break(capture, call.function.name)
        points = (queue.follows for queue in self.queues.in_context(context))
        self.queues.record(self.ledger[call.inputs["hEvent"]], latest(*points))

    def cuEventQuery(self, call):
        self.check_allowed(call.function.name)
        self.queues.cuEventQuery(call)

    def cuStreamQuery(self, call):
        if capture := self.valid(call.function.name, self.queues.of(call.inputs["hStream"])):
            self._break(capture, call.function.name)
        self.queues.cuStreamQuery(call)

    def cuThreadExchangeStreamCaptureMode(self, call):
        call.give(mode=self.mode.value)
        self.mode.value = call.inputs["mode"]

    def _begin(self, call, graph=None):
        queue = self.queues.of(call.inputs["hStream"])
        if queue.is_legacy:
            raise Refusal("STREAM_CAPTURE_UNSUPPORTED")
        if self._having(queue) or any(each.graph is graph for each in self.open):
            raise Refusal("ILLEGAL_STATE")
        tips = [self.graphs.find(node) for node in call.inputs.get("dependencies", ())]
        graph = graph or self.graphs.new(self.ledger.add("graph", foreign=True))
        graph.capture_id = graph.capture_id or next(_ids)  # every capture into it has the same
        capture = Capture(queue, call.inputs["mode"], graph, graph.capture_id)
        capture.follows[queue], capture.tips[queue] = frozenset(), tips
        self.open.append(capture)
        return capture

    def cuStreamBeginCapture(self, call):
        self._begin(call)

    def cuStreamBeginCaptureToGraph(self, call):
        self._begin(call, self.graphs.find(call.inputs["hGraph"]))

    def cuStreamBeginRecaptureToGraph(self, call):
        capture = self._begin(call, self.graphs.find(call.inputs["hGraph"]))
        capture.to_match = capture.graph.nodes[:]
        self.graphs.objects.release(capture.graph.objects)

    def cuStreamEndCapture(self, call):
        queue = self.queues.of(call.inputs["hStream"])
        if not (capture := self._having(queue)):
            raise Refusal("ILLEGAL_STATE")
        if capture.origin is not queue:
            capture.status = INVALIDATED
            raise Refusal("STREAM_CAPTURE_UNMATCHED")
        self.open.remove(capture)
        handle, joined = capture.graph.handle, len(capture.follows[queue]) == len(capture.work)
        if capture.status == INVALIDATED or not joined:
            self.graphs.find(handle.value)  # a fault, if it is ruined
            if capture.to_match is None:  # after a recapture, the program destroys it
                self.ledger.release(handle)  # even a graph that the capture was lent
            handle.root.made_with["is ruined"] = bool(handle.whole)
            problem = "INVALIDATED" if capture.status == INVALIDATED else "UNJOINED"
            raise Refusal(f"STREAM_CAPTURE_{problem}")
        handle.foreign, handle.made_with = False, {"work": capture.work}
        call.give(phGraph=handle.value)

    def _asked_about(self, call):
        queue = self.queues.of(call.inputs["hStream"])
        if self._in_the_way_of(queue):
            raise Refusal("STREAM_CAPTURE_IMPLICIT")
        return queue, self._having(queue)

    def cuStreamIsCapturing(self, call):
        _, capture = self._asked_about(call)
        call.give(captureStatus=capture.status if capture else NONE)

    def cuStreamGetCaptureInfo(self, call):
        queue, capture = self._asked_about(call)
        call.give(captureStatus_out=capture.status if capture else NONE)
        active = capture and capture.status == ACTIVE
        tips = [node.handle.value for node in capture.tips[queue]] if active else []
        call.give(id_out=capture.id if active else 0, dependencies_out=tips)
        call.give(graph_out=capture.graph.handle.value if active else 0)
        call.give(numDependencies_out=len(tips))
        if "edgeData_out" in call.words:
            call.give(edgeData_out=[{}] * len(tips))

    cuStreamGetCaptureInfo_v2 = cuStreamGetCaptureInfo_v3 = cuStreamGetCaptureInfo

    def cuStreamUpdateCaptureDependencies(self, call):
        queue = self.queues.of(call.inputs["hStream"])
        if not (capture := self.valid(call.function.name, queue)):
            raise Refusal("ILLEGAL_STATE")
        kept = [] if call.inputs["flags"] == SET_DEPENDENCIES else capture.tips[queue]
        added = [self.graphs.find(x) for x in call.inputs["dependencies"]]
        capture.tips[queue] = list(dict.fromkeys(kept + added))

    def cuEventRecord(self, call):
        queue, event = self.queues.of(call.inputs["hStream"]), self.ledger[call.inputs["hEvent"]]
        if event.context is not queue.context:
            self.ledger.fault(f"{call} has an event and a stream of different contexts")
        if not (capture := self.valid(call.function.name, queue)):
            self.queues.record(event, self.queues.end_of(queue))
        elif call.inputs.get("flags") == EXTERNAL:
            self.enqueue(call)
        else:
            capture.follows[event], capture.tips[event] = (
                capture.follows[queue],
                capture.tips[queue],
            )

    cuEventRecordWithFlags = cuEventRecord

    def cuStreamWaitEvent(self, call):
        queue, event = self.queues.of(call.inputs["hStream"]), self.ledger[call.inputs["hEvent"]]
        own, capture = self.valid(call.function.name, queue), self._having(event)
        if own and call.inputs["Flags"] == EXTERNAL:
            self.enqueue(call)
        elif capture and capture.status == INVALIDATED:
            raise Refusal("STREAM_CAPTURE_INVALIDATED")
        elif capture:
            capture.follows[queue] = capture.follows[event] | capture.follows.get(queue, set())
            capture.tips[queue] = [*{*capture.tips[event], *capture.tips.get(queue, ())}]
        else:
            queue.follows = latest(self.queues.end_of(queue), self.queues.point_of(event))

    def cuStreamSynchronize(self, call):
        queue = self.queues.of(call.inputs["hStream"])
        if capture := self.valid(call.function.name, queue):
            capture.status = INVALIDATED
            raise Refusal("STREAM_CAPTURE_UNSUPPORTED")
        self.queues.run_until(self.queues.end_of(queue))

    def cuCtxSynchronize(self, call):
        """Not even a relaxed capture survives it."""
        broken = [each for each in self.open if each.origin.context is self.contexts.require()]
        for capture in broken:
            capture.status = INVALIDATED
        if broken:
            self._break(broken[0], call.function.name)
        self.queues.run_all(self.contexts.require())

    def cuStreamDestroy(self, call):
        if self.of(call.inputs["hStream"]):
            self.ledger.faults.append(f"{call} during its capture")
        self.ledger.destroy(call, self.contexts.current)

    def cuMemAllocAsync(self, call):
        if call.inputs["bytesize"] == 0:
            call.give(dptr=0)
            return
        memory = self.ledger.create(call, self.queues.of(call.inputs["hStream"]).context)
        memory.made_with["queue"] = self.queues.of(call.inputs["hStream"])
        if capture := self.of(call.inputs["hStream"]):
            memory.foreign, memory.needs, memory.made_with["capture"] = True, [], capture

    cuMemAllocFromPoolAsync = cuMemAllocAsync

    def cuMemFreeAsync(self, call):
        if not call.inputs["dptr"]:
            return
        capture, memory = self.of(call.inputs["hStream"]), self.ledger[call.inputs["dptr"]]
        if capture and getattr(memory.made_with.get("capture"), "id", 0) != capture.id:
            self.ledger.fault(f"{call} frees earlier memory in a capture", "INVALID_VALUE")
        self.enqueue(call)
        self.queues.check_free_follows(memory, self.queues.of(call.inputs["hStream"]))
        self.ledger.destroy(call, memory.context)  # A stream of any context may free it.

    def cuGraphDestroy(self, call):
        graph = self.graphs.find(call.inputs["hGraph"])
        if graph.handle.whole or any(graph in x.graph.all_graphs() for x in self.open):
            self.ledger.fault(f"{call} of a graph that a node or a capture has")
        self.ledger.destroy(call, self.contexts.current)


def stream_of(call):
    given = call.inputs.get("config") or call.inputs
    return given.get("hStream", given.get("stream", 0))
