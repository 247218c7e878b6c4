"""Clean-up follows the work that is queued, whatever thread and stream it comes from."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime
from model.captures import RELAXED
from recipes import SIZE, location, new_pool
from sweeps.processes import succeeds

LEGACY, PER_THREAD = 1, 2
ALLOCATORS = {
    "cuMemAllocAsync": lambda stream: cu.cuMemAllocAsync(SIZE, stream),
    "cuMemAllocFromPoolAsync": lambda stream: cu.cuMemAllocFromPoolAsync(SIZE, new_pool(), stream),
    "cudaMallocAsync": lambda stream: runtime.cudaMallocAsync(SIZE, stream),
}


@pytest.fixture
def other_thread(model):
    with ThreadPoolExecutor(1, initializer=model.enter_context) as thread:
        yield lambda action, *arguments: thread.submit(action, *arguments).result()


def used_memory(allocate, stream):
    memory = allocate(stream)
    cu.cuMemsetD8Async(memory, 0, 1, stream)
    return memory


@pytest.mark.parametrize("name", ALLOCATORS)
@pytest.mark.parametrize("stream", [0, None, LEGACY, PER_THREAD, cu.CUstream(PER_THREAD)], ids=repr)
@pytest.mark.parametrize("closer", ["the same thread", "another thread", "another context"])
def test_a_free_follows_the_work_on_a_default_stream(model, other_thread, name, stream, closer):
    memory = other_thread(used_memory, ALLOCATORS[name], stream)
    resource = model[memory]
    if closer == "another context":
        model.contexts.stack.append(model.foreign_context())
    other_thread(memory.close) if closer == "the same thread" else memory.close()
    model.enter_context()
    assert model.queues.pending
    if closer != "the same thread" and stream in (PER_THREAD, cu.CUstream(PER_THREAD)):
        cu.cuCtxSynchronize()  # no other thread can name that stream
    assert not resource.alive and model.ledger.faults == []


def test_a_free_follows_the_stream_of_a_thread_that_has_ended(model):
    (memory,) = model.droppable(lambda: used_memory(ALLOCATORS["cuMemAllocAsync"], PER_THREAD))
    model.droppable(memory.close)  # This thread may well have the first one's number.
    assert model.queues.pending and model.ledger.faults == []


def test_a_free_waits_for_the_capture_of_another_threads_stream(model, other_thread):
    memory = other_thread(used_memory, ALLOCATORS["cuMemAllocAsync"], PER_THREAD)
    resource = model[memory]
    other_thread(cu.cuStreamBeginCapture, PER_THREAD, RELAXED)
    memory.close()
    assert resource.alive
    other_thread(lambda: cu.cuStreamEndCapture(PER_THREAD).close())
    cu.cuCtxSynchronize()
    assert not resource.alive


def test_a_delayed_free_follows_the_per_thread_stream_that_it_named(model, other_thread):
    memory = cu.cuMemAllocAsync(SIZE, cu.cuStreamCreate(1))
    resource, keeper = model[memory], safe.borrow(memory)
    model.finish()
    resource.made_with["queue"] = other_thread(model.queues.of, PER_THREAD)
    other_thread(cu.cuMemsetD8Async, memory, 0, 1, PER_THREAD)
    other_thread(cu.cuMemFreeAsync, memory, PER_THREAD)
    keeper.close()
    cu.cuCtxSynchronize()
    assert not resource.alive and model.ledger.faults == []


def test_two_threads_capture_their_per_thread_streams_into_their_own_graphs(model, other_thread):
    ours, theirs = cu.cuGraphCreate(0), cu.cuGraphCreate(0)
    other_thread(cu.cuStreamBeginCaptureToGraph, PER_THREAD, theirs, [], None, RELAXED)
    with safe.capture(cu.CUstream(PER_THREAD), RELAXED, graph=ours) as recording:
        other_thread(lambda: cu.cuStreamEndCapture(PER_THREAD).close())
    recording.graph.close()
    assert model[ours].alive and model[theirs].alive


def test_stream_0_is_per_thread_too_if_the_process_says_so():
    code = """
        from cubind.safe import driver as cu
        from standin import recorder
        import threading

        standin = recorder.load()
        standin.give("cuStreamIsCapturing", captureStatus=0)
        memory = cu.cuMemAllocAsync(8, 0)
        (thread := threading.Thread(target=memory.close)).start()
        thread.join()
        print(standin.calls_of("cuEventRecord")[0].inputs["hStream"])
    """
    assert succeeds(code, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM="1") == f"{PER_THREAD}\n"


def test_closing_a_pool_revokes_no_access_under_queued_work(model):
    with new_pool() as pool, cu.cuStreamCreate(1) as stream:
        cu.cuMemPoolSetAccess(pool, [cu.CUmemAccessDesc(location=location(1), flags=3)])
        used_memory(lambda _: cu.cuMemAllocFromPoolAsync(SIZE, pool, stream), stream).close()
    assert model.queues.pending and (model.ledger.faults, model.ledger.left()) == ([], [])
