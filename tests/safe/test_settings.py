"""Calls after which CUDA goes on using an argument, other than a graph's."""

import pytest

from cubind import driver as status
from cubind.safe import driver as cu
from cubind.safe import runtime
from node_kinds import Watched
from recipes import SIZE, location, make, new_pool

CHOOSERS = {
    "cuDeviceSetMemPool": lambda pool: cu.cuDeviceSetMemPool(0, pool),
    "status cuDeviceSetMemPool": lambda pool: status.cuDeviceSetMemPool(0, pool),
    "cudaDeviceSetMemPool": lambda pool: runtime.cudaDeviceSetMemPool(0, pool),
}
if hasattr(cu, "cuMemSetMemPool"):
    CHOOSERS["cuMemSetMemPool"] = lambda pool: cu.cuMemSetMemPool(location(), 1, pool)


@pytest.mark.parametrize("name", CHOOSERS)
def test_a_device_keeps_its_pool_until_it_gets_another(model, name):
    CHOOSERS[name](new_pool())
    chosen = model[cu.cuDeviceGetMemPool(0)]
    assert chosen.alive and chosen.value != int(cu.cuDeviceGetDefaultMemPool(0))
    CHOOSERS[name](cu.cuDeviceGetDefaultMemPool(0))
    assert not chosen.alive


@pytest.mark.parametrize("name", CHOOSERS)
def test_closing_a_devices_pool_brings_back_the_default_at_once(model, name):
    with new_pool() as pool:
        CHOOSERS[name](pool)
        resource, memory = model[pool], cu.cuMemAllocFromPoolAsync(SIZE, pool, 0)
    assert resource.alive and cu.cuDeviceGetMemPool(0) == cu.cuDeviceGetDefaultMemPool(0)
    del memory
    assert not resource.alive


TEXTURE, SURFACE = "cuTexRefCreate", "cuModuleGetSurfRef"
MULTICAST, ENDPOINT = "cuMulticastCreate", "cuLogicalEndpointCreate"
PLANE = cu.CUDA_ARRAY_DESCRIPTOR()
# What makes the holder, what makes the argument, and the arguments before and after that one.
SETTERS = {
    "cuTexRefSetAddress": (TEXTURE, "cuMemAlloc", (), (SIZE,)),
    "cuTexRefSetAddress2D": (TEXTURE, "cuMemAlloc", (PLANE,), (64,)),
    "cuTexRefSetArray": (TEXTURE, "cuArrayCreate", (), (1,)),
    "cuTexRefSetMipmappedArray": (TEXTURE, "cuMipmappedArrayCreate", (), (1,)),
    "cuSurfRefSetArray": (SURFACE, "cuArrayCreate", (), (0,)),
    "cuMulticastBindMem": (MULTICAST, "cuMemCreate", (0,), (0, SIZE, 0)),
    "cuMulticastBindMem_v2": (MULTICAST, "cuMemCreate", (0, 0), (0, SIZE, 0)),
    "cuMulticastBindAddr": (MULTICAST, "cuMemAllocAsync", (0,), (SIZE, 0)),
    "cuMulticastBindAddr_v2": (MULTICAST, "cuMemAllocAsync", (0, 0), (SIZE, 0)),
    "cuLogicalEndpointBindMem": (ENDPOINT, "cuMemCreate", (0, 0), (0, SIZE, 0)),
}
every_setter = pytest.mark.parametrize("name", [name for name in SETTERS if hasattr(cu, name)])


def set_in(model, holder, name):
    _, maker, before, after = SETTERS[name]
    given = make(maker)
    getattr(cu, name)(holder, *before, given, *after)
    return Watched(model, None, given)


@every_setter
def test_what_is_bound_stays_as_long_as_its_holder(model, name):
    holder = make(SETTERS[name][0])
    used = set_in(model, holder, name)
    assert used.is_kept()
    del holder
    assert used.is_gone()


@every_setter
def test_what_is_unbound_or_replaced_is_let_go(model, name):
    holder = make(SETTERS[name][0])
    used = set_in(model, holder, name)
    if "Bind" in name:
        getattr(cu, name.partition("Bind")[0] + "Unbind")(holder, 0, 0, SIZE)
    else:
        assert set_in(model, holder, name).is_kept()
    assert used.is_gone()


def test_references_can_be_given_up_in_any_portions(model):
    created = make("cuUserObjectCreate")
    resource, retained = model[created], cu.cuUserObjectRetain(created, 3)
    cu.cuUserObjectRelease(retained, 1)
    assert resource.references == 4 and not retained.is_closed
    cu.cuUserObjectRelease(int(created), 4)
    assert not resource.alive and created.is_closed and retained.is_closed
