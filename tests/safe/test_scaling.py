"""Time is linear in the number of owners, nodes, drops and list items. `-s` shows the times."""

import ctypes
import gc
import itertools
import time
from collections import Counter, defaultdict

import pytest

from cubind import safe
from cubind.safe import driver as cu
from graphs_in_use import foreign, work
from recipes import SIZE, ignore
from standin import libraries

pytestmark = pytest.mark.matrix
FEW, MANY = 10_000, 100_000
MOST_GROWTH = 25  # linear time gives 10, and quadratic 100
Word = ctypes.c_uint64.from_address
Destructor = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class QuickDriver:
    """Just enough of a driver, in constant time a call. A method gets the arguments' addresses."""

    def __init__(self):
        self.values = itertools.count(1 << 32, 1 << 20)
        self.capture = self.last_node = 0
        self.references, self.destructors = Counter(), {}
        self.objects_of = defaultdict(Counter)
        self.functions = [
            (getattr(self, function.name.removesuffix("_v2").removesuffix("_v3"), None), function)
            for function in libraries.exports().values()
        ]

    def enter(self, number, slots, _):
        method, function = self.functions[number]
        if method:
            method(slots)
        elif any(word in function.name for word in ("Create", "Alloc", "Reserve", "GraphAdd")):
            self.give(slots[0], next(self.values))
        return 0

    def give(self, slot, value, kind=ctypes.c_uint64):
        if address := Word(slot).value:
            kind.from_address(address).value = value

    def cuCtxGetCurrent(self, slots):
        self.give(slots[0], 1 << 30)

    cuDevicePrimaryCtxRetain = cuCtxGetCurrent

    def cuGraphClone(self, slots):
        self.give(slots[0], clone := next(self.values))
        self.objects_of[clone] = Counter(self.objects_of[Word(slots[1]).value])
        self.references.update(self.objects_of[clone])

    cuGraphInstantiate = cuGraphInstantiateWithFlags = cuGraphClone

    def cuGraphNodeFindInClone(self, slots):
        self.give(slots[0], next(self.values))

    def cuGraphGetNodes(self, slots):
        self.give(slots[2], 0)

    def cuGraphDestroy(self, slots):
        for held, count in self.objects_of.pop(Word(slots[0]).value, {}).items():
            self.release(held, count)

    cuGraphExecDestroy = cuGraphDestroy

    def release(self, held, count=1):
        self.references[held] -= count
        if count and not self.references[held]:
            function, data = self.destructors.pop(held)
            Destructor(function)(data)

    def cuUserObjectCreate(self, slots):
        self.give(slots[0], made := next(self.values))
        self.references[made], self.destructors[made] = (
            1,
            (Word(slots[2]).value, Word(slots[1]).value),
        )

    def cuUserObjectRetain(self, slots):
        self.references[Word(slots[0]).value] += 1

    def cuUserObjectRelease(self, slots):
        self.release(Word(slots[0]).value)

    def cuGraphRetainUserObject(self, slots):
        self.objects_of[Word(slots[0]).value][Word(slots[1]).value] += 1

    def cuGraphReleaseUserObject(self, slots):
        self.objects_of[Word(slots[0]).value][Word(slots[1]).value] -= 1
        self.release(Word(slots[1]).value)

    def cuStreamBeginCapture(self, _):
        self.capture = next(self.values)

    def cuStreamEndCapture(self, slots):
        self.give(slots[1], self.capture)
        self.capture = 0

    def cuStreamIsCapturing(self, slots):
        self.give(slots[1], bool(self.capture), ctypes.c_int)

    def cuStreamGetCaptureInfo(self, slots):
        self.give(slots[1], bool(self.capture), ctypes.c_int)
        self.give(slots[2], self.capture)
        self.give(slots[3], self.capture)
        if Word(slots[4]).value:  # only the newer function is asked for the nodes
            self.last_node = ctypes.c_uint64(next(self.values))
            self.give(slots[4], ctypes.addressof(self.last_node))
            self.give(slots[6], 1)

    def cuGraphAddBatchMemOpNode(self, slots):
        self.params = ctypes.string_at(
            Word(slots[4]).value, cu.sizeof(cu.CUDA_BATCH_MEM_OP_NODE_PARAMS)
        )
        self.give(slots[0], next(self.values))

    def cuGraphBatchMemOpNodeGetParams(self, slots):
        ctypes.memmove(Word(slots[1]).value, self.params, len(self.params))


def allocations(count):
    return [cu.cuMemAlloc(SIZE) for _ in range(count)]


def drops_during_a_foreign_capture(count):
    stream = cu.cuStreamCreate(1)
    doomed = [cu.cuMemAllocAsync(SIZE, stream) for _ in range(count)]
    foreign.begin_capture(stream)
    while doomed:
        doomed.pop()
        cu.cuInit(0)
    foreign.end_capture(stream)


def retains_around_kept_allocations(count):
    kept = []
    for _ in range(count):
        with cu.cuDevicePrimaryCtxRetain(0):
            kept.append(cu.cuMemAlloc(SIZE))


