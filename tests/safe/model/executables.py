"""Executable graphs: instantiation, updates and launches."""

import re

from model.ledger import Refusal
from model.nodes import Graph, work_of


class Executables:
    """replayed: the Work of each node that a launch has run."""

    def __init__(self, ledger, contexts, queues, graphs):
        self.ledger, self.contexts, self.queues, self.graphs = ledger, contexts, queues, graphs
        self.replayed, self._last_launch = [], {}

    def handler(self, name):
        return self._set_node if re.fullmatch(r"cuGraphExec\w*NodeSet\w+", name) else None

    def _check_alive(self, name, graph):
        for used in graph.all_uses():
            if not used.alive:
                self.ledger.fault(f"{name} touches {used} after its destruction")

    def cuGraphInstantiate(self, call):
        source = self.graphs.find(call.inputs["hGraph"])
        self._check_alive(call.function.name, source)
        made = self.ledger.create(call, self.contexts.current)
        made.content = self.graphs.copy(source, Graph(None))

    cuGraphInstantiateWithFlags = cuGraphInstantiateWithParams = cuGraphInstantiate

    def cuGraphExecUpdate(self, call):
        """Nodes are still named by those of the first graph."""
        executable, source = (self.graphs.find(call.inputs[x]) for x in ("hGraphExec", "hGraph"))
        for old, new in self._update(executable, source):
            replaced, old.objects = old.objects, self.graphs.objects.retain(new.objects)
            self.graphs.objects.release(replaced)

    def _update(self, target, source):
        if target.shape() != source.shape():
            raise Refusal("GRAPH_EXEC_UPDATE_FAILURE")
        self._check_alive("an update", source)
        for old, new in zip(target.all_nodes(), source.all_nodes(), strict=True):
            old.work, old.attributes = new.work, dict(new.attributes)
        return zip(target.all_graphs(), source.all_graphs(), strict=True)

    def _counterpart(self, call):
        original = self.graphs.find(call.inputs["hNode"])
        for node in self.graphs.find(call.inputs["hGraphExec"]).all_nodes():
            if node.origin is original:
                return node
        raise Refusal("INVALID_VALUE")

    def _set_node(self, call):
        node, work = self._counterpart(call), work_of(call, self.ledger, self.graphs.kernels)
        if work.type != node.work.type:
            raise Refusal("INVALID_VALUE")
        if work.type == "GRAPH":  # The executable does not take the new child's user objects.
            self._update(node.graphs[0], self.graphs.child_of(work))
        node.work = work

    def cuGraphNodeSetEnabled(self, call):
        self._counterpart(call).is_enabled = bool(call.inputs["isEnabled"])

    def _enqueue(self, call, *job):
        executable = self.graphs.find(call.inputs["hGraphExec"])
        queue, earlier = self.queues.of(call.inputs["hStream"]), self._last_launch.get(executable)
        self._last_launch[executable] = self.queues.add(
            call.function.name, queue, *job, after=[earlier or {}]
        )

    def cuGraphUpload(self, call):
        """It takes no time of its own."""
        self._enqueue(call)
        point = self._last_launch[self.graphs.find(call.inputs["hGraphExec"])]
        if sum(job.is_before(point) for job in self.queues.pending) == 1:
            self.queues.run_until(point)

    def cuGraphLaunch(self, call):
        executable = self.graphs.find(call.inputs["hGraphExec"])
        self._check_alive("a replay", executable)
        works = [node.work for node in executable.all_nodes() if node.is_enabled]
        held = self.graphs.objects.retain(executable.all_objects())

        def run():
            self.replayed += works
            self.queues.due += [host_call(work) for work in works if work.type == "HOST"]
            self.graphs.objects.release(held)

        self._enqueue(call, [used for work in works for used in work.uses], run)


def host_call(work):
    return work.params["fn"], work.params["userData"]
