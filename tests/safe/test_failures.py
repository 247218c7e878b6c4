"""Failures, mostly of destruction: raised, warned of or noted, and never fatal."""

import gc
import warnings

import pytest

import cubind
from cubind import driver as status
from cubind.safe import driver as cu
from model.ledger import STATUS
from recipes import OWNED, SIZE, every, is_context, location, make, new_kernel, new_pool


def in_other_context(model):
    model.contexts.stack.append(model.foreign_context())
    memory = cu.cuMemAlloc(SIZE)
    model.contexts.stack.pop()
    return memory


@every(OWNED)
def test_an_explicit_close_raises_and_is_not_repeated(model, name):
    owner = make(name)
    model.fail(OWNED[name].destroy, 3)
    with pytest.raises(cubind.CUDAError) as raised:
        owner.close()
    assert (raised.value.function, raised.value.status) == (OWNED[name].destroy, 3)
    assert owner.is_closed
    owner.close()


@every(OWNED, lambda name: not is_context(name))
def test_a_failure_in_collection_is_a_warning(model, name):
    owner = make(name)
    value = int(owner)
    model.fail(OWNED[name].destroy, 3)
    with pytest.warns(cubind.CUDAWarning) as caught:
        del owner
    (text,) = [str(warning.message) for warning in caught]
    assert OWNED[name].destroy in text and (f"{value:#x}" in text or str(value) in text)
    assert "ERROR_NOT_INITIALIZED" in text or not name.startswith("cu") and "ERROR_" in text


def test_the_warning_comes_after_the_context_is_restored_and_the_locks_are_free(model):
    owners, seen = [in_other_context(model), make("cuMemPoolImportPointer")], []

    def show(*_):
        make("cuMemPoolImportPointer").close()
        seen.append((model.contexts.stack[:], model.captures.mode.value))

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = show
        while owners:
            model.fail("cuMemFree")
            owners.pop()
    assert seen == [([model.context], 0)] * 2


def test_a_pending_exception_survives_a_failed_drop(model):
    model.fail("cuMemFree")
    with pytest.warns(cubind.CUDAWarning), pytest.raises(ZeroDivisionError):
        _ = cu.cuMemAlloc(SIZE), 1 / 0


def test_a_warning_turned_into_an_error_is_unraisable(model, monkeypatch):
    seen = []
    monkeypatch.setattr("sys.unraisablehook", lambda info: seen.append(info.exc_type))
    model.fail("cuMemFree")
    cu.cuMemAlloc(SIZE)
    assert seen == [cubind.CUDAWarning]


def test_a_failed_close_is_a_note_on_the_exception_that_leaves_a_with(model):
    model.fail("cuMemFree")
    with pytest.raises(KeyError) as raised, cu.cuMemAlloc(SIZE):
        raise KeyError
    assert "cuMemFree" in "".join(raised.value.__notes__)


def test_a_second_failure_is_a_note_on_the_first(model):
    memory = make("cuMemAllocFromPoolAsync")
    for name in ("cuMemFreeAsync", "cuStreamDestroy", "cuMemPoolDestroy"):
        model.fail(name)
    with pytest.raises(cubind.CUDAError, match="cuMemFreeAsync") as raised:
        memory.close()
    notes = "".join(raised.value.__notes__)
    assert "cuStreamDestroy" in notes and "cuMemPoolDestroy" in notes


def test_a_failure_that_was_delayed_by_a_running_call_is_a_warning(model):
    memory = cu.cuMemAlloc(SIZE)
    model.fail("cuMemFree")
    with pytest.warns(cubind.CUDAWarning, match="cuMemFree"):
        with model.paused("cuMemsetD8", lambda: cu.cuMemsetD8(memory, 0, 1)) as call:
            memory.close()
    assert call.result() is None


def test_a_context_that_cannot_be_entered_means_a_leak(model):
    memory = in_other_context(model)
    resource = model[memory]
    model.fail("cuCtxPushCurrent")
    with pytest.warns(cubind.CUDAWarning, match="cuCtxPushCurrent"):
        del memory
    assert resource.alive
    resource.foreign = True


def test_a_failure_to_leave_the_context_is_reported(model):
    memory = in_other_context(model)
    model.fail("cuCtxPopCurrent")
    with pytest.raises(cubind.CUDAError, match="cuCtxPopCurrent"):
        memory.close()
    model.enter_context()


@pytest.mark.parametrize("explicit", [False, True])
def test_a_driver_that_has_shut_down_is_no_failure(model, explicit):
    owners = [in_other_context(model), make("cuMemAllocFromPoolAsync"), new_kernel()]
    sabotage, model.sabotage = model.sabotage, lambda _: STATUS["CUDA_ERROR_DEINITIALIZED"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        while owners:
            owners.pop().close() if explicit else owners.pop()
    assert caught == []
    model.sabotage = sabotage
    model.ledger.resources.clear()
    model.ledger.faults.clear()


@pytest.mark.parametrize("name", ["cuStreamCreate", "cuMemAllocAsync", "cuMemPoolImportPointer"])
def test_a_call_that_raises_at_any_of_its_steps_has_created_nothing(model, name):
    stream, pool = cu.cuStreamCreate(1), make("cuMemPoolImportFromShareableHandle")
    shared = cu.CUmemPoolPtrExportData(reserved=b"\1" * 4 + bytes(60))
    arguments = {"cuStreamCreate": (1,), "cuMemAllocAsync": (SIZE, stream)}.get(
        name, (pool, shared)
    )
    model.called()
    made = getattr(cu, name)(*arguments)
    steps = set(model.called()) - {"cuThreadExchangeStreamCaptureMode"}
    del made
    before = model.ledger.left()
    for step in steps:
        model.fail(step)
        try:
            getattr(cu, name)(*arguments).close()
        except cubind.CUDAError:
            gc.collect()
        assert model.ledger.left() == before, step


def test_a_broken_output_raises_and_is_not_destroyed(standin):
    standin.give("cuStreamCreate", phStream=0)
    with pytest.raises(cubind.PostCallError, match="cuStreamCreate"):
        cu.cuStreamCreate(1)
    gc.collect()
    assert standin.calls_of("cuStreamDestroy") == []


@pytest.mark.parametrize("granter", ["safe", "status"])
@pytest.mark.parametrize("device", [0, 1])
def test_a_recycled_pool_handle_inherits_no_peer_access(model, device, granter):
    pool, peer = new_pool(device), cu.CUmemAccessDesc(location=location(1 - device), flags=3)
    if granter == "safe":
        cu.cuMemPoolSetAccess(pool, [peer])
    else:
        status.cuMemPoolSetAccess(pool, [peer], 1)
    assert cu.cuMemPoolGetAccess(pool, peer.location) == 3
    model.pools.recycled.append(value := int(pool))
    del pool
    with new_pool(device) as pool:
        assert int(pool) == value and cu.cuMemPoolGetAccess(pool, peer.location) == 0


def test_a_pool_with_no_peers_revokes_nothing(model):
    new_pool().close()
    assert "cuMemPoolSetAccess" not in model.called()


def test_an_error_has_the_outputs_that_explain_it(model):
    with cu.cuGraphCreate(0) as graph, cu.cuGraphInstantiate(graph, 0) as executable:
        model.fail("cuGraphExecUpdate", cu.CUresult.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
        with pytest.raises(cubind.CUDAError) as raised:
            cu.cuGraphExecUpdate(executable, graph)
    assert list(map(type, raised.value.outputs)) == [cu.CUgraphExecUpdateResultInfo]
