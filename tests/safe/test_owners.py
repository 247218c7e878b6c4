"""What holds for every owned type."""

import copy
import gc
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from model.tables import CREATES, DESTROYS, IN_CONTEXT
from recipes import (
    LENT,
    OWNED,
    RECIPES,
    every,
    is_context,
    make,
    make_parents,
    new_context,
    safe_function,
)
from standin.headers import functions
from standin.shapes import matches


def resource_of(model, name, owner):
    found = model.ledger.find(CREATES[name][1], int(owner)) if name in OWNED else model[owner]
    assert found.alive
    return found


def destroy_by_function(name, owner):
    assert safe_function(OWNED[name].destroy)(*OWNED[name].also(owner)) is None


def destroy_by_with(_, owner):
    with owner as entered:
        assert entered is owner and not owner.is_closed


ROUTES = {
    "close": lambda _, owner: owner.close(),
    "with": destroy_by_with,
    "function": destroy_by_function,
}


def test_the_tables_know_every_function_that_creates_or_destroys():
    creating = "*Create *Create_v? *Alloc *Load *LoadData* *Open*Handle *Retain *Register*Callback"
    destroying = "*Destroy* *Free *Unload *Release *Unregister* *Deregister* *Close*"
    by_other_means = {"cuFuncLoad", "cuGraphConditionalHandleCreate", "cuGraphDestroyNode"}
    named = {name for name in functions() if matches(f"{creating} {destroying}", name)}
    # test_runtime.py has a table for the runtime and for graphics.
    named -= {name for name in named if matches("cuda* cu*GL* cuVDPAU*", name)}
    assert named - by_other_means <= {*CREATES, *DESTROYS}
    assert set(CREATES) - set(OWNED) == {"cuUserObjectRetain"}


@every(OWNED)
@pytest.mark.parametrize("route", ROUTES)
def test_destroyed_once_by(model, name, route):
    owner = make(name)
    resource = resource_of(model, name, owner)
    assert isinstance(owner, safe.Owner) and owner.is_closed is False
    model.called()
    ROUTES[route](name, owner)
    assert OWNED[name].destroy in model.called()
    assert owner.is_closed is True and not resource.alive
    owner.close()
    del owner
    assert (model.called(), resource.releases) == ([], 1)


@every(OWNED, lambda name: not is_context(name))
@pytest.mark.parametrize("in_cycle", [False, True], ids=["alone", "in a cycle"])
def test_destroyed_once_by_collection(model, name, in_cycle):
    holder = [make(name)]
    resource = resource_of(model, name, holder[0])
    holder += [holder] if in_cycle else []
    del holder
    assert resource.alive == in_cycle
    gc.collect()
    assert (resource.alive, resource.releases) == (False, 1)


@every(OWNED, is_context)
def test_collection_never_destroys_a_context(model, name):
    owner = make(name)
    resource, value = resource_of(model, name, owner), int(owner)
    del owner
    gc.collect()
    assert resource.alive
    destroy_by_function(name, value)
    assert (resource.alive, resource.releases) == (False, 1)


@every(OWNED)
def test_the_function_given_a_plain_value_closes_the_owner(model, name):
    owner = make(name)
    resource = resource_of(model, name, owner)
    destroy_by_function(name, int(owner))
    assert owner.is_closed
    del owner
    assert (resource.alive, resource.releases) == (False, 1)


@every(OWNED, lambda name: name.startswith("cu") and name != "cuDevicePrimaryCtxRetain")
def test_a_destroy_through_the_status_module_is_not_repeated(model, name):
    owner = make(name)
    resource = resource_of(model, name, owner)
    assert getattr(status, OWNED[name].destroy)(*OWNED[name].also(owner)) == (0,)
    assert owner.is_closed
    del owner
    assert (resource.alive, resource.releases) == (False, 1)


@every(OWNED, lambda name: name != "cuDevicePrimaryCtxRetain")
def test_a_second_call_of_the_destroy_function_is_refused(model, name):
    owner = make(name)
    destroy_by_function(name, owner)
    model.called()
    with pytest.raises(cubind.ClosedError):
        destroy_by_function(name, owner)
    assert model.called() == []


