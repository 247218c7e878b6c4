"""`diff` on NVIDIA's releases. The expectations were read from the headers themselves."""

from functools import cache
from itertools import pairwise

import pytest

from gen import (
    MANIFESTS,
    RELEASES,
    REQUIRED_HEADERS,
    findings,
    summarize,
    toolkit_of,
    without_locations,
)

NEW_SIGNATURE = """cuCtxCreate cuGraphAddDependencies cuGraphAddNode cuGraphGetEdges
    cuGraphNodeGetDependencies cuGraphNodeGetDependentNodes cuGraphRemoveDependencies cuMemAdvise
    cuMemPrefetchAsync cuMemcpy3DBatchAsync cuMemcpyBatchAsync cuStreamGetCaptureInfo
    cuStreamUpdateCaptureDependencies""".split()
SAME_SIGNATURE = ["cuDeviceGetUuid", "cuEventElapsedTime"]


@cache
def between(old, new):
    """Without the runtime, which repeats most of the driver's changes."""
    return findings(old, new, *(f"--header={name}" for name in REQUIRED_HEADERS))


def details(old, new, rule):
    return {f["name"]: f["detail"] for f in between(old, new) if f["rule"] == rule}


def test_names_that_move_to_a_new_symbol_in_13():
    moved = details("12.9", "13.0", "symbol-changed")
    assert sorted(moved) == sorted(NEW_SIGNATURE + SAME_SIGNATURE)
    assert [name for name in moved if "the same signature" in moved[name]] == SAME_SIGNATURE
    assert "from cuCtxCreate_v2 to cuCtxCreate_v4" in moved["cuCtxCreate"]
    assert not details("12.9", "13.0", "signature-changed")


def test_names_that_go_in_13():
    removed = details("12.9", "13.0", "function-removed")
    gone = [name for name, detail in removed.items() if detail == "removed"]
    assert gone == ["cuCtxCreate_v3", "nvrtcGetNVVM", "nvrtcGetNVVMSize"]
    versioned = removed.keys() - gone
    assert len(versioned) == 13
    for name in versioned:
        assert removed[name].endswith(f"reached as {name.rsplit('_v')[0]}")


def test_tensor_map_alignment_doubles():
    assert details("12.9", "13.0", "alignment-changed") == {
        "CUtensorMap": "its alignment goes from 64 to 128"
    }


@pytest.mark.parametrize(
    "old, new, name, sizes",
    [
        ("12.8", "12.9", "CUDA_CHILD_GRAPH_NODE_PARAMS", "8 to 16"),
        ("12.9", "13.0", "CUdevSmResource", "4 to 12"),
        ("13.0", "13.1", "CUdevSmResource", "12 to 16"),
        ("13.1", "13.2", "CUDA_HOST_NODE_PARAMS_v2", "16 to 24"),
    ],
)
def test_struct_sizes(old, new, name, sizes):
    changed = details(old, new, "layout-changed")
    assert list(changed) == [name]
    assert f"size goes from {sizes};" in changed[name]


def test_the_only_const_change_up_to_13_2():
    steps = pairwise(RELEASES[: RELEASES.index("13.2") + 1])
    changes = [
        (new, line)
        for old, new in steps
        for line in summarize(between(old, new))
        if line.startswith("const-")
    ]
    assert changes == [("13.0", "const-gained nvJitLinkCreate.options")]


def test_renamed_parameters():
    assert [line for line in summarize(between("13.0", "13.1")) if "renamed" in line] == [
        "parameter-renamed cuDevSmResourceSplitByCount.remaining",
        "parameter-renamed cuDevSmResourceSplitByCount.useFlags",
    ]


def test_renamed_tags_and_anonymous_unions_break_nothing():
    assert [f for f in between("12.1", "12.2") if f["level"] == "break"] == []
    assert [f for f in between("13.1", "13.2") if "CUmemLocation" in f["name"]] == []


def test_const_in_the_runtime_api():
    found = findings("12.9", "13.0", "--header", "cuda_runtime_api.h")
    assert not [f for f in found if "VERSION" in f["name"]]
    assert [line for line in summarize(found) if line.startswith("const-")] == [
        "const-gained cudaMemcpyBatchAsync.dsts",
        "const-gained cudaMemcpyBatchAsync.sizes",
        "const-gained-deep cudaMemcpyBatchAsync.srcs",
    ]


@pytest.mark.parametrize(
    "old, new",
    [
        pytest.param(old, new, marks=[] if new == "13.0" else [pytest.mark.matrix])
        for old, new in pairwise(RELEASES)
    ],
)
def test_headers_and_manifests_give_the_same_findings(old, new):
    expected = without_locations(findings(old, new))
    assert expected
    assert without_locations(findings(toolkit_of(old), toolkit_of(new))) == expected
    assert without_locations(findings(MANIFESTS / f"{old}.txt", toolkit_of(new))) == expected


def test_header_narrows_a_manifest():
    old, new = MANIFESTS / "12.9.txt", MANIFESTS / "13.0.txt"
    found = findings(old, new, "--header", "nvrtc.h")
    assert "function-removed nvrtcGetNVVM" in summarize(found)
    from_headers = findings(toolkit_of("12.9"), toolkit_of("13.0"), "--header", "nvrtc.h")
    assert without_locations(found) == without_locations(from_headers)
