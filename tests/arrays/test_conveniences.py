"""Counts that a constructor sets, a query with no result, and text that holds a path."""

import os

import pytest

import cubind
from cubind import driver, nvjitlink, nvrtc, runtime  # noqa: F401 (so that they are attributes)
from cubind.safe import driver as cu
from examples import FUNCTIONS, TYPES, Example, every_parameter, python_class, to_python
from standin.shapes import Role, member_shape

LISTS = {
    f"{declared.names[-1]}.{name}": (declared, name, shape.count_names[0])
    for declared in TYPES.values()
    for name, member in declared.members.items()
    if (shape := member_shape(name, member.type)).role is Role.IN and shape.count_names
}
NOT_UTF8 = b"caf\xe9/\xff.cu"


@pytest.mark.parametrize("member", LISTS)
def test_a_constructor_counts_its_list_and_assignment_does_not(member):
    declared, name, count = LISTS[member]
    kind, item = python_class(cubind, declared.names[-1]), declared.members[name].type.target
    items = [to_python(cubind, item, {} if item.kind == "record" else 16)] * 3
    assert getattr(kind(**{name: items}), count) == 3
    assert getattr(kind(**{name: items, count: 2}), count) == 2
    assert getattr(kind(**{count: 0, name: items}), count) == 0
    assigned = kind()
    setattr(assigned, name, items)
    assert getattr(assigned, count) == 0


@pytest.mark.skipif("cuDevSmResourceSplit" not in FUNCTIONS, reason="needs CUDA 13.1")
def test_a_split_can_be_only_asked_about(standin):
    groups = [driver.CU_DEV_SM_RESOURCE_GROUP_PARAMS()]
    driver.cuDevSmResourceSplit(1, driver.CUdevResource(), 0, groups)
    driver.cuDevSmResourceSplit(1, driver.CUdevResource(), 0, groups, query_only=True)
    cu.cuDevSmResourceSplit(driver.CUdevResource(), 0, groups, query_only=True)
    assert [bool(call.words["result"]) for call in standin.calls] == [True, False, False]


def is_text(declared, shape):
    item = declared.target
    is_list = shape.role is Role.IN and item.kind == "pointer" and item.target.name == "char"
    return shape.role is Role.TEXT or is_list


@pytest.mark.skipif(os.name == "nt", reason="a path is no bytes there")
@every_parameter(is_text)
def test_decoded_text_arrives_as_the_same_bytes(standin, function, name):
    example, text = Example(cubind, function, length=1), os.fsdecode(NOT_UTF8)
    is_list = isinstance(example.arguments[name], list)
    call = example.sends(standin, **{name: [text] if is_list else text})
    assert call.inputs[name] == ([NOT_UTF8] if is_list else NOT_UTF8)
