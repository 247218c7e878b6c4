"""The streams on which cubind waits for launches are few, and hold up nothing of the program's."""

import pytest

from cubind.safe import driver as cu
from graphs_in_use import work
from graphs_in_use.backlogs import BACKLOGS, REQUESTS, drop_each_buffer, drop_each_executable
from graphs_in_use.work import graph_of

CONNECTIONS = 8  # CUDA's default. Streams that are busy beyond that number can stall each other.


def pool_memory():
    """Freeing other memory waits for all streams, which would end the backlog."""
    loading = cu.cuStreamCreate(1)
    buffer = cu.cuMemAllocAsync(4, loading)
    cu.cuStreamSynchronize(loading)
    return buffer


def new_fill():
    return work.fill(pool_memory())


def queued_on(model, stream):
    return sum(job.queue is model.queues.of(stream) for job in model.queues.pending)


def executable_with(buffer):
    graph, node = graph_of(work.fill(64))
    executable = cu.cuGraphInstantiate(graph, 0)
    work.fill(buffer).set_in(executable, node)
    return executable, node


@pytest.mark.parametrize(("backlog", "launches"), BACKLOGS)
def test_a_backlog_leaves_connections_and_callbacks_for_the_program(model, backlog, launches):
    resources, stream = [], cu.cuStreamCreate(1)

    def new_work():
        resources.append(model[buffer := pool_memory()])
        return work.fill(buffer)

    backlog(stream, new_work)
    assert queued_on(model, stream) >= launches
    assert sum(each.alive for each in resources) >= launches
    assert len({job.queue for job in model.queues.pending}) <= CONNECTIONS - 3
    assert sum(job.name == "cuLaunchHostFunc" for job in model.queues.pending) <= 3
    model.finish()
    stream.close()
    cu.cuInit(0)
    assert not any(each.alive for each in resources)


def test_a_buffer_is_freed_after_its_own_launch_and_not_the_whole_backlog(model):
    stream, resources, events = cu.cuStreamCreate(1), [], []
    executable, node = executable_with(64)
    for _ in range(12):
        resources.append(model[buffer := pool_memory()])
        work.fill(buffer).set_in(executable, node)
        cu.cuGraphLaunch(executable, stream)
        events.append(cu.cuEventCreate(0))
        cu.cuEventRecord(events[-1], stream)
    del buffer
    for ended in (1, 2, 7, 10):
        cu.cuEventSynchronize(events[ended])
        model.queues.run_all_but(model.queues.of(stream))
        cu.cuInit(0)  # the model calls back during a call
        cu.cuInit(0)
        assert [each.alive for each in resources] == [i > ended for i in range(12)]


def test_an_idle_executable_is_freed_at_once_beside_a_busy_one(model):
    resource = model[buffer := pool_memory()]
    executable, _ = executable_with(buffer)
    drop_each_buffer(0, new_fill)
    del buffer, executable
    assert queued_on(model, 0) >= REQUESTS
    assert not resource.alive


@pytest.mark.parametrize("backlog", [drop_each_buffer, drop_each_executable])
def test_a_launch_follows_no_other_executable_and_no_host_function(model, backlog):
    stalled, stream = cu.cuStreamCreate(1), cu.cuStreamCreate(1)
    backlog(stalled, new_fill)
    executable, node = executable_with(pool_memory())
    for _ in range(3):
        cu.cuGraphLaunch(executable, stream)
        new_fill().set_in(executable, node)
    cu.cuGraphLaunch(executable, stream)
    assert queued_on(model, stalled) >= REQUESTS
    point = model.queues.of(stream).follows
    assert model.queues.of(stalled) not in point
    assert "cuLaunchHostFunc" not in {x.name for x in model.queues.pending if x.is_before(point)}
