import gc
import os
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import cubind
from cubind import driver as status
from cubind.safe import capture
from cubind.safe import driver as cu
from model.captures import GLOBAL, RELAXED, THREAD_LOCAL
from model.ledger import STATUS
from recipes import OWNED, SIZE, every, is_context, launch, location, make, new_kernel

UNJOINED = STATUS["CUDA_ERROR_STREAM_CAPTURE_UNJOINED"]
INVALIDATED = STATUS["CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"]
# Calls that only read or restore the state of the thread or of a stream.
BOOKKEEPING = (
    "cuCtxGetCurrent",
    "cuThreadExchangeStreamCaptureMode",
    "cuStreamGetCaptureInfo",
    "cuStreamIsCapturing",
)


@pytest.fixture
def stream(model):
    with cu.cuStreamCreate(1) as created:
        yield created


def work(stream, memory=SIZE):
    cu.cuMemsetD8Async(memory, 0, 1, stream)


def captured_calls(model, recording):
    return model[recording.graph].made_with["work"]


def assert_ended_badly(model, stream, recording, forks):
    assert all(fork.is_closed for fork in forks)
    assert model.captures.open == [] and model.ledger.left() == [model[stream]]
    with pytest.raises(RuntimeError):
        _ = recording.graph
    with capture(stream) as again:
        work(stream)
    assert captured_calls(model, again) == ["cuMemsetD8Async"]


def test_a_forked_capture_gives_a_graph_and_closes_its_forks(model, stream, standin):
    with capture(stream) as recording:
        forks = recording.fork(), recording.fork()
        for fork in forks:
            assert model.captures.of(fork) is model.captures.of(stream)
            work(fork)
        recording.join(*forks)
        assert all(fork.is_closed for fork in forks)
    assert standin.calls_of("cuStreamBeginCapture")[0].inputs["mode"] == THREAD_LOCAL
    assert captured_calls(model, recording) == ["cuMemsetD8Async"] * 2
    assert isinstance(recording.graph, cu.OwnedCUgraph) and recording.graph is recording.graph
    assert model.ledger.left() == [model[stream], model[recording.graph]]


def test_the_graph_is_the_drivers_until_the_capture_ends(model, stream):
    with capture(stream) as recording, pytest.raises(RuntimeError):
        _ = recording.graph


def test_an_unjoined_fork_raises(model, stream):
    with pytest.raises(cubind.CUDAError) as raised, capture(stream) as recording:
        work(fork := recording.fork())
    assert raised.value.status == UNJOINED
    assert_ended_badly(model, stream, recording, [fork])


def test_an_unjoined_fork_with_no_work_is_closed(model, stream):
    with capture(stream) as recording:
        fork = recording.fork()
    assert fork.is_closed and captured_calls(model, recording) == []


def test_an_invalidated_capture_raises(model, stream):
    with pytest.raises(cubind.CUDAError) as raised, capture(stream) as recording:
        fork = recording.fork()
        status.cuStreamSynchronize(stream)
    assert raised.value.status == INVALIDATED
    assert_ended_badly(model, stream, recording, [fork])


@pytest.mark.parametrize("with_work", [False, True])
@pytest.mark.parametrize("failing_close", [None, 0, 1, 2])
def test_the_bodys_exception_propagates(model, stream, with_work, failing_close):
    with pytest.raises(KeyboardInterrupt) as raised, capture(stream) as recording:
        forks = [recording.fork() for _ in range(3)]
        if with_work:
            work(forks[1])
        if failing_close is not None:
            model.fail("cuStreamDestroy", after=failing_close)
        raise KeyboardInterrupt
    notes = "".join(getattr(raised.value, "__notes__", []))
    assert ("cuStreamDestroy" in notes) == (failing_close is not None)
    assert_ended_badly(model, stream, recording, forks)


def steps_of(model, stream, action):
    """Each driver call that `action` makes, as its name and the number of such calls before it."""
    with capture(stream) as recording:
        forks = [recording.fork() for _ in range(3)]
        model.called()
        action(recording, forks)
        names = [name for name in model.called() if not name.startswith(BOOKKEEPING)]
    return [(name, names[:index].count(name)) for index, name in enumerate(names)]


@pytest.mark.parametrize("caught_in_body", [False, True])
def test_a_join_that_fails_at_each_of_its_calls(model, stream, caught_in_body):
    steps = steps_of(model, stream, lambda recording, forks: recording.join(*forks[:2]))
    assert {("cuEventRecord", 1), ("cuStreamWaitEvent", 1), ("cuEventCreate", 0)} <= set(steps)
    for name, earlier in steps:
        errors = []
        try:
            with capture(stream) as recording:
                forks = [recording.fork() for _ in range(3)]
                for fork in forks:
                    work(fork)
                model.fail(name, after=earlier)
                try:
                    recording.join(*forks[:2])
                except cubind.CUDAError as error:
                    errors.append((error.function, error.status))
                    if not caught_in_body:
                        raise
        except RuntimeError as error:
            assert caught_in_body or error.function == name
        assert errors == [(name, 999)]
        assert_ended_badly(model, stream, recording, forks)
        model.called()
        del recording, forks, fork
        gc.collect()
        assert model.called() == []


