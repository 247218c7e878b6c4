"""Virtual memory: offsets into a range, neighbours, and results that C does not have."""

import pytest

import cubind
from cubind.safe import driver as cu
from cubind.safe import runtime
from recipes import SIZE, make, remember


@pytest.fixture
def reserved(model):
    with cu.cuMemAddressReserve(4 * SIZE, 0, 0, 0) as created:
        yield created


def map_page(reserved, number, pages=1):
    return cu.cuMemMap(int(reserved) + number * SIZE, pages * SIZE, 0, make("cuMemCreate"), 0)


def mapped_pages(model, reserved):
    found = model.mappings.overlapping("mapping", int(reserved), 4 * SIZE)
    return [(each.value - int(reserved)) // SIZE for each in found]


@pytest.mark.parametrize("number", [0, 1, 3])
def test_a_mapping_at_an_offset_keeps_its_range(model, reserved, number):
    resource, mapping = model[reserved], map_page(reserved, number)
    reserved.close()
    assert resource.alive
    del mapping
    assert not resource.alive


def test_a_mapping_across_two_ranges_keeps_both(model, standin, reserved):
    following = model.ledger.add("reservation", int(reserved) + 4 * SIZE, made_with={"size": SIZE})
    standin.give("cuMemAddressReserve", ptr=following.value)
    with cu.cuMemAddressReserve(SIZE, 0, following.value, 0), reserved:
        resources, mapping = (model[reserved], following), map_page(reserved, 3, pages=2)
    assert all(resource.alive for resource in resources)
    del mapping
    assert not any(resource.alive for resource in resources)


@pytest.mark.skipif(not hasattr(cu, "cuLogicalEndpointCreate"), reason="a newer function")
def test_an_endpoint_keeps_the_range_of_its_id(model):
    with cu.cuLogicalEndpointIdReserve(3) as ids:
        resource = model[ids]
        endpoint = cu.cuLogicalEndpointCreate(int(ids) + 2, cu.CUlogicalEndpointProp())
    assert resource.alive
    del endpoint
    assert not resource.alive


@pytest.mark.parametrize("detached", [(), (0,), (1,), (2,), (0, 1, 2)], ids=str)
def test_one_unmap_closes_adjacent_mappings(model, reserved, detached):
    physical = make("cuMemCreate")
    mappings = [cu.cuMemMap(int(reserved) + n * SIZE, SIZE, 0, physical, 0) for n in range(4)]
    for number in detached:
        mappings[number].detach()
    cu.cuMemUnmap(reserved, 3 * SIZE)
    assert [mapping.is_closed for mapping in mappings] == [True, True, True, False]
    assert mapped_pages(model, reserved) == [3] and not reserved.is_closed


@pytest.mark.parametrize(("first", "pages"), [(0, 1), (1, 1), (1, 2)])
def test_unmapping_part_of_a_mapping_is_refused(model, reserved, first, pages):
    with map_page(reserved, 0, pages=2), map_page(reserved, 2):
        with pytest.raises(ValueError):
            cu.cuMemUnmap(int(reserved) + first * SIZE, pages * SIZE)
        assert mapped_pages(model, reserved) == [0, 2]


def test_a_discarded_result_that_c_lacks_warns(model, reserved):
    buffer, physical, counted = (
        remember(bytearray(8)),
        make("cuMemCreate"),
        make("cuUserObjectCreate"),
    )
    with pytest.warns(cubind.CUDAWarning, match="keep the result") as caught:
        cu.cuMemMap(reserved, SIZE, 0, physical, 0)
        cu.cuMemHostRegister(buffer, 0)
        cu.cuUserObjectRetain(counted, 1)
        cu.cuMemMap(
            int(reserved) + SIZE, SIZE, 0, physical, 0
        )  # fmt: skip
    names = [str(each.message).split()[0] for each in caught]
    assert names == ["cuMemMap", "cuMemHostRegister", "cuUserObjectRetain", "cuMemMap"]
    assert {each.filename for each in caught} == {__file__}


def test_the_runtime_warns_of_it_too(standin):
    with pytest.warns(cubind.CUDAWarning, match="cudaHostRegister.*keep the result"):
        runtime.cudaHostRegister(bytearray(8), 0)


def test_a_result_that_was_kept_or_used_does_not_warn(model, reserved):
    kept = map_page(reserved, 0)
    del kept
    map_page(reserved, 0).close()
    with map_page(reserved, 0):
        pass
    mappings = [map_page(reserved, 0)]
    mappings.pop()
    for buffer in remember(bytearray(8)), remember(bytearray(8)):
        kept = cu.cuMemHostRegister(buffer, 0)
    del kept
    cu.cuMemsetD8(cu.cuMemMap(reserved, SIZE, 0, make("cuMemCreate"), 0), 0, 8)
    cu.cuCtxSynchronize()
    assert mapped_pages(model, reserved) == []


def test_a_range_that_wraps_around_hides_no_other(model, standin):
    def reserve(start, size):
        model.ledger.add("reservation", start, made_with={"size": size})
        standin.give("cuMemAddressReserve", ptr=start)
        return cu.cuMemAddressReserve(size, 0, start, 0)

    with reserve(2**61, SIZE) as upper, reserve(2**64 - SIZE, 2 * SIZE), reserve(2**60, SIZE):
        resource, mapping = model[upper], map_page(upper, 0)
    assert resource.alive
    del mapping
