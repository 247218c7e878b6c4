"""Every C string parameter, alone and in lists."""

import os
import pathlib

import pytest

import cubind
from examples import Example, every_list, every_parameter
from standin.memory import is_string
from standin.shapes import Role, matches

FILES = "fname path fileName pathToFile installPath"
FORMS = [
    (b"a.cu", b"a.cu"),
    (bytearray(b"a.cu"), b"a.cu"),
    ("na\N{LATIN SMALL LETTER I WITH DIAERESIS}ve", b"na\xc3\xafve"),
    (b"padded\0\0\0", b"padded"),
    ("padded\0", b"padded"),
    (b"", b""),
    (b"x" * 100_000, b"x" * 100_000),
]
REFUSED = [(text, ValueError) for text in (b"a\0b", bytearray(b"a\0b"), "a\0b", b"a\0b\0")]
REFUSED += [(other, TypeError) for other in (1.5, object(), [b"a"])]

every_text = every_parameter(lambda _, shape: shape.role is Role.TEXT)
every_name = pytest.mark.parametrize("name", ["cuDeviceGetName", "cuDeviceGetPCIBusId"])


@every_text
def test_the_forms_of_text(standin, function, name):
    example = Example(cubind, function)
    for given, text in FORMS:
        assert example.sends(standin, **{name: given}).inputs[name] == text
    if matches(FILES, name):
        path = pathlib.Path("a b/c\udcff")
        assert example.sends(standin, **{name: path}).inputs[name] == os.fsencode(path)


@every_text
def test_an_inner_nul_and_what_is_not_text_are_refused(standin, function, name):
    example = Example(cubind, function)
    for given, error in REFUSED:
        example.refuses(standin, error, **{name: given})


@every_list(is_string)
def test_lists_of_text(standin, function, name):
    example = Example(cubind, function, len(FORMS))
    given, texts = map(list, zip(*FORMS, strict=True))
    assert example.sends(standin, **{name: given}).inputs[name] == texts
    for item, error in (*REFUSED, (None, TypeError)):
        example.refuses(standin, error, **{name: [*given[:-1], item]})


@every_name
def test_a_name_needs_room_for_its_nul(standin, name):
    with pytest.raises(cubind.LengthError):
        getattr(cubind.driver, name)(0, 0)
    assert standin.calls == []


@every_name
def test_what_the_driver_leaves_unwritten_after_a_name_is_spaces(standin, name):
    standin.handlers[name] = lambda call: call.give(**dict.fromkeys(call.outputs, b"GPU\0"))
    assert getattr(cubind.driver, name)(7, 0) == (0, b"GPU\0   ")