def test_a_join_that_fails_and_then_cannot_close_a_fork_raises_the_first_failure(model, stream):
    with pytest.raises(cubind.CUDAError) as raised, capture(stream) as recording:
        forks = [recording.fork() for _ in range(3)]
        model.fail("cuStreamWaitEvent")
        model.fail("cuStreamDestroy")
        recording.join(*forks)
    assert raised.value.function == "cuStreamWaitEvent"
    assert "cuStreamDestroy" in "".join(raised.value.__notes__)
    assert_ended_badly(model, stream, recording, forks)


def test_a_fork_that_fails_at_each_of_its_calls(model, stream):
    steps = steps_of(model, stream, lambda recording, _: recording.fork())
    assert {("cuStreamCreate", 0), ("cuStreamWaitEvent", 0)} <= set(steps)
    for name, earlier in steps:
        with pytest.raises(cubind.CUDAError, match=name), capture(stream) as recording:
            earlier_fork = recording.fork()
            model.fail(name, after=earlier)
            recording.fork()
        assert_ended_badly(model, stream, recording, [earlier_fork])


def test_a_capture_that_cannot_begin_ends_no_other(model, stream):
    with capture(stream) as outer:
        with pytest.raises(cubind.CUDAError, match="cuStreamBeginCapture"), capture(stream):
            pytest.fail("the body ran")
        work(stream)
    assert captured_calls(model, outer) == ["cuMemsetD8Async"]


def test_misuse_is_refused(model, stream):
    recording = capture(stream)
    with pytest.raises(RuntimeError):
        recording.fork()
    with recording:
        pass
    for late in (recording.fork, recording.__enter__):
        with pytest.raises(RuntimeError):
            late()
    with pytest.raises((ValueError, cubind.ClosedError)), capture(stream) as recording:
        recording.join(fork := recording.fork(), fork)
    with pytest.raises(ValueError), capture(stream) as recording:
        recording.join(stream)
    assert not stream.is_closed


def test_a_stream_that_is_closed_during_its_capture_is_destroyed_after_it(model):
    stream = cu.cuStreamCreate(1)
    resource = model[stream]
    with capture(stream) as recording:
        work(stream)
        stream.close()
        assert resource.alive
    assert captured_calls(model, recording) == ["cuMemsetD8Async"] and not resource.alive


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_end_its_parents_capture(model, stream):
    with capture(stream) as recording:
        recording.fork()
        if (child := os.fork()) == 0:
            try:
                model.called()
                recording.__exit__(None, None, None)
            finally:
                os._exit(len(model.called()))
    assert os.waitpid(child, 0)[1] == 0


def test_a_capture_that_is_dropped_while_open_ends(model, stream):
    recording = capture(stream).__enter__()
    work(recording.fork())
    cycle = [recording]
    cycle.append(cycle)
    del recording, cycle
    with pytest.warns(cubind.CUDAWarning, match="UNJOINED"):
        gc.collect()
    assert model.captures.open == []


@every(OWNED, lambda name: not is_context(name))
@pytest.mark.parametrize("elsewhere", [False, True], ids=["same thread", "another thread"])
def test_a_drop_leaves_a_capture_valid(model, stream, name, elsewhere):
    holder = model.droppable(lambda: make(name))
    with capture(stream, GLOBAL) as recording, ThreadPoolExecutor(1) as thread:
        thread.submit(holder.clear).result() if elsewhere else holder.clear()
    assert model.ledger.left() == [model[stream], model[recording.graph]]


@pytest.mark.parametrize("how", ["drop", "close", "cuMemFreeAsync"])
def test_a_free_of_earlier_memory_waits_for_the_end_of_our_capture(model, stream, how):
    memory = cu.cuMemAllocAsync(SIZE, stream)
    resource = model[memory]
    with capture(stream) as recording:
        if how != "drop":
            memory.close() if how == "close" else cu.cuMemFreeAsync(memory, stream)
        del memory
        work(stream)
        assert resource.alive
    assert not resource.alive and captured_calls(model, recording) == ["cuMemsetD8Async"]


def test_a_capture_does_not_overtake_a_free_on_another_thread(model, stream):
    holder = model.droppable(lambda: cu.cuMemAllocAsync(SIZE, stream))
    resource = model[holder[0]]

    def record():
        with capture(stream):
            pass

    with ThreadPoolExecutor(1) as pool:
        with model.paused("cuMemFreeAsync", holder.clear):
            recording = pool.submit(record)
            assert not wait([recording], 0.2).done
        recording.result()
    assert not resource.alive


