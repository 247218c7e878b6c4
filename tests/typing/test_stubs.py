"""The stubs describe what is there at run time, and nothing in them is Any."""

import ast
import os
import shutil
import sys

import pytest

from checker import GENERATED_MODULES, PACKAGE, SETTINGS, run_module, type_errors
from cubind import runtime

STUBS = sorted(PACKAGE.rglob("*.pyi"))
EXPECTED_DIFFERENCES = [
    "cubind._typing",  # exists for checkers only
    "cubind._nvml",  # only cubind.nvml can import it
    # stubtest does not see through functools.cache
    "cubind._records.dtype_of",
    r"cubind.safe._(compile|kernel_types)._\w+",
    "cubind._int_handle.IntHandle",  # wants @disjoint_base, which Python lacks before 3.15
    # To a checker each of these is the driver's class. At run time it is a subclass.
    *(
        rf"cubind.(safe.)?runtime.{name}"
        for name, thing in vars(runtime).items()
        if type(thing) is type(runtime.cudaStream_t)
    ),
]
if sys.version_info < (3, 12):
    EXPECTED_DIFFERENCES += [r"cubind.safe._layer.HostMemory.__(release_)?buffer__"]


def stubtest(folder, *arguments, **environment):
    options = ("--concise", "--mypy-config-file", SETTINGS)
    environment = {**os.environ, **environment}
    return run_module("mypy.stubtest", *options, *arguments, cwd=folder, env=environment)


def test_the_package_is_marked_as_typed():
    assert (PACKAGE / "py.typed").exists()
    names = {".".join(stub.relative_to(PACKAGE.parent).with_suffix("").parts) for stub in STUBS}
    assert names >= set(GENERATED_MODULES)


def test_stubtest_passes_for_every_module(tmp_path):
    (tmp_path / "allowed").write_text("\n".join(EXPECTED_DIFFERENCES))
    result = stubtest(tmp_path, "cubind", "--allowlist", "allowed", "--ignore-unused-allowlist")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.matrix
def test_stubtest_sees_a_wrong_stub(tmp_path):
    copy = tmp_path / "stubs" / "cubind"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("*.so"))
    for path, right, wrong in (
        ("driver.pyi", "    srcPitch: _t.Member", "    srcPich: _t.Member"),
        ("safe/driver.pyi", "def cuInit(\n    Flags:", "def cuInit(\n    flags:"),
        ("safe/driver.pyi", "    *,\n    ByteCount:", "    ByteCount:"),
    ):
        (copy / path).write_text((copy / path).read_text().replace(right, wrong))
    result = stubtest(tmp_path, "cubind.driver", "cubind.safe.driver", MYPYPATH=str(copy.parent))
    for name in ("CUDA_MEMCPY2D.srcPitch", "safe.driver.cuInit", "safe.driver.cuMemcpyHtoD"):
        assert f"{name} " in result.stdout, result.stdout + result.stderr


def test_the_modules_behind_the_stubs_pass_mypy(mypy_cache, tmp_path):
    """mypy reads a stub in place of its module, so it is given a copy without those stubs."""
    copy = shutil.copytree(PACKAGE, tmp_path / "copy_of_cubind")
    for stub in copy.rglob("*.pyi"):
        if stub.with_suffix(".py").exists():
            stub.unlink()
    assert type_errors(mypy_cache, tmp_path) == {}


def test_nothing_is_any(mypy_cache):
    """--strict refuses a missing annotation and a generic type without its arguments."""
    assert type_errors(mypy_cache, "--disallow-any-unimported", "-p", "cubind") == {}
    for stub in STUBS:
        # A column of NVML's is a number or an array, as the length of its list has it.
        text = stub.read_text().replace("    Any,\n", "").replace("Column: TypeAlias = Any", "")
        assert not {"Any", "Incomplete"} & set(names_in(ast.parse(text))), stub
        assert "Callable[...," not in stub.read_text(), stub


def names_in(tree):
    for node in ast.walk(tree):
        yield from (getattr(node, field, None) for field in ("id", "attr", "name"))


def test_no_function_takes_or_gives_just_any_object():
    for module in GENERATED_MODULES:
        stub = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".pyi")
        for node in ast.parse(stub.read_text()).body:
            if isinstance(node, ast.FunctionDef):
                parameters = (*node.args.args, *node.args.kwonlyargs)
                for annotation in (node.returns, *(each.annotation for each in parameters)):
                    assert "object" not in ast.unparse(annotation).split(" | "), node.name
