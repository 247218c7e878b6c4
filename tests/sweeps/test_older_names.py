"""A keyword or a type name that a release renames stays as an alias, within the major."""

import re

import pytest

import cubind
from examples import FUNCTIONS, Example, keyword
from standin.headers import release
from standin.toolchain import REPOSITORY


def release_of(manifest):
    return tuple(map(int, manifest.stem.split(".")))


every_release = pytest.mark.parametrize(
    "manifest",
    [
        path
        for path in sorted((REPOSITORY / "generated" / "api").glob("*.txt"))
        if (release()[0], 0) <= release_of(path) <= release()
    ],
    ids=lambda path: path.stem,
)


def lines(manifest, pattern):
    found = re.findall(pattern, manifest.read_text(), re.MULTILINE)
    assert found
    return found


@every_release
def test_type_names(manifest):
    modules = {"cuda": cubind.driver, "nvrtc": cubind.nvrtc}
    types = lines(manifest, r"^(?:typedef|struct|union) (\w+) header=(cuda|nvrtc)\.h(?::| size=)")
    assert [name for name, header in types if not hasattr(modules[header], name)] == []


@every_release
def test_keywords(standin, manifest):
    for name, listed in lines(manifest, r"^function (\w+) .*?: .*?\((.*)\)$"):
        function, then = FUNCTIONS.get(name), re.findall(r"(\w+)(?:,|$)", listed)
        if not function or len(then) != len(function.parameters):
            continue
        spelling = dict(zip(function.parameters, then, strict=True))
        if any(now != old for now, old in spelling.items()):
            example = Example(cubind, function)
            given = example.arguments.items()
            example.callable(**{keyword(function, spelling[now]): value for now, value in given})
            assert example.wrong_inputs(standin.calls_of(name)[-1]) == {}


def test_a_renamed_keyword_keeps_both_names(standin):
    split = cubind.driver.cuDevSmResourceSplitByCount
    for name in ("useFlags", "flags"):
        split(0, cubind.driver.CUdevResource(), minCount=1, **{name: 2})
    assert [list(call.words.values())[-2] for call in standin.calls] == [2, 2]
