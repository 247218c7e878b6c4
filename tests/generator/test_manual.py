"""The examples in docs/ci.md, docs/release-diff.md and docs/your-code.md."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from gen import GENERATOR, MANIFESTS, ROOT, assert_console_examples, findings, output, run


def example(page, language):
    text = (ROOT / "docs" / page).read_text()
    [block] = re.findall(rf"^```{language}\b.*?\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return block


@pytest.fixture
def project(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/app.py").write_text(example("your-code.md", "python"))
    return tmp_path


@pytest.mark.parametrize("page", ["release-diff.md", "your-code.md"])
def test_commands_print_what_is_shown(page, project):
    assert_console_examples(page, project)


def test_the_accept_file(tmp_path):
    (tmp_path / "accept").write_text(example("release-diff.md", "text"))
    options = ("--header", "cuda.h", "--accept", tmp_path / "accept")
    assert "1 accepted" in output("diff", "13.1", "13.2", *options)


def test_the_json():
    [shown] = json.loads(example("release-diff.md", "json"))["findings"]
    [real] = [finding for finding in findings("12.9", "13.0") if finding["name"] == shown["name"]]
    assert real["old"].keys() == shown["old"].keys()
    assert real | {"old": None, "new": None} == shown | {"old": None, "new": None}


def test_the_manifest():
    shown = example("release-diff.md", "manifest").splitlines()
    assert set(shown) <= set((MANIFESTS / "13.2.txt").read_text().splitlines())


def run_workflow(folder):
    """The status and output of each step after the installation, which tests/install covers."""
    install, *commands = re.findall(r"run: (.*)", example("ci.md", "yaml"))
    assert install == "pip install cubind-gen"
    tools = folder / "bin"
    tools.mkdir(exist_ok=True)
    shutil.copy(GENERATOR, tools / "cubind-gen")
    environment = {"PATH": str(tools), "GITHUB_STEP_SUMMARY": str(folder / "summary")}
    options = {"cwd": folder, "env": environment, "capture_output": True, "text": True}
    return [subprocess.run(command, shell=True, **options) for command in commands]


def test_the_workflow_fails_on_the_lines_that_matter(project):
    with open(project / "src/app.py", "a") as source:
        source.write("driver.cuLogsCurrent(0)\n")
    needs, diff, summary = run_workflow(project)
    assert [step.returncode for step in (needs, diff, summary)] == [1, 1, 0]
    assert re.findall(r"::error file=src/app.py,line=(\d+)", needs.stdout) == ["9"]
    assert re.findall(r"::error file=src/app.py,line=(\d+)", diff.stdout) == ["8", "4"]
    assert "`cuCtxCreate`" in (project / "summary").read_text()


def test_the_workflow_passes_for_unaffected_code(project):
    (project / "src/app.py").write_text("driver.cuInit(0)")
    assert [step.returncode for step in run_workflow(project)] == [0, 0, 0]


def test_guarding_a_header_of_ones_own(tmp_path):
    save, compare = example("ci.md", "sh").splitlines()
    path = f"{Path(GENERATOR).parent}:{os.environ['PATH']}"
    (tmp_path / "include").mkdir()
    for command, parameter, status in ((save, "a", 0), (compare, "a", 0), (compare, "b", 1)):
        (tmp_path / "include/mylib.h").write_text(f"int f(int {parameter});\n")
        result = run("-c", command, program="sh", cwd=tmp_path, env={"PATH": path})
        assert result.returncode == status, result.stderr


@pytest.mark.matrix
@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
def test_actionlint_accepts_the_workflow():
    workflow = example("ci.md", "yaml")
    result = run("-", program="actionlint", input=workflow)
    assert result.returncode == 0, result.stdout
    misspelt = workflow.replace("cancelled()", "canceled()")
    assert run("-", program="actionlint", input=misspelt).returncode == 1
