import copy
import pickle
import re

import pytest

import cubind
from examples import JITLINK_ENUMS, TYPES, Example, every_value, python_class
from standin import memory
from standin.selectors import SELECTED

ENUMS = [name for name, found in TYPES.items() if found.kind == "enum" and found.names[0] != name]
ENUMS += [name for name, found in TYPES.items() if found.kind == "enum" and found.names == [name]]
every_enum = pytest.mark.parametrize("name", ENUMS)


def members(name):
    values = TYPES[name].values
    if name in JITLINK_ENUMS:
        return {re.sub("^NVJITLINK_(INPUT_)?", "", key): value for key, value in values.items()}
    return values


@every_enum
def test_members_have_the_compilers_values(name):
    enum, expected = python_class(cubind, name), members(name)
    found = {key: int(member) for key, member in enum.__members__.items()}
    assert found.items() >= expected.items()
    # nvJitLink.h of CUDA 12 also spells some results as macros.
    assert found == expected or name == "nvJitLinkResult"
    for key, value in expected.items():
        member = getattr(enum, key)
        assert isinstance(member, enum) and isinstance(member, int)
        assert member == value == member.value and hash(member) == hash(value)
        assert type(member.value) is int
        assert enum[key] is member and member in enum


@every_enum
def test_an_enum_behaves_like_intenum(name):
    enum, first_names = python_class(cubind, name), {}
    for key, value in members(name).items():
        first_names.setdefault(value, key)
    assert len(enum) == len(list(enum))
    assert {member.value for member in enum} == set(first_names)
    for value in first_names:
        member = enum(value)
        assert members(name)[member.name] == value
        assert str(member) == repr(member) == f"<{enum.__name__}.{member.name}: {value}>"
        assert pickle.loads(pickle.dumps(member)) is member is copy.deepcopy(member)
    with pytest.raises(ValueError):
        enum(123456)
    with pytest.raises(KeyError):
        enum["NO_SUCH_MEMBER"]


@every_value(lambda declared: declared.kind == "enum")
def test_an_enum_parameter_takes_any_int(standin, function, name):
    example = Example(cubind, function)
    selects = function.parameters[name].name in SELECTED
    for value in [example.values[name]] + ([] if selects else [12345]):
        assert example.sends(standin, **{name: value}).inputs[name] == value
    example.refuses(standin, OverflowError, **{name: 2**32})
    example.refuses(standin, TypeError, **{name: "0"})


def test_an_unknown_value_in_a_member_has_no_name():
    location = cubind.driver.CUmemLocation()
    memory.write(TYPES["CUmemLocation"], location.getPtr(), {"type": 12345}, [])
    assert isinstance(location.type, cubind.driver.CUmemLocationType)
    assert (location.type, location.type.name, location.type.value) == (12345, None, 12345)
    assert "12345" in repr(location.type)
    assert pickle.loads(pickle.dumps(location.type)) == 12345
