"""For any header, the suggested rules are accepted, the C compiles and the stubs type-check."""

import re
import subprocess
import sys
import sysconfig

import pytest

from declarations import Header
from generator.gen import ROOT
from workshop import generate

DESCRIPTIONS = (
    "@my header(my.h) soname(libmy.so) status(myStatus)",
    "@my header(my.h) soname(libmy.so) status(myStatus, MY_FAILED) pythonic(my)",
)
SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.matrix) for seed in range(2, 40))]
MOST_ROUNDS = 4


def paste_until_strict(folder, description):
    """A rule can bring up another declaration's gap, so this may take a few rounds."""
    rules = [description]
    for _ in range(MOST_ROUNDS):
        result = generate(folder, folder, "--library", "my", "--strict", rules="\n".join(rules))
        if result.status == 0 and not result.messages:
            return result, rules[1:]
        assert result.status != 2 and result.suggestions, result.messages
        assert [message for message in result.messages if "own.rules" in message] == []
        rules += result.suggestions
    raise AssertionError(result.messages)


def assert_compiles(project, include):
    sources = sorted(project.glob("c/generated/**/*.c"))
    assert sources
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    flags += ["-isystem", include, "-isystem", sysconfig.get_path("include")]
    flags += ["-I", project / "c", "-I", project / "c/generated"]
    subprocess.run(["cc", *flags, *sources], check=True)


@pytest.fixture(scope="module")
def mypy_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("mypy")


@pytest.mark.parametrize("seed", SEEDS)
def test_suggestions_give_a_package(seed, tmp_path, mypy_cache):
    header = Header(seed, size=90).text
    (tmp_path / "my.h").write_text(header)
    result, rules = paste_until_strict(tmp_path, DESCRIPTIONS[seed % 2])
    # `omit` is always accepted, so it must stay the exception.
    omitted = "|".join(rule for rule in rules if re.fullmatch(r"[\w|]+ omit", rule)).split("|")
    assert len(omitted) < int(re.search(r"(\d+) functions", result.summary)[1]) / 2
    assert_compiles(result.out, tmp_path)
    mypy = [sys.executable, "-m", "mypy", "--config-file", ROOT / "pyproject.toml", "-p", "my"]
    mypy += ["--cache-dir", mypy_cache]
    checked = subprocess.run(mypy, cwd=result.out / "python", capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
