"""What a graph or an executable consists of, and what a call asks of a node."""

import re
from collections import Counter
from dataclasses import dataclass, field

from model.ledger import Resource
from standin.headers import types
from standin.shapes import NODE_ARMS

NODE_TYPES = {
    name.partition("_TYPE_")[2]: value for name, value in types()["CUgraphNodeType"].values.items()
}
# How functions spell each type of node.
SPELLINGS = {
    "Kernel|Launch(?!Host)": "KERNEL",
    "Memcpy": "MEMCPY",
    "Memset": "MEMSET",
    "Host": "HOST",
    "ChildGraph": "GRAPH",
    "EventWait|WaitEvent": "WAIT_EVENT",
    "EventRecord": "EVENT_RECORD",
    "SemaphoresSignal|SignalExternal": "EXT_SEMAS_SIGNAL",
    "SemaphoresWait|WaitExternal": "EXT_SEMAS_WAIT",
    "MemAlloc": "MEM_ALLOC",
    "MemFree": "MEM_FREE",
    "BatchMemOp|Value": "BATCH_MEM_OP",
    "": "EMPTY",
}
# Parameters that say where work goes, and not what it does.
PLACEMENT = {
    "hGraph", "hGraphExec", "hNode", "dependencies", "dependencyData", "numDependencies",
    "hStream", "stream", "pool",
}  # fmt: skip
STRUCTS = ("nodeParams", "copyParams", "memsetParams")


@dataclass(eq=False)
class Work:
    """
    params: the node's struct, or the call's arguments if it has none.
    uses: the resources that running it touches.
    arguments: the bytes of each of a kernel's arguments.
    allocated: what it touches besides, which a graph allocates.
    """

    type: str
    params: dict
    uses: list
    arguments: list = field(default_factory=list)
    allocated: list = field(default_factory=list)


@dataclass(eq=False)
class Node:
    """
    handle: None in an executable.
    origin: the node that this one is a copy of.
    graphs: a child graph, or a conditional node's bodies.
    attributes: what each attribute uses.
    lent: the driver's memory that a caller has been shown.
    """

    work: Work
    handle: Resource | None = None
    origin: "Node | None" = None
    after: list = field(default_factory=list)
    graphs: list = field(default_factory=list)
    attributes: dict = field(default_factory=dict)
    lent: list = field(default_factory=list)
    is_enabled: bool = True

    @property
    def uses(self):
        return self.work.uses + [used for uses in self.attributes.values() for used in uses]


@dataclass(eq=False)
class Graph:
    """
    objects: its references to user objects.
    lingering: what the manual allows it to keep, though no node uses that any more.
    """

    handle: Resource | None
    nodes: list = field(default_factory=list)
    objects: Counter = field(default_factory=Counter)
    lingering: set = field(default_factory=set)
    capture_id: int = 0

    def all_graphs(self):
        yield self
        for node in self.nodes:
            for inner in node.graphs:
                yield from inner.all_graphs()

    def all_nodes(self):
        return [node for graph in self.all_graphs() for node in graph.nodes]

    def all_objects(self):
        return sum((graph.objects for graph in self.all_graphs()), Counter())

    def all_uses(self):
        return [used for node in self.all_nodes() for used in node.uses]

    def has(self, *node_types):
        return any(node.work.type in node_types for node in self.all_nodes())

    def shape(self):
        return [
            (node.work.type, len(node.after), [inner.shape() for inner in node.graphs])
            for node in self.nodes
        ]


def work_of(call, ledger, kernels):
    params = {name: value for name, value in call.inputs.items() if name not in PLACEMENT}
    params = next((params[name] for name in STRUCTS if params.get(name)), params)
    if re.match(r"cuGraph(Add|Exec)?Node", call.function.name):
        kind = next(name for name, value in NODE_TYPES.items() if value == params["type"])
        params = params.get(NODE_ARMS.get(kind), {})
    else:
        kind = next(kind for word, kind in SPELLINGS.items() if re.search(word, call.function.name))
    arguments = kernels.arguments(params, "Node" in call.function.name) if kind == "KERNEL" else []
    found = ledger.mentioned([params, [int.from_bytes(each, "little") for each in arguments]])
    uses = [each for each in found if each.root.kind not in ("stream", "graph", "pool")]
    return Work(kind, params, uses, arguments)
