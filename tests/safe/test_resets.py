"""A reset of the primary context destroys some resources, and leaves the others to their owners."""

import gc

import pytest

import cubind
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from graphs_in_use import work
from graphs_in_use.work import graph_of
from recipes import SIZE, new_pool

PRIMARY, OTHER, NEW_STREAM = 0x1000, 0x2000, 0x3000
RESETS = {
    "runtime": rt.cudaDeviceReset,
    "status runtime": cubind.runtime.cudaDeviceReset,
    "driver": lambda: cu.cuDevicePrimaryCtxReset(0),
    "status driver": lambda: cubind.driver.cuDevicePrimaryCtxReset(0),
}


class Device:
    def __init__(self, standin):
        self.standin = standin
        standin.give("cuDevicePrimaryCtxRetain", pctx=PRIMARY)
        self.enter(PRIMARY)
        self.set_active(True)

    def enter(self, context):
        self.standin.give("cuCtxGetCurrent", pctx=context)
        self.standin.give("cuStreamGetCtx", pctx=context)

    def set_active(self, is_active):
        self.standin.give("cuDevicePrimaryCtxGetState", active=int(is_active))

    def reset(self, how="driver"):
        for name in ("cudaDeviceReset", "cuDevicePrimaryCtxReset"):
            self.standin.handlers[name] = lambda _: self.set_active(False)
        RESETS[how]()
        self.standin.calls.clear()

    def start_again(self):
        self.set_active(True)
        self.standin.give("cuStreamCreate", phStream=NEW_STREAM)
        cu.cuInit(0)

    def first_arguments(self, name):
        return [next(iter(call.words.values())) for call in self.standin.calls_of(name)]


@pytest.fixture
def device(standin):
    made = Device(standin)
    yield made
    made.start_again()


@pytest.mark.parametrize("how", RESETS)
def test_nothing_is_destroyed_again(standin, device, how):
    device.enter(OTHER)
    elsewhere = rt.cudaEventCreate()
    device.enter(PRIMARY)
    stream, memory = rt.cudaStreamCreate(), cu.cuMemAlloc(64)
    device.reset(how)
    stream.close()
    del memory
    assert standin.calls == []
    elsewhere.close()
    assert len(standin.calls_of("cudaEventDestroy")) == 1


@pytest.mark.parametrize("current", [OTHER, 0])
@pytest.mark.parametrize("does_reset", [False, True])
def test_the_runtime_may_spare_a_context_that_is_not_current(standin, device, current, does_reset):
    memory = rt.cudaMalloc(64)
    device.enter(current)
    device.reset("runtime") if does_reset else rt.cudaDeviceReset()
    del memory
    assert len(standin.calls_of("cudaFree")) == (0 if does_reset else 1)


def test_a_refused_reset_changes_nothing(standin, device):
    memory = rt.cudaMalloc(64)
    standin.fail("cuDevicePrimaryCtxReset", 800)
    assert cubind.driver.cuDevicePrimaryCtxReset(0) == (800,)
    del memory
    assert len(standin.calls_of("cudaFree")) == 1


@pytest.mark.parametrize(
    ("make", "destroy"),
    [
        (new_pool, "cuMemPoolDestroy"),
        (lambda: cu.cuMemCreate(SIZE, cu.CUmemAllocationProp(), 0), "cuMemRelease"),
        (lambda: cu.cuMemAddressReserve(SIZE, 0, 0, 0), "cuMemAddressFree"),
        (lambda: cu.cuMemMap(1 << 40, SIZE, 0, 5, 0), "cuMemUnmap"),
        (lambda: cu.cuLibraryLoadData(b"image\0"), "cuLibraryUnload"),
        (lambda: cu.cuGraphCreate(0), "cuGraphDestroy"),
        (lambda: cu.cuUserObjectCreate(0, lambda _: None, 1, 1), "cuUserObjectRelease"),
    ],
)
def test_what_needs_no_context_is_destroyed_at_once(standin, device, make, destroy):
    owner = make()
    device.reset()
    device.enter(0)
    owner.close()
    assert len(standin.calls_of(destroy)) == 1 and not standin.calls_of("cuCtxPushCurrent")


def test_closing_does_not_make_the_runtime_start_the_context_again(standin, device):
    library = rt.cudaLibraryLoadData(b"image\0")
    device.reset("runtime")
    library.close()
    assert not standin.calls_of("cudaLibraryUnload")
    device.start_again()
    assert len(standin.calls_of("cudaLibraryUnload")) == 1


@pytest.mark.parametrize("how", RESETS)
@pytest.mark.parametrize(
    ("allocate", "free"),
    [(cu.cuMemAllocAsync, "cuMemFreeAsync"), (rt.cudaMallocAsync, "cudaFreeAsync")],
)
def test_pool_memory_is_freed_when_the_context_is_back(standin, device, how, allocate, free):
    memory = allocate(64, cu.cuStreamCreate(1))
    address = int(memory)
    device.reset(how)
    del memory
    cu.cuInit(0)
    assert not standin.calls_of(free)
    device.start_again()
    assert [list(call.words.values()) for call in standin.calls_of(free)] == [[address, NEW_STREAM]]
    assert device.first_arguments("cuStreamDestroy") == [NEW_STREAM]


