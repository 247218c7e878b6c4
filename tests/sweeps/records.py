"""Walks the members of every struct and union of the headers."""

import ctypes
import functools
from dataclasses import dataclass

import pytest

from examples import TYPES
from standin.headers import Type
from standin.shapes import Role, Shape, member_shape

# One for each distinct struct, under its last typedef name.
RECORDS = list({id(t.members): t for t in TYPES.values() if t.kind == "record"}.values())


@dataclass
class Place:
    """A member at any depth below a struct."""

    path: tuple
    type: Type
    offset: int
    shape: Shape

    def __repr__(self):
        return ".".join(self.path)

    def parent(self, record):
        return functools.reduce(getattr, self.path[:-1], record)

    def get(self, record):
        return getattr(self.parent(record), self.path[-1])

    def set(self, record, value):
        setattr(self.parent(record), self.path[-1], value)

    def is_list(self):
        return self.shape.role is Role.IN


def places(declared, path=(), base=0):
    for name, member in declared.members.items():
        place = Place(
            (*path, name), member.type, base + member.offset, member_shape(name, member.type)
        )
        yield place
        yield from places(member.type, place.path, place.offset)


def every_record(condition=lambda declared: True):
    chosen = [declared for declared in RECORDS if condition(declared)]
    assert chosen
    return pytest.mark.parametrize("declared", chosen, ids=lambda declared: declared.name)


def every_member(condition, per_type=False):
    """`per_type` is for what a shared converter does: one member of each type, and one nested."""
    chosen = [(one, place) for one in RECORDS for place in places(one) if condition(place)]
    assert chosen
    if per_type:
        chosen = {type_and_depth(place): (one, place) for one, place in chosen}.values()
    cases = [pytest.param(one, place, id=f"{one.name}.{place}") for one, place in chosen]
    return pytest.mark.parametrize(("declared", "place"), cases)


def type_and_depth(place):
    return place.type.name or place.path[-1], len(place.path) > 1


def bytes_of(declared, record):
    return ctypes.string_at(record.getPtr(), declared.size)


def assigned_lists(declared, record, values):
    """Gives (struct, member name, count names) for each list that an example assigned."""
    if isinstance(values, list):
        for item, item_values in zip(record, values, strict=True):
            yield from assigned_lists(declared, item, item_values)
    elif isinstance(values, dict):
        for name, inner in values.items():
            member = declared.members[name].type
            if member.kind == "pointer" and isinstance(inner, list):
                yield record, name, member_shape(name, member).count_names
            elif member.kind == "record":
                yield from assigned_lists(member, getattr(record, name), inner)


def holds_lists(declared):
    return any(place.is_list() and place.path[-1] != "nextResource" for place in places(declared))
