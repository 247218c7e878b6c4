"""Graphs: their nodes, child graphs, conditional bodies and clones."""

import ctypes
import re

from model.ledger import Refusal
from model.nodes import NODE_TYPES, Graph, Node, work_of
from standin import memory
from standin.selectors import ADDRESS, CHAR
from standin.shapes import NODE_ARMS

MOVED_CHILD = 1
UNCLONABLE = ("MEM_ALLOC", "MEM_FREE", "CONDITIONAL")


class Graphs:
    def __init__(self, ledger, objects, kernels):
        self.ledger, self.objects, self.kernels = ledger, objects, kernels
        ledger.watchers.append(self._empty)

    def find(self, handle):
        """The Graph or Node. A test may also pass a number that the model never gave."""
        found = self.ledger.mentioned(int(handle))
        if not found or found[0].content is None:
            raise Refusal("INVALID_VALUE")
        if found[0].root.made_with.get("is ruined"):
            self.ledger.fault(f"a crash: a failed capture destroyed a part of {found[0].root}")
        return found[0].content

    def new(self, handle):
        handle.content = Graph(handle)
        return handle.content

    def living(self):
        """The outermost graphs and the executables."""
        found = (each for each in self.ledger.living if not each.whole)
        return [each.content for each in found if each.kind in ("graph", "executable")]

    def place(self, graph, node):
        if graph.handle:
            node.handle = self.ledger.add("node", whole=graph.handle, content=node)
        graph.nodes.append(node)
        return node

    def embed(self, node):
        handle = node.handle and self.ledger.add("graph", whole=node.handle)
        node.graphs.append(self.new(handle) if handle else Graph(None))
        return node.graphs[-1]

    def copy(self, source, target):
        """Each copy gets references of its own."""
        target.objects, copies = self.objects.retain(source.objects), {}
        target.lingering = set(source.lingering)
        for node in source.nodes:
            copies[node] = Node(node.work, origin=node, attributes=dict(node.attributes))
            self.place(target, copies[node])
            for inner in node.graphs:
                self.copy(inner, self.embed(copies[node]))
        for node, copied in copies.items():
            copied.after = [copies[earlier] for earlier in node.after if earlier in copies]
        return target

    def _empty(self, resource):
        if isinstance(resource.content, Graph):
            self.objects.release(resource.content.objects)
            for node in resource.content.nodes:
                self.discard(node)

    def discard(self, node):
        self._discard_params(node)
        if node.handle:
            self.ledger.release(node.handle)

    def _discard_params(self, node):
        for block in node.lent:
            ctypes.memset(block, 0xDD, len(block))
        for inner in node.graphs:
            if inner.handle:
                self.ledger.release(inner.handle)
            else:
                self.objects.release(inner.objects)
                for each in inner.nodes:
                    self.discard(each)
        node.graphs = []

    def child_of(self, work):
        child = self.find(work.params.get("childGraph") or work.params["graph"])
        if work.params.get("ownership") != MOVED_CHILD and child.has(*UNCLONABLE):
            raise Refusal("NOT_SUPPORTED")
        return child

    def _take_child(self, node, child):
        if node.work.params.get("ownership") == MOVED_CHILD:
            child.handle.whole = node.handle
            node.graphs.append(child)
        else:
            self.copy(child, self.embed(node))

    def handler(self, name):
        for pattern, handle in (
            (r"cuGraphAdd\w*Node(_v\d)?", self._add_node),
            (r"cuGraph(?!Exec)\w*NodeSet(Params|Event)(_v\d)?", self._set_node),
            (r"cuGraph\w*NodeGet(Params|Event)", self._describe_node),
        ):
            if re.fullmatch(pattern, name):
                return handle
        return None

    def _add_node(self, call):
        graph, work = self.find(call.inputs["hGraph"]), work_of(call, self.ledger, self.kernels)
        child = work.type == "GRAPH" and self.child_of(work)
        after = [self.find(each) for each in call.inputs["dependencies"]]
        if any(each not in graph.nodes for each in after):
            raise Refusal("INVALID_VALUE")
        node = self.place(graph, Node(work, after=after))
        call.give(phGraphNode=node.handle.value)
        if child:
            self._take_child(node, child)
        elif work.type == "CONDITIONAL":
            bodies = [self.embed(node).handle.value for _ in range(work.params["size"])]
            self._write_back(call, node, phGraph_out=bodies)
        elif work.type == "MEM_ALLOC":
            self._write_back(call, node, dptr=self.ledger.add("memory", foreign=True).value)

    def _write_back(self, call, node, **members):
        node.work.params.update(members)
        declared = call.function.parameters["nodeParams"].target
        value = {NODE_ARMS[node.work.type]: members} if "reserved0" in declared.members else members
        memory.write(declared, call.words["nodeParams"], value, node.lent)

    def _set_node(self, call):
        node, work = self.find(call.inputs["hNode"]), work_of(call, self.ledger, self.kernels)
        if work.type != node.work.type or work.type in UNCLONABLE:
            raise Refusal("INVALID_VALUE")
        child = work.type == "GRAPH" and self.child_of(work)
        self._discard_params(node)
        node.work = work
        if child:
            self._take_child(node, child)

    def _describe_node(self, call):
        """What the struct points at is the node's, until that is changed or destroyed."""
        node, (_, output) = self.find(call.inputs["hNode"]), call.function.parameters
        declared, params = call.function.parameters[output].target, dict(node.work.params)
        if node.work.arguments:
            places = [memory.allocate(CHAR, each, node.lent) for each in node.work.arguments]
            params |= {"kernelParams": memory.allocate(ADDRESS, places, node.lent), "extra": 0}
        if node.work.type == "GRAPH":
            params = {"graph": node.graphs[0].handle.value}
        if declared.kind != "record":
            value = params.get("event") or params.get("hEvent") or params["dptr"]
        elif "reserved0" in declared.members and "kernel" in declared.members:
            value = {"type": NODE_TYPES[node.work.type]}
            if arm := NODE_ARMS.get(node.work.type):
                params = {"copyParams": params} if "srcDevice" in params else params
                value[arm] = known_members(declared.members[arm].type, params)
        else:
            value = known_members(declared, params.get("copyParams", params))
        ctypes.memset(call.words[output], 0, declared.size)
        memory.write(declared, call.words[output], value, node.lent)

    def cuGraphCreate(self, call):
        self.new(self.ledger.create(call, None))

    def cuGraphClone(self, call):
        source = self.find(call.inputs["originalGraph"])
        if source.has(*UNCLONABLE):
            raise Refusal("NOT_SUPPORTED")
        self.copy(source, self.new(self.ledger.create(call, None)))

    def cuGraphDestroyNode(self, call):
        node = self.find(call.inputs["hNode"])
        graph = node.handle.whole.content
        if graph.has("MEM_ALLOC", "MEM_FREE"):
            raise Refusal("INVALID_VALUE")
        graph.nodes.remove(node)
        for other in graph.nodes:
            other.after = [earlier for earlier in other.after if earlier is not node]
        self.discard(node)

    def cuGraphAddDependencies(self, call):
        for earlier, later in zip(call.inputs["from"], call.inputs["to"], strict=True):
            self.find(later).after.append(self.find(earlier))

    def cuGraphKernelNodeSetAttribute(self, call):
        uses = self.ledger.mentioned(call.inputs["value"])
        self.find(call.inputs["hNode"]).attributes[call.inputs["attr"]] = uses

    def cuGraphKernelNodeCopyAttributes(self, call):
        self.find(call.inputs["dst"]).attributes = dict(self.find(call.inputs["src"]).attributes)

    def cuGraphNodeGetType(self, call):
        call.give(type=NODE_TYPES[self.find(call.inputs["hNode"]).work.type])

    def cuGraphNodeGetContainingGraph(self, call):
        call.give(phGraph=self.find(call.inputs["hNode"]).handle.whole.value)

    def cuGraphChildGraphNodeGetGraph(self, call):
        node = self.find(call.inputs["hNode"])
        if node.work.type != "GRAPH":
            raise Refusal("INVALID_VALUE")
        call.give(phGraph=node.graphs[0].handle.value)

    def cuGraphNodeFindInClone(self, call):
        original = self.find(call.inputs["hOriginalNode"])
        for node in self.find(call.inputs["hClonedGraph"]).all_nodes():
            if node.origin is original:
                return call.give(phNode=node.handle.value)
        raise Refusal("INVALID_VALUE")

    def cuGraphGetNodes(self, call):
        give_nodes(call, self.find(call.inputs["hGraph"]).nodes)

    def cuGraphGetRootNodes(self, call):
        give_nodes(call, [x for x in self.find(call.inputs["hGraph"]).nodes if not x.after])

    def cuGraphNodeGetDependencies(self, call):
        give_nodes(call, self.find(call.inputs["hNode"]).after)

    def cuGraphNodeGetDependentNodes(self, call):
        node = self.find(call.inputs["hNode"])
        give_nodes(call, [x for x in node.handle.whole.content.nodes if node in x.after])

    def cuGraphRetainUserObject(self, call):
        self.objects.give_to(self.find(call.inputs["graph"]).objects, call)

    def cuGraphReleaseUserObject(self, call):
        self.objects.take_from(self.find(call.inputs["graph"]).objects, call)


def known_members(declared, params):
    return {name: value for name, value in params.items() if name in declared.members}


def give_nodes(call, nodes):
    _, items, *_, count = call.function.parameters
    room = call.inputs[count] if call.words[items] else len(nodes)
    if call.words[items]:
        call.give(**{items: [node.handle.value for node in nodes[:room]]})
    call.give(**{count: min(room, len(nodes))})