def test_pool_memory_is_freed_on_a_stream_whichever_function_is_called(standin, device):
    memory = cu.cuMemAllocAsync(64, None)
    address = int(memory)
    device.reset()
    device.start_again()
    rt.cudaFree(memory)
    assert device.first_arguments("cuMemFreeAsync") == [address]
    assert memory.is_closed and not standin.calls_of("cudaFree")


def test_collected_pool_memory_avoids_another_librarys_destroyed_stream(standin, device):
    class Stream:
        def __cuda_stream__(self):
            return 0, 0x9000

    stream = Stream()
    cycle = [cu.cuMemAllocAsync(64, stream)]
    cycle.append(cycle)
    device.reset()
    del cycle
    gc.collect()
    device.start_again()
    assert [call.words["hStream"] for call in standin.calls_of("cuMemFreeAsync")] == [NEW_STREAM]


def test_other_memory_is_gone_although_it_was_to_be_freed_on_a_stream(standin, device):
    memory = cu.cuMemAlloc(64)
    keeper = safe.borrow(cu.CUdeviceptr(int(memory)))
    cu.cuMemFreeAsync(memory, None)
    assert not standin.calls_of("cuMemFreeAsync")
    device.reset()
    device.start_again()
    del keeper
    assert not standin.calls_of("cuMemFreeAsync")


def test_an_executable_is_gone_and_lets_go_of_its_memory(standin, device):
    memory, (graph, node) = cu.cuMemAllocAsync(64, None), graph_of(work.fill(64))
    address, executable = int(memory), cu.cuGraphInstantiate(graph, 0)
    work.fill(memory).set_in(executable, node)
    del memory
    device.reset()
    del executable
    device.start_again()
    assert device.first_arguments("cuMemFreeAsync") == [address]
    assert not standin.calls_of("cuGraphExecDestroy")


def test_a_buffer_is_used_again_without_its_earlier_event(standin, device):
    memory = cu.cuMemAllocAsync(64, None)

    def use(new_event):
        standin.calls.clear()
        standin.give("cuEventCreate", phEvent=new_event)
        cu.cuMemsetD8Async(memory, 0, 1, 0x9000)
        cu.cuMemcpyDtoH(bytearray(1), memory)
        return {call.inputs["hEvent"] for call in standin.calls if "hEvent" in call.inputs}

    assert 0x7000 in use(0x7000)
    device.reset()
    device.start_again()
    assert use(0x8000) == {0x8000}


@pytest.mark.parametrize("how", ["as made", "updated", "allocating"])
def test_any_open_executable_lets_go_of_its_memory(standin, device, how):
    memory = cu.cuMemAllocAsync(64, None)
    address, (graph, node) = int(memory), graph_of(work.fill(memory))
    if how == "allocating":
        work.add_allocation(graph, [node])
    executable = cu.cuGraphInstantiate(graph, 0)
    if how == "updated":
        cu.cuGraphExecUpdate(executable, graph)
    created = standin.calls_of("cuUserObjectCreate")[0]
    del memory, graph, node
    standin.fire(created.inputs["destroy"], created.words["ptr"])  # the graph's, and the only one
    device.reset()
    device.start_again()
    assert device.first_arguments("cuMemFreeAsync") == [address] and executable.is_closed


def test_an_executable_dies_with_the_context_of_its_nodes(standin, device):
    graph, _ = graph_of(work.fill(cu.cuMemAlloc(64)))
    device.enter(OTHER)
    executable = cu.cuGraphInstantiate(graph, 0)
    device.reset()
    executable.close()
    assert not standin.calls_of("cuGraphExecDestroy")


def test_pool_memory_is_exported_without_the_stream_that_is_gone(standin, device):
    stream = cu.cuStreamCreate(1)
    memory, gone = cu.cuMemAllocAsync(64, stream), int(stream)
    int(memory)
    device.reset()
    device.start_again()
    assert memory.__dlpack__(stream=0x9000) and memory.__cuda_array_interface__
    assert not [call for call in standin.calls if call.inputs.get("hStream") == gone]


@pytest.mark.parametrize("how", RESETS)
def test_what_a_reset_has_destroyed_is_refused(standin, device, how):
    stream, memory = cu.cuStreamCreate(1), cu.cuMemAlloc(64)
    part = memory[8:]
    device.reset(how)
    device.start_again()
    for given in ((memory, 0, 1, 0), (part, 0, 1, 0), (0x5000, 0, 1, stream)):
        with pytest.raises(cubind.ClosedError):
            cu.cuMemsetD8Async(*given)
    assert not standin.calls_of("cuMemsetD8Async")