def retains_that_are_released_by_device(count):
    kept = [(cu.cuDevicePrimaryCtxRetain(0), cu.cuMemAlloc(SIZE))[1] for _ in range(count)]
    for _ in kept:
        cu.cuDevicePrimaryCtxRelease(0)


def owners_closed_by_value(count):
    for each in allocations(count):
        cu.cuMemFree(int(each))


def forks_joined_last_first(count):
    with safe.capture(cu.cuStreamCreate(1)) as recording:
        for fork in reversed([recording.fork() for _ in range(count)]):
            recording.join(fork)


def captured_calls(count):
    with safe.capture(stream := cu.cuStreamCreate(1)):
        for each in allocations(count):
            cu.cuMemsetD8Async(each, 0, 1, stream)


def nodes_added_cloned_updated_and_removed(count):
    graph, fill = cu.cuGraphCreate(0), work.fill(0).given
    nodes = []
    for fill.dst in allocations(count):
        nodes.append(cu.cuGraphAddMemsetNode(graph, [], fill, 0))
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphClone(graph)
    for node in nodes:
        cu.cuGraphExecMemsetNodeSetParams(executable, node, fill, 0)
        cu.cuGraphDestroyNode(node)


def host_nodes(count):
    graph, params = cu.cuGraphCreate(0), work.host_call(ignore).given
    for _ in range(count):
        cu.cuGraphAddHostNode(graph, [], params)


def updates_of_one_node(count):
    graph, fill = cu.cuGraphCreate(0), work.fill(0).given
    node, executable = cu.cuGraphAddMemsetNode(graph, [], fill, 0), cu.cuGraphInstantiate(graph, 0)
    kept = cu.cuMemAlloc(SIZE)
    for _ in range(count):
        fill.dst = safe.borrow(kept, owner=ignore)
        cu.cuGraphExecMemsetNodeSetParams(executable, node, fill, 0)


def buffers_dropped_after_their_replacement(count):
    graph, fill = cu.cuGraphCreate(0), work.fill(0).given
    node, executable = cu.cuGraphAddMemsetNode(graph, [], fill, 0), cu.cuGraphInstantiate(graph, 0)
    buffers = allocations(count)
    for fill.dst in buffers:
        cu.cuGraphExecMemsetNodeSetParams(executable, node, fill, 0)
    buffers.clear()


def batch_of(count):
    operations = [cu.CUstreamBatchMemOpParams(operation=2) for _ in range(count)]
    for operation, memory in zip(operations, allocations(count), strict=True):
        operation.writeValue.address = memory
    return cu.CUDA_BATCH_MEM_OP_NODE_PARAMS(count=count, paramArray=operations)


def list_items_read_by_index(count):
    params = batch_of(count)
    for index in range(count):
        assert params.paramArray[index].operation == 2


def a_node_with_a_long_list_is_read_and_replaced(count):
    node = cu.cuGraphAddBatchMemOpNode(cu.cuGraphCreate(0), [], first := batch_of(count))
    assert len(cu.cuGraphBatchMemOpNodeGetParams(node).paramArray) == first.count
    cu.cuGraphBatchMemOpNodeSetParams(node, batch_of(count))


def mappings_in_one_range(count):
    start, physical = cu.cuMemAddressReserve(count * 8, 0, 0, 0), cu.cuMemCreate(8, None, 0)
    mappings = [cu.cuMemMap(int(start) + 8 * n, 8, 0, physical, 0) for n in range(count)]
    cu.cuMemUnmap(start, 8 * len(mappings))


def cycles_collected_together(count):
    for each in allocations(count):
        cycle = []
        cycle.append(safe.borrow(each, owner=cycle))
    gc.collect()


PROGRAMS = [
    drops_during_a_foreign_capture, retains_around_kept_allocations,
    retains_that_are_released_by_device, owners_closed_by_value, forks_joined_last_first,
    captured_calls, nodes_added_cloned_updated_and_removed, host_nodes, updates_of_one_node,
    list_items_read_by_index, a_node_with_a_long_list_is_read_and_replaced, mappings_in_one_range,
    cycles_collected_together, buffers_dropped_after_their_replacement,
]  # fmt: skip


@pytest.fixture
def quick_driver(standin):
    entry = type(standin._entry)(QuickDriver().enter)
    standin._set_pointer("standin_recorder", entry)
    yield
    gc.collect()
    cu.cuInit(0)
    standin._set_pointer("standin_recorder", standin._entry)


def seconds_for(program, count):
    start = time.process_time()
    program(count)
    cu.cuInit(0)
    return time.process_time() - start


@pytest.mark.parametrize("program", PROGRAMS)
def test_ten_times_as_many_take_about_ten_times_as_long(quick_driver, program):
    few = seconds_for(program, FEW)
    assert few < 5, "too slow to try more"
    many = seconds_for(program, MANY)
    print(f"{program.__name__}: {few:.2f} s, {many:.2f} s, x {many / few:.1f}")
    assert many < MOST_GROWTH * few
