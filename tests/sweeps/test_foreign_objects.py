"""The handles, enums and structs of cuda.bindings pass to cubind everywhere, and ours to it."""

import re
from random import Random

import pytest

import cubind
import oracle
from comparison import RawExample
from cubind.safe import runtime as safe_runtime
from examples import (
    FUNCTIONS,
    ONE_OR_A_LIST,
    Example,
    every_function,
    is_wrapped,
    python_class,
    to_python,
)
from leaks import churn
from records import every_record, places
from standin import memory
from standin.shapes import Role

NOT_COMPARABLE = (*ONE_OR_A_LIST, "cuGraphInstantiateWithFlags", "nvrtcGetNVVM", "nvrtcGetNVVMSize")


@pytest.fixture
def peer(standin):
    return oracle.load(standin)


# NVIDIA's bindings have no class for these two structs.
@every_function(
    lambda f: f.parameters and not re.search("cudaLaunch(Config_t|Params)", f.prototype)
)
def test_their_objects_as_our_arguments(standin, peer, function):
    ours = Example(cubind, function)
    theirs = RawExample(cubind, function)
    theirs.package = peer
    ours.arguments = {name: theirs.argument(name) for name in ours.arguments}
    assert ours.wrong_inputs(ours.sends(standin)) == {}


@every_record()
def test_their_objects_as_our_members(peer, declared):
    builder = RawExample(peer, FUNCTIONS["cuInit"])
    for place in places(declared):
        record, item = (
            python_class(cubind, declared.name)(),
            place.type.target if place.is_list() else place.type,
        )
        is_theirs = hasattr(peer.driver, item.name) or hasattr(peer.runtime, item.name)
        if not is_theirs or item.name.endswith("_st"):
            continue
        value = memory.invent(item, Random(0), 1)
        given = (
            builder.record(item, value) if item.kind == "record" else to_python(peer, item, value)
        )
        place.set(record, [given] if place.is_list() else given)
        del given
        churn()
        address = record.getPtr() + place.offset
        address = memory.read(place.type, address) if place.is_list() else address
        assert memory.contains(memory.read(item, address), value), place


@every_function(
    lambda function: (
        function.library != "nvjitlink"
        and function.name not in NOT_COMPARABLE
        and "vdpGetProcAddress" not in function.parameters
    )
)
def test_our_handles_and_enums_as_their_single_arguments(standin, peer, function):
    if not hasattr(getattr(peer, function.library), function.name):
        pytest.skip("cuda.bindings lacks it")
    theirs, ours = RawExample(peer, function), Example(cubind, function)
    expected = theirs.sends(standin).inputs
    for name, declared in function.parameters.items():
        if theirs.shapes[name].role is Role.VALUE and (
            declared.kind == "enum" or is_wrapped(declared)
        ):
            assert (
                theirs.sends(standin, **{name: ours.arguments[name]}).inputs[name] == expected[name]
            )


def test_their_struct_of_another_type_is_refused(standin, peer):
    Example(cubind, FUNCTIONS["cuMemcpy2D"]).refuses(standin, TypeError, pCopy=peer.driver.CUuuid())


@pytest.mark.parametrize(
    "name", ["CUstream", "CUcontext", "CUgraphNode", "CUdeviceptr", "CUdevice"]
)
def test_our_handles_equal_theirs_of_the_same_class_and_value(peer, name):
    ours, theirs = getattr(cubind.driver, name), getattr(peer.driver, name)
    assert ours(7) == theirs(7) and not ours(7) != theirs(7)
    assert ours(7) == type("Subclass", (theirs,), {})(7)
    for other in (theirs(8), peer.driver.CUevent(7), 7, 7.0, None):
        assert ours(7) != other and not ours(7) == other


@pytest.mark.parametrize("name", ["cudaStream_t", "cudaKernel_t", "cudaArray_t"])
def test_so_do_the_runtimes_names_for_them(peer, name):
    ours, theirs = getattr(cubind.runtime, name), getattr(peer.runtime, name)
    assert ours(7) == theirs(7) and ours(7) != theirs(8) and ours(7) != peer.runtime.cudaEvent_t(7)


def test_a_shared_handle_has_a_class_apart_that_still_counts_the_drivers():
    runtime, stream = cubind.runtime, cubind.driver.CUstream(7)
    assert len({runtime.cudaStream_t, cubind.driver.CUstream}) == 2
    assert runtime.cudaStream_t is safe_runtime.cudaStream_t
    assert (
        type(runtime.cudaStream_t(7)) is runtime.cudaStream_t and runtime.cudaStream_t(7) == stream
    )
    assert isinstance(stream, runtime.cudaStream_t) and not isinstance(stream, runtime.cudaEvent_t)
    assert issubclass(type(stream), runtime.cudaStream_t)
    mine = type("Mine", (runtime.cudaStream_t,), {})
    assert not isinstance(stream, mine) and not issubclass(type(stream), mine)
    assert isinstance(mine(7), mine) and isinstance(mine(7), runtime.cudaStream_t)


@pytest.mark.parametrize("address", [0, 0x10, 0x7F00_DEAD_BEE0])
def test_our_handle_finds_theirs_among_keys(peer, address):
    assert hash(cubind.driver.CUstream(address)) == hash(peer.driver.CUstream(address))
    assert peer.driver.CUstream(address) in {cubind.driver.CUstream(address)}


def test_converting_by_hand(peer):
    ours = cubind.driver.CUoffset3D(x=5)
    assert peer.driver.CUoffset3D(ours.getPtr()).x == 5
    assert int(peer.driver.CUgraphNode(int(cubind.driver.CUgraphNode(7)))) == 7
    assert cubind.driver.CUoffset3D(peer.driver.CUoffset3D(ours.getPtr()).getPtr()).x == 5
