"""A seeded random program. It does only what CUDA's documentation allows.

Each graph is a chain, so that two graphs with the same kinds of nodes can update each other.
"""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import cubind
from cubind import safe
from cubind.safe import driver as cu
from graphs_in_use import foreign, plain_work, work
from graphs_in_use.stock import IN_BODIES, KINDS, PER_THREAD, Stock

THREADS, MOST_GRAPHS, MOST_NODES = 3, 5, 12
UNCLONABLE = {"conditional", "allocate", "free"}
UNCHANGEABLE = UNCLONABLE | {"empty"}


@dataclass(eq=False)
class Node:
    """number: how an executable refers to it, without keeping its graph open."""

    kind: str
    handle: object = None
    inner: "Graph | None" = None
    number: int = field(default_factory=itertools.count().__next__)


@dataclass(eq=False)
class Graph:
    handle: object
    nodes: list = field(default_factory=list)
    was_instantiated: bool = False

    def shape(self):
        return tuple((node.kind, node.inner and node.inner.shape()) for node in self.nodes)

    def places(self, within=()):
        """It and each graph inside it, with the kinds of the nodes that lead there."""
        yield self, within
        for node in self.nodes:
            if node.inner:
                yield from node.inner.places((*within, node.kind))

    def all_nodes(self):
        return [node for place, _ in self.places() for node in place.nodes]

    def kinds(self):
        return {node.kind for node in self.all_nodes()}

    def last(self):
        return [node.handle for node in self.nodes[-1:]]


@dataclass(eq=False)
class Executable:
    """
    handle: a number if another library owns it.
    shapes: for the number of each node that it was made from, what that contained.
    """

    handle: object
    shape: tuple
    shapes: dict


class NothingToChoose(Exception):
    pass


class Machine:
    """
    What runs the program.

    image: a module with the kernel of stock.SOURCE.
    is_sanitized: avoid what fails under compute-sanitizer alone. There, unloading a module breaks
        any capture, and an exiting thread can deadlock with another's call. A kernel in a
        conditional body can fault even if nothing is ever freed.
    """

    image, kinds, is_sanitized = b"image\0", KINDS, False

    def __init__(self):
        self.lasting = []  # what the program keeps outside its stock

    def check_free(self, address, stream):
        """Another library is about to reuse this memory on that stream."""

    def check_order(self, address):
        """The latest work on this memory must follow all the earlier."""

    def enter_thread(self):
        raise NotImplementedError

    def leave_thread(self):
        """Called on a thread that is about to end."""

    def audit(self, stock):
        """Called when all work has been waited for."""

    def allow_lingering(self, handle, source, only=False):
        """The manual lets `handle` keep what `source` has now, even once that is replaced."""


