"""`cubind-gen explain`."""

import re

import pytest

from generator.gen import ROOT, TOOLKIT, output, run
from workshop import NEXT_RELEASE, next_release


def explain(name, *options, include=TOOLKIT):
    """Each section's lines by its title. The prototype's title is the prototype."""
    sections = output("explain", name, "--include", include, *options).strip().split("\n\n")
    return {title: lines for title, *lines in (re.split(r"\n  ", text) for text in sections)}


def test_prototype_rules_signature_and_checks():
    sections = explain("cuDeviceGetName")
    place, symbol = sections["CUresult cuDeviceGetName(char *name, int len, CUdevice dev)"]
    assert re.fullmatch(r"declared at cuda.h:\d+, since CUDA 12.0", place)
    assert symbol == "symbol cuDeviceGetName"
    assert sections["Python"][0] == "cubind.driver.cuDeviceGetName(length, dev) -> (status, name)"
    assert sections["Safe"][0] == "cubind.safe.driver.cuDeviceGetName(dev)"
    assert "name ends inside its buffer after a success" in sections["Checks"]
    (rule,) = sections["Rules"]
    words, path, line = re.fullmatch(r"(.*)  # (.*):(\d+)", rule).groups()
    assert (ROOT / path).read_text().split("\n")[int(line) - 1].split() == words.split()


def test_a_function_without_rules():
    assert explain("cuInit")["Rules"] == ["none"]


@pytest.mark.parametrize(
    ("name", "c_name"), [("cuMemAlloc_v2", "cuMemAlloc"), ("add_data", "nvJitLinkAddData")]
)
def test_by_symbol_or_python_name(name, c_name):
    assert explain(name) == explain(c_name)


def test_an_unknown_function():
    result = run("explain", "cuNothing", "--include", TOOLKIT)
    assert (result.returncode, result.stdout) == (2, "")
    assert "has no function cuNothing" in result.stderr


def test_a_function_that_is_left_out_until_it_has_a_rule(tmp_path):
    include = next_release(tmp_path, "CUresult cuNewGet(int *depth);")
    result = run("explain", "cuNewGet", "--include", include)
    assert result.returncode == 1
    assert f"since CUDA {NEXT_RELEASE}" in result.stdout
    assert "Python" not in result.stdout
    rules = tmp_path / "new.rules"
    rules.write_text(result.stderr.splitlines()[-1].lstrip("# "))
    sections = explain("cuNewGet", "--rules", rules, include=include)
    assert sections["Rules"] == [f"cuNewGet.depth out  # {rules}:1"]
    assert sections["Python"][0] == "cubind.driver.cuNewGet() -> (status, depth)"
