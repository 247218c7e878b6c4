"""Makes the stand-in driver run host functions as CUDA does: from a stream, or on each replay."""

import functools
import itertools
from dataclasses import dataclass, field

from examples import FUNCTIONS
from standin import libraries
from standin.shapes import matches

NODE_SETTERS = "cuGraph*HostNodeSetParams cuGraphNodeSetParams* cuGraphExecNodeSetParams"
RUNTIME_SPELLINGS = {
    "hGraph": "graph",
    "hGraphExec": "graphExec",
    "hNode": "node",
    "nodeParams": "pNodeParams",
    "phGraphNode": "pGraphNode",
}


def spelt_for(function, **values):
    """The values under the names that the function has for these parameters of the driver's."""
    own = function.parameters
    return {name if name in own else RUNTIME_SPELLINGS[name]: one for name, one in values.items()}


def given(call, name):
    return call.inputs.get(name, call.inputs.get(RUNTIME_SPELLINGS[name]))


@functools.cache
def names_matching(patterns):
    return [name for name in {*FUNCTIONS, *libraries.exports()} if matches(patterns, name)]


@dataclass
class Graph:
    """A graph or an executable graph."""

    nodes: dict = field(default_factory=dict)  # node to (function, data)
    user_objects: list = field(default_factory=list)  # one entry for each reference


class HostWork:
    """One stream, and graphs that have only host nodes. Callbacks come from a native thread."""

    def __init__(self, standin):
        self.standin, self.handles = standin, itertools.count(0x1000, 16)
        self.queue, self.graphs, self.user_objects, self.capturing = [], {}, {}, 0
        behaviours = {
            "cuLaunchHostFunc*": self.launch_function,
            "cuStreamSynchronize": self.synchronize,
            "cuStreamBeginCapture": self.begin_capture,
            "cuStreamBeginRecaptureToGraph": self.begin_recapture,
            "cuStreamEndCapture": self.end_capture,
            "cuStreamGetCaptureInfo* cuStreamIsCapturing": self.capture_info,
            "cuGraphCreate": lambda call: call.give(phGraph=self.new_graph()),
            "cuGraphClone": lambda call: call.give(
                phGraphClone=self.copy(call.words["originalGraph"])
            ),
            "cuGraphInstantiate*": lambda call: call.give(
                phGraphExec=self.copy(call.words["hGraph"])
            ),
            "cuGraphAddHostNode cuGraphAddNode*": self.add_node,
            NODE_SETTERS: self.set_node,
            "cuGraphHostNodeGetParams": self.get_node,
            "cuGraphNodeGetContainingGraph": lambda call: call.give(phGraph=self.owner(call)),
            "cuGraphLaunch": self.launch_graph,
            "cuGraphDestroy cuGraphExecDestroy": self.destroy_graph,
            "cuUserObjectCreate": self.create_user_object,
            "cuUserObjectRetain": lambda call: self.count(
                call.words["object"], call.words["count"]
            ),
            "cuUserObjectRelease": lambda call: self.count(
                call.words["object"], -call.words["count"]
            ),
            "cuGraphRetainUserObject": self.give_to_graph,
        }
        for patterns, behaviour in behaviours.items():
            standin.handlers |= dict.fromkeys(names_matching(patterns), behaviour)

    def new_graph(self, graph=None):
        handle = next(self.handles)
        self.graphs[handle] = graph or Graph()
        return handle

    def copy(self, handle):
        original = self.graphs[handle]
        for user_object in original.user_objects:
            self.count(user_object, 1)
        return self.new_graph(Graph(dict(original.nodes), list(original.user_objects)))

    def launch_function(self, call):
        work = call.words["fn"], call.words["userData"]
        if self.capturing:
            self.graphs[self.capturing].nodes[next(self.handles)] = work
        else:
            self.queue.append(work)

    def synchronize(self, _):
        while self.queue:
            self.standin.fire(*self.queue.pop(0))

    def begin_capture(self, _):
        self.capturing = self.new_graph()

    def begin_recapture(self, call):
        self.capturing = call.words["hGraph"]
        self.release_user_objects(self.graphs[self.capturing])

    def end_capture(self, call):
        call.give(phGraph=self.capturing)
        self.capturing = 0

    def capture_info(self, call):
        state = {"captureStatus": int(bool(self.capturing)), "graph_out": self.capturing}
        state["captureStatus_out"] = state["captureStatus"]
        call.give(**{name: value for name, value in state.items() if name in call.words})

    def work_of(self, call):
        params = given(call, "nodeParams")
        params = params.get("host", params)
        return params["fn"], params["userData"]

    def add_node(self, call):
        node = next(self.handles)
        self.graphs[given(call, "hGraph")].nodes[node] = self.work_of(call)
        call.give(**spelt_for(call.function, phGraphNode=node))

    def owner(self, call):
        holders = (key for key, graph in self.graphs.items() if given(call, "hNode") in graph.nodes)
        return given(call, "hGraphExec") or next(holders)

    def set_node(self, call):
        self.graphs[self.owner(call)].nodes[given(call, "hNode")] = self.work_of(call)

    def get_node(self, call):
        function, data = self.graphs[self.owner(call)].nodes[given(call, "hNode")]
        call.give(nodeParams={"fn": function, "userData": data})

    def launch_graph(self, call):
        self.queue += self.graphs[call.words["hGraphExec"]].nodes.values()

    def destroy_graph(self, call):
        self.synchronize(call)
        (handle,) = call.words.values()
        self.release_user_objects(self.graphs.pop(handle))

    def release_user_objects(self, graph):
        while graph.user_objects:
            self.count(graph.user_objects.pop(), -1)

    def create_user_object(self, call):
        handle = next(self.handles)
        self.user_objects[handle] = [
            call.words["initialRefcount"],
            call.words["destroy"],
            call.words["ptr"],
        ]
        call.give(object_out=handle)

    def give_to_graph(self, call):
        user_object, count, moved = (call.words[name] for name in ("object", "count", "flags"))
        self.graphs[call.words["graph"]].user_objects += [user_object] * count
        self.count(user_object, 0 if moved else count)

    def count(self, user_object, change):
        self.user_objects[user_object][0] += change
        if self.user_objects[user_object][0] == 0:
            self.standin.fire(*self.user_objects.pop(user_object)[1:])
