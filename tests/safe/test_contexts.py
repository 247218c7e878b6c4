"""Contexts wait for their children, however they were reached and whatever became of the owner."""

import pytest

from cubind import safe
from cubind.safe import driver as cu
from recipes import make, new_context


def child_in(context):
    cu.cuCtxPushCurrent(context)
    child = cu.cuEventCreate(0)
    cu.cuCtxPopCurrent()
    return child


def test_a_context_whose_owner_was_collected_waits_for_its_children(model):
    plain = cu.CUcontext(new_context())
    child = child_in(plain)
    cu.cuCtxDestroy(plain)
    assert model[plain].alive
    del child
    assert model[plain].releases == 1


def test_retains_whose_owners_were_collected_are_each_released_once(model):
    kept, children = cu.cuDevicePrimaryCtxRetain(1), []
    resource = model[kept]
    for _ in range(3):
        children.append(child_in(cu.cuDevicePrimaryCtxRetain(1)))
    for _ in range(3):
        cu.cuDevicePrimaryCtxRelease(1)
    assert not kept.is_closed
    kept.close()
    while children:
        assert resource.alive
        children.pop()
    assert (resource.alive, resource.releases) == (False, 4)


def test_own_takes_up_a_context_whose_owner_was_collected(model):
    plain = cu.CUcontext(new_context())
    child = child_in(plain)
    safe.own(plain).close()
    assert model[plain].alive
    del child
    assert model[plain].releases == 1


@pytest.mark.parametrize(
    "convert", [cu.cuCtxFromGreenCtx, lambda green: green], ids=["converted", "itself"]
)
def test_a_green_context_waits_for_what_was_made_in_it(model, convert):
    with make("cuGreenCtxCreate") as green:
        resource, child = model[green], child_in(convert(green))
    assert resource.alive
    del child
    assert not resource.alive


def test_an_attachment_keeps_its_context(model):
    with new_context() as context:
        resource = model[context]
        cu.cuCtxPushCurrent(context)
        attachment = cu.cuCtxAttach(0)
        cu.cuCtxPopCurrent()
    assert resource.alive
    attachment.close()
    assert not resource.alive


def create_and_push():
    context = new_context()
    cu.cuCtxPushCurrent(context)
    return context


CLOSES = {"close": lambda context: context.close(), "cuCtxDestroy": cu.cuCtxDestroy}


@pytest.mark.parametrize("how", CLOSES)
@pytest.mark.parametrize("then_current", ["the first", "another", "itself again"])
def test_a_close_pops_a_context_and_its_late_destruction_pops_nothing(model, how, then_current):
    context = create_and_push()
    resource, event = model[context], cu.cuEventCreate(0)
    CLOSES[how](context)
    assert model.contexts.stack == [model.context] and resource.alive
    pushed = {"another": [model.foreign_context()], "itself again": [resource]}
    model.contexts.stack += pushed.get(then_current, [])
    before = model.contexts.stack[:]
    del event
    assert model.contexts.stack == before and not resource.alive
    model.enter_context()


@pytest.mark.parametrize("how", CLOSES)
def test_closing_a_context_without_children_pops_it_once(model, how):
    cu.cuCtxPushCurrent(context := create_and_push())
    resource = model[context]
    CLOSES[how](context)
    assert model.contexts.stack == [model.context, resource]
    model.enter_context()


def test_closing_a_context_that_is_not_current_pops_nothing(model):
    with new_context() as context:
        child = child_in(context)
    assert model.contexts.stack == [model.context] and not child.is_closed


def test_an_attachment_is_detached_in_its_own_context(model):
    with new_context() as context:
        cu.cuCtxPushCurrent(context)
        attachment = cu.cuCtxAttach(0)
        cu.cuCtxPopCurrent()
        attachment.close()
        assert "cuCtxDetach" in model.called() and model.ledger.faults == []


def test_an_executable_outlives_the_context_that_its_graph_was_made_in(model):
    memory, context = cu.cuMemAlloc(4), new_context()
    cu.cuCtxPushCurrent(context)
    graph = cu.cuGraphCreate(0)
    cu.cuCtxPopCurrent()
    cu.cuGraphAddMemsetNode(graph, [], cu.CUDA_MEMSET_NODE_PARAMS(dst=memory), 0)
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphLaunch(int(executable), 0)
    for owner in graph, context, memory, executable:
        owner.close()
    assert model.ledger.faults == []