@every(OWNED)
def test_detach_gives_ownership_away(model, name):
    parents = make_parents(name)
    owner = make(name, *parents)
    resource, value = resource_of(model, name, owner), int(owner)
    plain = owner.detach()
    assert owner.is_closed and not isinstance(plain, safe.Owner) and int(plain) == value
    with pytest.raises(cubind.ClosedError):
        owner.detach()
    del owner
    assert resource.alive
    destroy_by_function(name, plain)
    assert not resource.alive
    for parent in parents:
        parent.close()


@every(RECIPES)
def test_a_closed_object_is_still_a_key_but_has_no_value(model, name):
    owner = make(name)
    table, before, text = {owner: "found"}, hash(owner), repr(owner)
    owner.close()
    assert (table[owner], hash(owner), bool(owner), owner == owner) == ("found", before, True, True)
    assert repr(owner) == text
    for use in (int, lambda closed: closed.__enter__()):
        with pytest.raises(cubind.ClosedError):
            use(owner)


@every(RECIPES)
def test_a_copy_is_no_second_owner(model, name):
    with make(name) as owner:
        resource = resource_of(model, name, owner)
        for duplicate in (copy.copy, copy.deepcopy):
            try:
                duplicate(owner)
            except TypeError:
                pass
        assert resource.alive and not owner.is_closed
    assert resource.root.releases == 1


@every(RECIPES, lambda name: RECIPES[name].parents)
@pytest.mark.parametrize("how", ["close", "drop"])
def test_a_child_keeps_its_parents_in_any_order(model, name, how):
    names = [name, *RECIPES[name].parents]
    for order in itertools.permutations(range(len(names))):
        owners = make_parents(name)
        owners.insert(0, make(name, *owners))
        resources = [resource_of(model, *pair) for pair in zip(names, owners, strict=True)]
        for position, index in enumerate(order, 1):
            if how == "close" or is_context(names[index]):
                owners[index].close()
            owners[index] = None
            if 0 not in order[:position]:
                assert all(resource.alive for resource in resources)
        assert [resource.root.releases for resource in resources] == [1] * len(names)


@every(LENT)
def test_closing_a_lent_handle_destroys_nothing(model, name):
    (parent,) = make_parents(name)
    part = make(name, parent)
    model.called()
    part.close()
    assert model.called() == [] and not parent.is_closed


def in_context(name):
    return CREATES[name][1] in IN_CONTEXT


@every(OWNED, in_context)
@pytest.mark.parametrize("kind", ["created", "primary"])
def test_a_closed_context_waits_for_its_child(model, name, kind):
    context = new_context() if kind == "created" else cu.cuDevicePrimaryCtxRetain(1)
    resource = model[context]
    cu.cuCtxPushCurrent(context)
    child = make(name)
    cu.cuCtxPopCurrent()
    context.close()
    assert context.is_closed and resource.alive
    del child
    assert (resource.alive, resource.releases) == (False, 1)


@every(OWNED, in_context)
@pytest.mark.parametrize("other", [False, True], ids=["no context", "another context"])
def test_a_drop_on_another_thread_uses_the_recorded_context(model, name, other):
    holder = model.droppable(lambda: make(name))
    resource, stack = resource_of(model, name, holder[0]), [model.foreign_context()] * other

    def drop():
        model.contexts.stack[:] = stack
        holder.clear()
        return model.contexts.stack, model.captures.mode.value

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(drop).result() == (stack, 0)
    assert not resource.alive


@every(OWNED, lambda name: name != "cuStreamEndCapture")
def test_a_failed_call_creates_nothing_and_holds_nothing(model, name):
    parents = make_parents(name)
    model.fail(name, 2)
    with pytest.raises(cubind.CUDAError) as raised:
        make(name, *parents)
    assert (raised.value.status, raised.value.function) == (2, name)
    del raised
    for parent in parents:
        parent.close()
    gc.collect()
    assert model.ledger.left() == []