class Program(plain_work.PlainWork):
    def __init__(self, machine, seed):
        self.machine, self.random, self.done = machine, Random(seed), Counter()
        self.stock = Stock(self.random, machine.image, keeps_modules=machine.is_sanitized)
        self.function = cu.cuModuleGetFunction(cu.cuModuleLoadData(machine.image), "check_8_4_8")
        self.streams = [cu.cuStreamCreate(1), cu.cuStreamCreate(1), PER_THREAD]
        self.library = plain_work.ArrayLibrary(machine, self.function, self.stock.counts)
        machine.lasting.append(self.function)
        self.graphs, self.executables = [], []
        self.dropper, self.drops = ThreadPoolExecutor(1), []  # that thread has no context
        self.threads = [self.new_thread() for _ in range(THREADS)]

    def new_thread(self):
        return ThreadPoolExecutor(1, initializer=self.machine.enter_thread)

    def end_thread(self, thread):
        task = Path("/proc/self/task", str(thread.submit(threading.get_native_id).result()))
        thread.submit(self.machine.leave_thread).result()
        thread.shutdown()
        # Python's join returns before the driver has cleaned up after the thread.
        while self.machine.is_sanitized and task.exists():
            time.sleep(0.001)

    def run(self, steps):
        """Ends with no graph and nothing in stock."""
        try:
            for action in self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=steps):
                index = self.random.randrange(THREADS)
                self.threads[index].submit(self.step, action).result()
                if self.random.random() < 0.02:
                    self.end_thread(self.threads[index])
                    self.threads[index] = self.new_thread()
        finally:
            for thread in [*self.threads, self.dropper]:
                self.end_thread(thread)
        self.audit()
        while self.graphs or self.executables or self.stock.open_owners()[1:]:
            self.step(self.random.choice([Program.end_graph, Program.end_executable]))
            self.stock.let_go()
        self.audit()
        self.library.close()
        self.machine.lasting.clear()

    def step(self, action):
        try:
            action(self)
            self.done[action.__name__] += 1
        except NothingToChoose:
            pass
        while self.drops:
            self.drops.pop().result()
        self.doomed = []  # memory that is to be freed on a stream that captures
        while len(self.graphs) > MOST_GRAPHS:
            self.end_graph()
        while len(self.executables) > MOST_GRAPHS:
            self.end_executable()

    def choose(self, options):
        if not (options := list(options)):
            raise NothingToChoose
        return self.random.choice(options)

    def coin(self):
        return self.random.random() < 0.5

    def as_given(self, handle):
        return handle if self.random.random() < 0.8 else int(handle)

    # Building

    def some_place(self):
        graph = self.choose(each for each in self.graphs if len(each.all_nodes()) < MOST_NODES)
        return self.choose(graph.places())

    def kinds_for(self, within):
        if "conditional" not in within:
            return self.machine.kinds
        return [kind for kind in IN_BODIES if kind != "kernel" or not self.machine.is_sanitized]

    def build(self, shape):
        graph = Graph(cu.cuGraphCreate(0))
        self.extend(graph, shape)
        return graph

    def extend(self, graph, shape):
        for kind, inner in shape:
            node, after = Node(kind), graph.last()
            if kind == "conditional":
                node.handle, body = work.add_conditional(graph.handle, after)
                node.inner = Graph(body)
                self.extend(node.inner, inner)
            elif kind == "empty":
                node.handle = cu.cuGraphAddEmptyNode(graph.handle, after)
            else:
                made = self.work(kind, inner)
                node.handle = made.add(self.as_given(graph.handle), after, self.coin())
                self.look_inside(node, inner)
            graph.nodes.append(node)

    def work(self, kind, inner):
        if kind != "child":
            return self.stock.work(kind)
        child = self.build(inner).handle
        made = work.child(self.as_given(child))
        made.keeps = child
        return made

    def look_inside(self, node, shape):
        if node.kind == "child":
            node.inner = self.look_at(cu.cuGraphChildGraphNodeGetGraph(node.handle), shape)

    def look_at(self, handle, shape):
        graph = Graph(handle)
        self.find_new_nodes(graph, shape)
        return graph

    def find_new_nodes(self, graph, shape):
        for kind, inner in shape:
            if graph.nodes:
                found = cu.cuGraphNodeGetDependentNodes(graph.nodes[-1].handle)
            else:
                found = cu.cuGraphGetRootNodes(graph.handle)
            (handle,) = found[0] if isinstance(found, tuple) else found
            graph.nodes.append(Node(kind, handle))
            self.look_inside(graph.nodes[-1], inner)

    def some_shape(self, kinds):
        return tuple(
            (kind, None) for kind in self.random.choices(kinds, k=self.random.randint(1, 3))
        )

    def create_graph(self):
        self.graphs.append(self.build(self.some_shape((*self.machine.kinds, "empty"))))

    def add_nodes(self):
        place, within = self.some_place()
        self.extend(place, self.some_shape(self.kinds_for(within)))

    def add_conditional(self):
        place, within = self.some_place()
        if "child" in within:
            raise NothingToChoose
        self.extend(place, [("conditional", self.some_shape(self.kinds_for(["conditional"])))])

    def add_child(self):
        place, within = self.some_place()
        allowed = {*self.kinds_for(within), "empty", "child"}
        others = [each for each in self.graphs if place not in dict(each.places())]
        source = self.choose(each for each in others if each.kinds() <= allowed)
        shape = source.shape()
        node = Node("child", work.child(source.handle).add(place.handle, place.last(), self.coin()))
        self.look_inside(node, shape)
        place.nodes.append(node)

    def add_allocation(self):
        graph = self.choose(self.graphs)
        first, second = work.add_allocation(graph.handle, graph.last())
        graph.nodes += [Node("allocate", first), Node("free", second)]

    def clone(self):
        source = self.choose(each for each in self.graphs if not each.kinds() & UNCLONABLE)
        by_us = self.random.random() < 0.8
        if by_us:
            handle = cu.cuGraphClone(self.as_given(source.handle))
        else:
            handle = safe.own(cu.CUgraph(foreign.clone(source.handle)))
            self.machine.allow_lingering(handle, handle)
        self.graphs.append(self.look_at(handle, source.shape()))

    # Capturing

    def prepare_capture(self, within=()):
        shape = self.some_shape(self.kinds_for(within))
        stream = self.choose(self.streams)
        self.doomed = [self.stock.new_temporary(stream) for _ in range(self.random.randrange(8))]
        return stream, shape, [self.stock.work(kind) for kind, _ in shape]

    def enqueue(self, works, stream):
        while works:
            works.pop(0).enqueue(stream)
        if self.coin():
            self.stock.let_go()
        elif self.coin():
            self.drop_on_another_thread()

    def drop_on_another_thread(self):
        """It races with the end of the capture, or comes before that."""
        self.drops.append(self.dropper.submit(self.doomed.clear))
        if self.coin():
            self.drops.pop().result()

    def capture(self):
        stream, shape, works = self.prepare_capture()
        with safe.capture(stream, self.random.randrange(3)) as recording:
            if self.coin():
                self.enqueue(works, fork := recording.fork())
                recording.join(fork)
            self.enqueue(works, stream)
        self.graphs.append(self.look_at(recording.graph, shape))

    def capture_by_functions(self):
        stream, shape, works = self.prepare_capture()
        cu.cuStreamBeginCapture(stream, self.random.randrange(3))
        self.enqueue(works, stream)
        self.graphs.append(self.look_at(cu.cuStreamEndCapture(stream), shape))

    def capture_into(self):
        place, within = self.some_place()
        stream, shape, works = self.prepare_capture(within)
        with safe.capture(stream, graph=place.handle, dependencies=place.last()):
            self.enqueue(works, stream)
        self.find_new_nodes(place, shape)

    def capture_and_fail(self):
        stream, _, works = self.prepare_capture()
        try:
            with safe.capture(stream):
                self.enqueue(works, stream)
                raise NothingToChoose
        except NothingToChoose:
            pass

    def capture_by_another_library(self):
        stream, shape, works = self.prepare_capture()
        foreign.begin_capture(stream, self.random.randrange(3))
        self.enqueue(works, stream)
        graph = foreign.end_capture(stream)
        self.machine.allow_lingering(graph, graph)
        if self.coin():
            self.graphs.append(self.look_at(safe.own(cu.CUgraph(graph)), shape))
        else:
            self.executables.append(Executable(foreign.instantiate(graph), shape, {}))
            foreign.destroy_graph(graph)

    # Changing graphs

    def change_node(self):
        graph = self.choose(self.graphs)
        fixed = UNCHANGEABLE | ({"child"} if "allocate" in graph.kinds() else set())
        node = self.choose(each for each in graph.all_nodes() if each.kind not in fixed)
        inner = node.inner and node.inner.shape()
        self.work(node.kind, inner).set(node.handle, self.coin())
        self.look_inside(node, inner)

    def remove_node(self):
        graph = self.choose(each for each in self.graphs if "allocate" not in each.kinds())
        place, _ = self.choose(pair for pair in graph.places() if len(pair[0].nodes) > 1)
        node = self.choose(each for each in place.nodes if each.kind != "conditional")
        index = place.nodes.index(node)
        cu.cuGraphDestroyNode(self.as_given(place.nodes.pop(index).handle))
        if 0 < index < len(place.nodes):
            before, after = (each.handle for each in place.nodes[index - 1 : index + 1])
            cu.cuGraphAddDependencies(place.handle, [before], [after])

    def end_graph(self):
        self.graphs.remove(graph := self.choose(self.graphs))
        if self.coin():
            graph.handle.close()

    # Executables

    def instantiate(self):
        graph = self.choose(
            each
            for each in self.graphs
            if not (each.was_instantiated and each.kinds() & UNCLONABLE)
        )
        graph.was_instantiated = True
        try:
            if self.random.random() < 0.8:
                handle = cu.cuGraphInstantiate(self.as_given(graph.handle), 0)
            else:
                handle = foreign.instantiate(graph.handle)
        except RuntimeError as error:
            # The driver finds more conditional graphs to have been instantiated than we do.
            if "conditional" not in graph.kinds() or "801" not in str(error):
                raise
            raise NothingToChoose from None
        shapes = {x.number: x.inner and x.inner.shape() for x in graph.all_nodes()}
        self.executables.append(Executable(handle, graph.shape(), shapes))

    def launch(self):
        handle, stream = self.choose(self.executables).handle, self.choose([*self.streams, 0])
        by_us = self.random.random() < 0.7
        (cu.cuGraphLaunch if by_us else foreign.launch)(handle, stream)

    @contextmanager
    def update(self):
        """The driver may refuse any update, and then changes nothing."""
        try:
            yield
        except cubind.CUDAError as error:
            if not error.function.startswith("cuGraphExec"):
                raise
            self.done[f"refused {error.function}"] += 1
            raise NothingToChoose from None

    def update_node(self):
        executable, node = self.choose(
            (executable, node)
            for executable in self.executables
            for graph in self.graphs
            for node in graph.all_nodes()
            if isinstance(executable.handle, safe.Owner) and node.kind not in UNCHANGEABLE
            if node.number in executable.shapes
        )
        made = self.work(node.kind, executable.shapes[node.number])
        with self.update():
            made.set_in(self.as_given(executable.handle), node.handle, self.coin())
        if node.kind == "child":
            self.machine.allow_lingering(executable.handle, made.given)

    def update_whole(self):
        executable = self.choose(x for x in self.executables if "allocate" not in str(x.shape))
        alike = [each for each in self.graphs if each.shape() == executable.shape]
        source = self.choose(alike) if alike and self.coin() else self.build(executable.shape)
        source.was_instantiated = True  # as far as its conditional nodes are concerned
        with self.update():
            cu.cuGraphExecUpdate(executable.handle, source.handle)
        self.machine.allow_lingering(executable.handle, source.handle, only=True)

    def update_with_another_shape(self):
        executable = self.choose(self.executables)
        source = self.build([("fill", None)] * (len(executable.shape) + 1))
        try:
            cu.cuGraphExecUpdate(executable.handle, source.handle)
        except cubind.CUDAError:
            return
        raise AssertionError("the update was not refused")

    def end_executable(self):
        self.executables.remove(executable := self.choose(self.executables))
        if not isinstance(executable.handle, safe.Owner):
            foreign.destroy_executable(executable.handle)
        elif self.coin():
            executable.handle.close()

    # The rest

    def use_per_thread_stream(self):
        self.stock.use_per_thread_stream(self.function)

    def let_go(self):
        self.stock.let_go()

    def wait_for_one_stream(self):
        cu.cuStreamSynchronize(self.choose(self.streams))

    def audit(self):
        cu.cuCtxSynchronize()
        self.machine.audit(self.stock)


WEIGHTS = plain_work.WEIGHTS | {
    Program.create_graph: 2,
    Program.add_nodes: 2,
    Program.add_conditional: 1,
    Program.add_child: 2,
    Program.add_allocation: 0.4,
    Program.clone: 2,
    Program.capture: 1,
    Program.capture_by_functions: 1,
    Program.capture_into: 2,
    Program.capture_and_fail: 0.5,
    Program.capture_by_another_library: 1,
    Program.change_node: 4,
    Program.remove_node: 2,
    Program.end_graph: 1,
    Program.instantiate: 4,
    Program.launch: 10,
    Program.update_node: 8,
    Program.update_whole: 2,
    Program.update_with_another_shape: 0.5,
    Program.end_executable: 1,
    Program.use_per_thread_stream: 2,
    Program.let_go: 8,
    Program.wait_for_one_stream: 1,
    Program.audit: 1,
}
