"""Every parameter and member that can point at device memory, against what the call touches."""

import ctypes

import pytest

import cubind
import producers
from cubind.safe import driver as cu
from cubind.safe import runtime as rt  # noqa: F401 (so that `cubind.safe.runtime` exists)
from extents import UNSIZED, every_place, expectation_for

PLACES = every_place()
SIZED = [place for place in PLACES if expectation_for(place) not in (None, UNSIZED)]
each_sized_place = pytest.mark.parametrize("place", SIZED, ids=str)


def test_every_place_has_an_expectation():
    assert len(SIZED) > 150
    assert [str(place) for place in PLACES if expectation_for(place) is None] == []


def reaches_cuda(standin, place, package, memory):
    """Gives True, or the class of the exception that kept the call from CUDA."""
    standin.calls.clear()
    try:
        place.call(package, memory)
    except (TypeError, ValueError) as error:
        assert not standin.calls_of(place.function.name), error
        return type(error)
    return bool(standin.calls_of(place.function.name))


@each_sized_place
@pytest.mark.parametrize("package", [cubind, cubind.safe], ids=["status", "safe"])
def test_an_array_is_checked(standin, place, package):
    extent = expectation_for(place)
    producer = producers.ALL[SIZED.index(place) % len(producers.ALL)]
    producer = producer if producer.can_be_read_only else producers.Versioned
    facts = {"device": producers.CPU} if extent.on_host else {}
    producer = producers.Table if extent.on_host else producer
    arrays = {
        "exact": producer(extent.size, **facts),
        "short": producer(extent.size - 1, **facts),
        "gaps": producer(extent.size, strides=(2,), **facts),
        "read-only": producer(extent.size, read_only=True, **facts),
    }
    found = {key: reaches_cuda(standin, place, package, x) for key, x in arrays.items()}
    assert found == {
        "exact": True,
        "short": cubind.LengthError,
        "gaps": ValueError,
        "read-only": TypeError if extent.is_written else True,
    }


@pytest.mark.parametrize("place", [x for x in SIZED if not expectation_for(x).on_host], ids=str)
def test_an_owner_and_its_parts_are_checked(standin, real_memory, place):
    size = expectation_for(place).size
    whole = cu.cuMemAlloc(size + 16)
    owners = [cu.cuMemAlloc(size), whole[16:], cu.cuMemAlloc(size - 1), whole[:-17]]
    found = [reaches_cuda(standin, place, cubind, owner) for owner in owners]
    assert found == [True, True, cubind.LengthError, cubind.LengthError]


def test_a_bare_address_is_not_checked(standin):
    memory = ctypes.create_string_buffer(producers.ROOM)
    refused = [x for x in SIZED if reaches_cuda(standin, x, cubind, ctypes.addressof(memory)) != 1]
    assert refused == []


def test_a_size_that_overflows_is_too_long(standin):
    array, huge = producers.Table(8), 2**62
    for call in (
        lambda: cu.cuMemsetD32(array, 0, huge),
        lambda: cu.cuMemsetD2D8(array, huge, 0, 1, 5),
        lambda: cu.cuMemsetD2D32(array, 8, 0, huge, 1),
    ):
        with pytest.raises(cubind.LengthError):
            call()
    assert standin.calls == []
