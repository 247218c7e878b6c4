"""What mypy makes of programs that use the package."""

import re
import runpy
import typing
from pathlib import Path

import pytest

from checker import ROOT, type_errors

PROGRAMS = Path(__file__).parent / "programs"


def test_the_examples_pass(mypy_cache):
    assert type_errors(mypy_cache, ROOT / "bindings" / "examples") == {}


@pytest.mark.parametrize("name", ["status_calls.py", "safe_calls.py", "compiling.py"])
def test_correct_code_passes_with_exact_types(mypy_cache, name):
    assert type_errors(mypy_cache, PROGRAMS / name) == {}


def test_each_planted_mistake_is_caught_and_nothing_else(mypy_cache):
    path = PROGRAMS / "mistakes.py"
    planted = {
        (path.name, number, code)
        for number, line in enumerate(path.read_text().splitlines(), 1)
        for code in re.findall(r"  # ([a-z-]+)", line)
    }
    assert len(planted) > 20
    assert type_errors(mypy_cache, "--enable-error-code", "deprecated", path).keys() == planted


def is_of_type(value, expected):
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if origin is None:
        return isinstance(value, expected or type(None))
    items = arguments * len(value) if origin is list else arguments
    return type(value) is origin and len(value) == len(items) and all(map(is_of_type, value, items))


def test_the_types_that_mypy_infers_are_those_at_run_time(monkeypatch):
    checked = []

    def assert_type(value, expected):
        assert is_of_type(value, expected), (value, expected)
        checked.append(expected)
        return value

    monkeypatch.setattr(typing, "assert_type", assert_type)
    runpy.run_path(PROGRAMS / "compiling.py")
    assert len(checked) == (PROGRAMS / "compiling.py").read_text().count("assert_type(")