def test_the_graph_of_a_plain_capture_has_one_owner(model, stream):
    with cu.cuGraphCreate(0) as graph:
        resource = model[graph]
        cu.cuStreamBeginCaptureToGraph(stream, graph, [], None, GLOBAL)
    result = cu.cuStreamEndCapture(stream)
    assert resource.alive
    result.close()
    assert resource.releases == 1


def test_a_held_back_free_also_follows_a_capture_that_fails(model, stream):
    memory = cu.cuMemAllocAsync(SIZE, stream)
    resource = model[memory]
    with pytest.raises(cubind.CUDAError), capture(stream):
        del memory
        status.cuStreamSynchronize(stream)
    assert not resource.alive


def test_a_free_waits_for_the_end_of_a_plain_capture(model, stream):
    memory = cu.cuMemAllocAsync(SIZE, stream)
    resource = model[memory]
    status.cuStreamBeginCapture(stream, GLOBAL)
    del memory
    work(stream)
    assert resource.alive
    status.cuGraphDestroy(status.cuStreamEndCapture(stream)[1])
    assert not resource.alive


@pytest.mark.parametrize("on_fork", [False, True])
def test_memory_made_and_closed_in_a_capture_is_freed_in_it(model, stream, on_fork):
    with capture(stream) as recording:
        target = recording.fork() if on_fork else stream
        with cu.cuMemAllocAsync(SIZE, target) as memory:
            resource = model[memory]
            work(target, memory)
        if on_fork:
            recording.join(target)
        assert not resource.alive
    expected = ["cuMemAllocAsync", "cuMemsetD8Async", "cuMemFreeAsync"]
    assert captured_calls(model, recording) == expected


@pytest.mark.parametrize("when", ["afterwards", "in a later capture"])
def test_memory_left_open_by_a_capture_is_the_graphs(model, stream, when):
    with capture(stream):
        holder = [cu.cuMemAllocAsync(SIZE, stream)]
    resource = model[holder[0]]
    if when == "afterwards":
        holder.clear()
    with capture(stream):
        holder.clear()
    assert resource.releases == 0 and "cuMemFreeAsync" not in model.called()


def test_memory_from_a_joined_fork_is_freed_in_the_capture_without_unjoining_it(model, stream):
    with capture(stream) as recording:
        fork = recording.fork()
        memory = cu.cuMemAllocAsync(SIZE, fork)
        recording.join(fork)
        work(stream, memory)
        memory.close()
    assert captured_calls(model, recording)[-1] == "cuMemFreeAsync"


@pytest.mark.parametrize("on_fork", [False, True])
def test_the_graph_and_its_executable_keep_what_captured_calls_were_given(model, stream, on_fork):
    function, first, second = new_kernel(8), cu.cuMemAlloc(SIZE), cu.cuMemAllocAsync(SIZE, stream)
    resources = [model[each] for each in (function, first, second)]
    with capture(stream) as recording:
        target = recording.fork() if on_fork else stream
        launch(function, first, stream=target)
        work(target, second)
        del function, first, second
        if on_fork:
            recording.join(target)
    executable = cu.cuGraphInstantiate(recording.graph, 0)
    recording.graph.close()
    assert all(resource.alive for resource in resources)
    executable.close()
    assert not any(resource.alive for resource in resources)


def test_a_launch_whose_stream_is_in_its_configuration_is_captured_too(model, stream):
    function, memory = new_kernel(8), cu.cuMemAlloc(SIZE)
    resources = model[function], model[memory]
    with capture(stream) as recording:
        cu.cuLaunchKernelEx(cu.CUlaunchConfig(hStream=stream), function, (memory,))
    del function, memory
    assert captured_calls(model, recording) and all(resource.alive for resource in resources)


def test_a_call_on_another_stream_is_not_kept(model, stream):
    with capture(stream, RELAXED), cu.cuStreamCreate(1) as other:
        memory = cu.cuMemAlloc(SIZE)
        resource = model[memory]
        work(other, memory)
        del memory
        assert not resource.alive


FIRST_USES = {
    "cuDeviceGetDefaultMemPool": lambda _: (0,),
    "cuDeviceGetMemPool": lambda _: (0,),
    "cuMemGetDefaultMemPool": lambda _: (location(), 1),
    "cuMemGetMemPool": lambda _: (location(), 1),
    "cuMemAllocAsync": lambda stream: (SIZE, stream),
}


@every(FIRST_USES, lambda name: hasattr(cu, name))
def test_the_first_use_of_a_pool_leaves_a_capture_valid(model, stream, name):
    with capture(stream, GLOBAL) as recording:
        getattr(cu, name)(*FIRST_USES[name](stream))
    assert model.pools.defaults and model[recording.graph].alive


def test_a_capture_that_has_not_begun_says_so():
    with pytest.raises(RuntimeError, match="has not begun"):
        _ = capture(cu.CUstream(0)).graph
