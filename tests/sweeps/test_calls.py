"""Every function reaches its own symbol, with its arguments, and without the GIL."""

import ctypes
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cubind
from examples import FUNCTIONS, LAST_ERROR, Example, every_function, keyword
from processes import run_python, succeeds
from standin.shapes import shapes
from standin.toolchain import REPOSITORY

PER_THREAD = "CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM"
STATUS_CLASSES = {"driver": "CUresult", "runtime": "cudaError_t", "nvrtc": "nvrtcResult"}
MANY = 70  # more than a wrapper would keep on its stack


def check_call(standin, example):
    function = example.function
    result = example()
    (call,) = standin.calls_of(function.name) or standin.calls
    per_thread = os.environ.get(PER_THREAD) == "1"
    symbol = function.per_thread_symbol if per_thread else function.symbol
    assert call.symbol == symbol
    assert [made.symbol for made in standin.calls if made.gil_held] == [], "the GIL was held"
    assert example.wrong_inputs(call) == {}
    assert example.wrong_outputs(call, result) == {}
    if function.library != "nvjitlink":
        status_class = STATUS_CLASSES[function.library]
        assert type(result) is tuple and type(result[0]).__name__ == status_class
    standin.reset()


@every_function()
def test_call(standin, function):
    check_call(standin, Example(cubind, function))


@every_function(lambda function: any(shape.count for shape in shapes(function).values()))
@pytest.mark.parametrize("length", [0, 1, MANY])
def test_lists_and_buffers_of_any_length(standin, function, length):
    example = Example(cubind, function, length)
    check_call(standin, example)


@every_function(lambda f: any(p.target and p.target.members for p in f.parameters.values()))
def test_structs_with_other_contents(standin, function):
    # Enough seeds to select every arm of CUgraphNodeParams.
    takes_any_node = "raphNodeParams" in function.prototype
    for seed in range(1, 120 if takes_any_node else 3):
        check_call(standin, Example(cubind, function, length=seed % 3 + 1, seed=seed))


@every_function(lambda function: function.parameters)
def test_keywords(standin, function):
    spellings = [lambda name: keyword(function, name)]
    if function.library != "nvjitlink":
        spellings.append(lambda name: "from_" if name == "from" else name)
    for spell in spellings:
        example = Example(cubind, function)
        example.callable(
            **{spell(name): given for name, given in reversed(example.arguments.items())}
        )
        assert example.wrong_inputs(standin.calls_of(function.name)[-1]) == {}


@every_function()
def test_wrong_argument_counts_are_refused(standin, function):
    example = Example(cubind, function)
    given = list(example.arguments.values())
    parameters = inspect.signature(example.callable).parameters
    too_many = given + [0] * (len(parameters) + 1 - len(given))
    attempts = [(too_many, {}), (given, {"no_such_keyword": 0})]
    if given:
        required = sum(found.default is found.empty for found in parameters.values())
        attempts += [(given[: required - 1], {}), (given, {next(iter(parameters)): given[0]})]
    for positional, named in attempts:
        with pytest.raises(TypeError):
            example.callable(*positional, **named)
    assert standin.calls == []


def test_the_stand_in_sees_a_held_gil(standin):
    path = standin.libraries["driver"]._name
    ctypes.PyDLL(path).cuInit(0)
    ctypes.CDLL(path).cuInit(0)
    assert [call.gil_held for call in standin.calls] == [True, False]


def run_every_call(**options):
    tests = f"{__file__}::test_call"
    return run_python(
        "-m", "pytest", "-p", "no:cacheprovider", "--tb=line", tests, COLUMNS="300", **options
    )


def test_every_call_in_per_thread_mode():
    assert sum(found.symbol != found.per_thread_symbol for found in FUNCTIONS.values()) > 50
    done = run_every_call(**{PER_THREAD: "1"})
    assert f"{len(FUNCTIONS) - len(LAST_ERROR)} passed" in done.stdout, done.stdout[-3000:]


@pytest.mark.parametrize(
    ("setting", "expected"), [("0", "cuStreamQuery 0 1 2"), ("1", "cuStreamQuery_ptsz 2 1 2")]
)
def test_per_thread_mode_is_also_the_default_of_a_look_up(setting, expected):
    code = """
        from standin import recorder
        from cubind import driver
        standin = recorder.load()
        driver.cuStreamQuery(0)
        for flags in range(3):
            driver.cuGetProcAddress("cuStreamQuery", 12000, flags)
        print(standin.calls[0].symbol, *(call.inputs["flags"] for call in standin.calls[1:]))
    """
    assert succeeds(code, **{PER_THREAD: setting}).strip() == expected


@pytest.mark.matrix
def test_the_sweep_fails_when_the_template_keeps_the_gil(tmp_path):
    tree, package = tmp_path / "tree", tmp_path / "site" / "cubind"
    shutil.copytree(REPOSITORY, tree, ignore=shutil.ignore_patterns(".*", "build", "dist", "tests"))
    template = tree / "templates" / "wrapper.m4"
    text, saves = re.subn(r"PyEval_SaveThread\(\)", "NULL", template.read_text())
    text, restores = re.subn(r"PyEval_RestoreThread\b", "(void)", text)
    assert saves == restores > 0
    template.write_text(text)
    options = [f"TOOLKIT={os.environ['CUBIND_TOOLKIT']}", f"PYTHON={sys.executable}", "CFLAGS=-O0"]
    subprocess.run(["make", "-C", tree, "extension", *options], check=True)
    shutil.copytree(Path(cubind.__file__).parent, package)
    (extension,) = (tree / "build").glob("package/*/_native*.so")
    shutil.copy(extension, package)

    done = run_every_call(path=[package.parent])
    failed = re.findall(r"^FAILED \S+\[(\w+)\] - .*the GIL was held", done.stdout, re.MULTILINE)
    assert set(failed) == set(FUNCTIONS) - set(LAST_ERROR)
