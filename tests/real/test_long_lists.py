"""A struct's member gives what behaves as a list of its own, however long it is."""

import copy
import pickle

import pytest

from cubind import driver


@pytest.mark.parametrize("length", [3, 600])
def test_it_is_read_and_changed_as_a_list(length):
    params = driver.CUDA_EXT_SEM_WAIT_NODE_PARAMS()
    handles = [driver.CUexternalSemaphore(number + 1) for number in range(length)]
    params.extSemArray = handles
    assert params.extSemArray[-1] == handles[-1] and len(params.extSemArray) == length
    assert params.extSemArray == handles == params.extSemArray
    with pytest.raises(IndexError):
        params.extSemArray[length]

    items = params.extSemArray
    assert isinstance(items, list) and repr(items) == repr(handles)
    for made in (items[:], items + [], [] + items, items * 1, items.copy(), copy.copy(items)):
        assert type(made) is list and made == handles
    items.append(items.pop(0))
    del items[1]
    assert (items[0], len(items)) == (handles[1], length - 1) and params.extSemArray == handles
    params.extSemArray = items
    assert params.extSemArray == [handles[1], *handles[3:], handles[0]]


def test_it_outlives_its_struct_and_is_pickled_as_a_list():
    params = driver.CUDA_MEM_ALLOC_NODE_PARAMS()
    params.accessDescs = [driver.CUmemAccessDesc(flags=1)] * 600
    items = params.accessDescs
    del params
    assert items[599].flags == 1
    assert type(pickle.loads(pickle.dumps(items))) is list
