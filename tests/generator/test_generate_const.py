"""A rule's direction must fit the const of what it points to."""

import re

import pytest

from gen import binds, edit_header, generated_tree, read_tree, run_generate

# Parts of declarations in cuda.h, each with the subject that misfits once its const is flipped.
LOST = [
    ("cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost", "cuMemcpyHtoD.srcHost"),
    ("cuMemcpy2D(const CUDA_MEMCPY2D *pCopy", "cuMemcpy2D.pCopy"),
    (
        "cuGraphAddDependencies(CUgraph hGraph, const CUgraphNode *from",
        "cuGraphAddDependencies.from",
    ),
    ("cuModuleLoadData(CUmodule *module, const void *image", "cuModuleLoadData.image"),
    ("CUmodule hmod, const char *name", "cuModuleGetFunction.name"),
    ("const void *srcHost;", "CUDA_MEMCPY2D.srcHost"),
]
GAINED = [
    ("cuDriverGetVersion(", "int *driverVersion", "cuDriverGetVersion.driverVersion"),
    ("cuMemcpyDtoH(", "void *dstHost", "cuMemcpyDtoH.dstHost"),
    ("cuDeviceGetName(", "char *name", "cuDeviceGetName.name"),
    ("cuCtxGetCurrent(", "CUcontext *pctx", "cuCtxGetCurrent.pctx"),
    (
        "cuThreadExchangeStreamCaptureMode(",
        "CUstreamCaptureMode *mode",
        "cuThreadExchangeStreamCaptureMode.mode",
    ),
]


def assert_flagged(result, subject):
    assert result.returncode == 1, result.stderr
    owner, part = subject.split(".")
    assert re.search(rf":\d+:\d+: error: .*{owner}.*{part}", result.stderr), result.stderr


@pytest.mark.parametrize("declaration, subject", LOST)
def test_an_input_that_loses_const_is_flagged(headers, tmp_path, declaration, subject):
    edit_header(headers / "cuda.h", declaration, declaration.replace("const ", ""))
    assert_flagged(run_generate(headers, tmp_path / "out", "--strict"), subject)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("start, parameter, subject", GAINED)
def test_an_output_that_gains_const_is_flagged(headers, tmp_path, start, parameter, subject):
    edit_header(headers / "cuda.h", start + parameter, f"{start}const {parameter}")
    result = run_generate(headers, tmp_path / "out", "--strict")
    assert_flagged(result, subject)
    assert "points to const" in result.stderr


def test_const_is_seen_through_a_typedef(headers, tmp_path):
    edit_header(
        headers / "cuda.h",
        "CUresult CUDAAPI cuDriverGetVersion(int *driverVersion);",
        "typedef const int CUfixed; CUresult cuDriverGetVersion(CUfixed *driverVersion);",
    )
    result = run_generate(headers, tmp_path / "out", "--strict")
    assert_flagged(result, "cuDriverGetVersion.driverVersion")


def test_a_lost_const_leaves_the_function_out_until_a_rule_says_unconst(headers, tmp_path):
    declaration, subject = LOST[0]
    edit_header(headers / "cuda.h", declaration, declaration.replace("const ", ""))
    result = run_generate(headers, tmp_path / "out")
    assert result.returncode == 0
    assert ": warning: " in result.stderr
    assert not binds(read_tree(tmp_path / "out"), "cuMemcpyHtoD")
    suggestion = re.search(rf"{subject} +in .*unconst.*", result.stderr)[0]
    (tmp_path / "rules").write_text(suggestion)
    tree = generated_tree(headers, tmp_path / "out", "--rules", tmp_path / "rules")
    assert binds(tree, "cuMemcpyHtoD")


@pytest.mark.parametrize(
    "rule",
    [
        "cuMemcpyHtoD.srcHost out bytes(ByteCount)",
        "cuMemcpy2D.pCopy inout",
        "cuMemcpyDtoH.dstHost in bytes(ByteCount)",
        "cuMemcpyDtoH.dstHost out unconst bytes(ByteCount)",
    ],
)
def test_a_rule_that_contradicts_the_header_is_flagged(untouched, tmp_path, rule):
    (tmp_path / "rules").write_text(rule)
    result = run_generate(untouched, tmp_path / "out", "--strict", "--rules", tmp_path / "rules")
    assert_flagged(result, rule.split()[0])
