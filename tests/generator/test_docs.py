"""The examples in docs/ci.md and docs/release-diff.md."""

import json
import re
import shlex
import shutil

import pytest

from gen import MANIFESTS, ROOT, findings, output, run


def example(page, language):
    text = (ROOT / "docs" / page).read_text()
    [block] = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return block


def test_the_report_and_its_accept_file(tmp_path):
    command, first, _, last = example("release-diff.md", "console").splitlines()
    arguments = shlex.split(command)[2:]
    result = run(*arguments, cwd=ROOT)
    lines = result.stdout.splitlines()
    assert (result.returncode, lines[0], lines[-1]) == (1, first, last)
    (tmp_path / "accept").write_text(example("release-diff.md", "text"))
    assert "1 accepted" in output(*arguments, "--accept", tmp_path / "accept", cwd=ROOT)


def test_the_json():
    [shown] = json.loads(example("release-diff.md", "json"))["findings"]
    found = findings(MANIFESTS / "12.9.txt", MANIFESTS / "13.0.txt")
    [real] = [finding for finding in found if finding["name"] == shown["name"]]
    assert real["old"].keys() == shown["old"].keys()
    assert real | {"old": None, "new": None} == shown | {"old": None, "new": None}


def test_the_manifest():
    shown = example("release-diff.md", "manifest").splitlines()
    assert set(shown) <= set((MANIFESTS / "13.2.txt").read_text().splitlines())


@pytest.mark.matrix
@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
def test_actionlint_accepts_the_workflow():
    workflow = example("ci.md", "yaml")
    result = run("-", program="actionlint", input=workflow)
    assert result.returncode == 0, result.stdout
    misspelt = workflow.replace("inputs.release", "inputs.version")
    assert run("-", program="actionlint", input=misspelt).returncode == 1
