"""What each part of the code includes and calls. tests/install links the layers alone."""

import graphlib
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

BINDINGS = Path(__file__).parents[2] / "bindings"


def compile_(*arguments, folder):
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    command = [*shlex.split(os.environ.get("CC", "cc")), *arguments]
    subprocess.run(command, cwd=folder, env=environment, check=True)


@pytest.mark.parametrize(("layer", "above"), [("core", ("safe/",)), ("safe", ())])
def test_no_cuda_header_is_included(layer, above):
    """A machine with a toolkit on its search path would not notice by compiling."""
    included = {
        line.split()[1].strip('<>"')
        for path in (BINDINGS / layer).rglob("*.[ch]")
        for line in path.read_text().splitlines()
        if line.startswith("#include")
    }
    assert included
    assert [name for name in included if name.startswith(("cu", "nv", "driver", *above))] == []


def test_emitters_and_explain_read_only_the_plan():
    generator = BINDINGS.parent / "generator"
    sources = [*generator.glob("emit/**/*.c"), generator / "cli/explain.c"]
    command = [*shlex.split(os.environ.get("CC", "cc")), "-MM", f"-I{generator}", *sources]
    included = subprocess.check_output(command, text=True)
    assert "plan/plan.h" in included
    for private in ("generator/rules/", "generator/suggest/", "plan/planner.h"):
        assert private not in included


def symbols(object_file, kind):
    listing = subprocess.check_output(["nm", "--extern-only", kind, object_file], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def test_the_files_of_the_planner_call_each_other_in_no_circle(tmp_path):
    generator = BINDINGS.parent / "generator"
    compile_("-c", f"-I{generator}", *generator.glob("plan/*.c"), folder=tmp_path)
    objects = list(tmp_path.glob("*.o"))
    home = {name: path.stem for path in objects for name in symbols(path, "--defined-only")}
    calls = {
        path.stem: {home[name] for name in symbols(path, "--undefined-only") if name in home}
        for path in objects
    }
    assert "lookup" in calls["functions"]
    graphlib.TopologicalSorter(calls).prepare()  # raises CycleError, which names the files


def test_the_folders_of_the_cuda_layer_include_each_other_in_no_circle():
    """The build refuses a function that no header declares, so this covers calls too."""
    layer, includes = BINDINGS / "cuda", {}
    for path in layer.rglob("*.[ch]"):
        part = Path(path.relative_to(layer).parts[0]).stem
        named = re.findall(r'#include "cuda/(\w+)', path.read_text())
        includes.setdefault(part, set()).update(set(named) - {part})
    assert "queues" in includes["contexts"] and includes["driver"] <= {"hooks"}
    graphlib.TopologicalSorter(includes).prepare()
