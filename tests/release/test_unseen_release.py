"""A release that the rules have never seen: values just appear, and nothing is guessed."""

import subprocess
import sysconfig

import pytest

from generator.gen import ROOT
from workshop import NEXT_RELEASE, generate, next_release

VALUES_ONLY = """
#define CU_NEW_LIMIT 0x40
typedef enum CUnewMode_enum { CU_NEW_MODE_SLOW = 0, CU_NEW_MODE_FAST = 7 } CUnewMode;
typedef struct CUnewProps_st { CUnewMode mode; CUevent event; size_t sizes[3]; } CUnewProps;
typedef struct CUwidget_st *CUwidget;
CUresult CUDAAPI cuNewTune(CUwidget widget, CUnewMode mode, CUnewProps props, const char *label);
"""

# What changes in the header, the line that is reported, and the rules that are suggested.
UNCOVERED = {
    "output": (
        "CUresult cuNewGetDepth(int *depth, CUevent hEvent);",
        "cuNewGetDepth is left out: parameter 'depth': it is a pointer, and has no rule",
        ["cuNewGetDepth.depth out"],
    ),
    "list": (
        "CUresult cuNewWait(const CUevent *events, size_t numEvents);",
        "cuNewWait is left out",
        ["cuNewWait.events in count(numEvents)"],
    ),
    "buffer": (
        "CUresult cuNewUpload(const void *src, size_t size);",
        "cuNewUpload is left out",
        ["cuNewUpload.src in bytes(size)"],
    ),
    "query": (
        "CUresult cuNewGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes);",
        "cuNewGetNodes is left out: parameter 'nodes'",
        [
            "cuNewGetNodes.nodes out count(numNodes) query borrowed(hGraph)",
            "cuNewGetNodes.numNodes inout",
        ],
    ),
    "callback": (
        "CUresult cuNewEnqueue(CUstream hStream, CUhostFn fn, void *userData);",
        "cuNewEnqueue is left out: parameter 'fn'",
        ["cuNewEnqueue.fn callback(userData) queued(hStream)", "cuNewEnqueue queues"],
    ),
    "stream": (
        "CUresult cuNewClear(CUdeviceptr memory, CUstream hStream);",
        "cuNewClear is left out: it takes a stream",
        ["cuNewClear queues"],
    ),
    "stream in a struct": (
        "CUresult cuNewStart(CUlaunchConfig config);",
        "cuNewStart is left out: it takes a stream",
        ["cuNewStart queues"],
    ),
    "later version": (
        "CUresult cuTexRefGetBorderColor_v9(float *pBorderColor, CUtexref hTexRef, int flags);",
        "cuTexRefGetBorderColor_v9 is left out",
        ["cuTexRefGetBorderColor_v9.pBorderColor out count(4)"],
    ),
    "resource": (
        "typedef struct CUgadget_st *CUgadget;\n"
        "CUresult cuGadgetCreate(CUgadget *gadget, int flags);\n"
        "CUresult cuGadgetDestroy(CUgadget gadget);",
        "cuGadgetDestroy seems to destroy something, but no rule is 'owned(cuGadgetDestroy)'",
        [
            "cuGadgetCreate.gadget out nonnull owned(cuGadgetDestroy)",
            "cuGadgetDestroy.gadget destroys",
        ],
    ),
    "destroy of nothing": (
        "CUresult cuNewReleaseCaches(int level);",
        "cuNewReleaseCaches seems to destroy something",
        ["cuNewReleaseCaches destroys_nothing"],
    ),
    "member": (
        (r"(?=\} *CUlaunchConfig;)", "const CUevent *gates; unsigned numGates;\n"),
        "CUlaunchConfig.gates is left out: it is a pointer, and has no rule",
        ["CUlaunchConfig.gates in count(numGates)"],
    ),
    "union arm": (
        "typedef struct { CUnewMode mode; union { CUlaunchConfig fast; int i; }; } CUnewChoice;",
        "CUnewChoice.fast is left out: it has pointers that are followed",
        ["CUnewChoice.fast when(mode, CU_NEW_MODE_FAST)"],
    ),
    "attribute": (
        (r"(?=CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES *=)", "CU_NEW_SIZE = 99,\n"),
        "CU_NEW_SIZE cannot be used: no rule gives the type of its value",
        ["CUmemPool_attribute.CU_NEW_SIZE type(uint64)"],
    ),
    "option": (
        (r"(?=CU_JIT_MAX_REGISTERS *= *0)", "CU_JIT_NEW_LEVEL = 99,\n"),
        "CU_JIT_NEW_LEVEL cannot be used",
        ["CUjit_option.CU_JIT_NEW_LEVEL type(uint32)"],
    ),
    "flexible array": (
        "typedef struct { int plain; int tail[]; } CUnewOpenEnded;",
        "CUnewOpenEnded.tail is left out: it is an array of no fixed length",
        ["CUnewOpenEnded.tail omit"],
    ),
    "variadic": (
        "CUresult cuNewPrint(const char *format, ...);",
        "cuNewPrint is left out",
        ["cuNewPrint omit"],
    ),
    "lost const": (
        (r"(?<=CUDAAPI cuMemcpyHtoD\(CUdeviceptr dstDevice, )const ", ""),
        "cuMemcpyHtoD is left out: parameter 'srcHost'",
        ["cuMemcpyHtoD.srcHost in bytes(ByteCount) unconst"],
    ),
}


def doctored(folder, changes):
    additions = [change for change in changes if isinstance(change, str)]
    replacements = [change for change in changes if change not in additions]
    return next_release(folder, "\n".join([VALUES_ONLY, *additions]), replacements)


def assert_compiles(include, out):
    """The tables, and the wrappers of the header's last group, which the additions join."""
    sources = [path for path in out.glob("driver/*.c") if "functions" not in path.name]
    sources += (path for path in out.glob("driver/functions*") if "cuNew" in path.read_text())
    flags = ["-std=c11", "-Wall", "-Wextra", "-Wcast-qual", "-Werror", "-fsyntax-only"]
    flags += ["-isystem", include, "-isystem", sysconfig.get_path("include")]
    subprocess.run(["cc", *flags, "-I", ROOT / "bindings", "-I", out, *sources], check=True)


def test_values_need_no_rules(tmp_path):
    include = doctored(tmp_path, [])
    result = generate(include, tmp_path, "--strict")
    assert (result.status, result.messages) == (0, [])
    assert result.summary.startswith(f"CUDA {NEXT_RELEASE}\n")
    assert result.binds("cuNewTune")
    for line in ("CU_NEW_LIMIT: ", "CU_NEW_MODE_FAST = 7", "class CUnewProps(", "class CUwidget("):
        assert line in result.stub
    assert_compiles(include, result.out)


@pytest.mark.parametrize("case", UNCOVERED)
def test_strict_fails_with_a_suggestion(case, tmp_path):
    change, message, suggestions = UNCOVERED[case]
    result = generate(doctored(tmp_path, [change]), tmp_path, "--strict")
    assert result.status == 1
    assert result.about(f"error: {message}").startswith(f"{tmp_path}/include/cuda.h:")
    assert result.suggestions == suggestions
    assert not result.out.exists()


def test_without_strict_only_the_uncovered_is_left_out(tmp_path):
    include = doctored(tmp_path, [change for change, _, _ in UNCOVERED.values()])
    result = generate(include, tmp_path)
    assert result.status == 0
    for _, message, _ in UNCOVERED.values():
        assert result.about(f"warning: {message}")
    for name in ("cuNewGetDepth", "cuNewWait", "cuNewEnqueue", "cuGadgetCreate", "cuMemcpyHtoD"):
        assert not result.binds(name)
        assert f"def {name}(" not in result.stub
    assert result.binds("cuMemcpyDtoH")
    assert " gates: " not in result.stub
    assert " numGates: " in result.stub
    assert_compiles(include, result.out)

    pasted = generate(include, tmp_path, "--strict", rules="\n".join(result.suggestions))
    assert (pasted.status, pasted.messages) == (0, [])
    assert pasted.binds("cuGadgetCreate")
    assert pasted.binds("cuNewEnqueue")
    assert "2 declarations left out" in pasted.summary
    assert not pasted.binds("cuNewPrint")
    assert " tail: " not in pasted.stub
    assert " plain: " in pasted.stub
    assert " gates: " in pasted.stub
    assert_compiles(include, pasted.out)


def test_a_handle_output_needs_its_ownership_stated(tmp_path):
    include = doctored(tmp_path, ["CUresult cuNewCreateEvent(CUevent *event);"])
    result = generate(include, tmp_path, "--strict", rules="cuNewCreateEvent.event out nonnull")
    assert result.status == 1
    assert result.about("says neither 'owned' nor 'borrowed'")
    assert result.suggestions == ["cuNewCreateEvent.event out nonnull owned(cuEventDestroy)"]


def test_a_renamed_parameter_is_listed_beside_its_old_name(tmp_path):
    include = doctored(tmp_path, [(r"(?<=CUDAAPI cuDeviceGetCount\(int \*)count", "total")])
    result = generate(include, tmp_path, "--strict")
    assert result.status == 1
    assert "cuDeviceGetCount.NEW|count" in result.about("it has no parameter 'count'")
    assert (
        generate(include, tmp_path, "--strict", rules="cuDeviceGetCount.total|count out").status
        == 0
    )


def test_a_guard_keeps_a_rule_from_other_releases(tmp_path):
    include = doctored(tmp_path, [UNCOVERED["output"][0]])
    for guard, status in (("since", 0), ("before", 1)):
        rules = f"cuNewGetDepth.depth out {guard}({NEXT_RELEASE})"
        assert generate(include, tmp_path, "--strict", rules=rules).status == status


def test_a_rule_that_is_silent_about_work_leaves_the_built_in_word_in_force(tmp_path):
    result = generate(doctored(tmp_path, []), tmp_path, "--strict", rules="cuMemAllocAsync relaxed")
    assert result.status == 0
    wrappers = (result.out / "driver" / "functions_malloc_async.c").read_text()
    description = wrappers.partition("cb_function_cuMemAllocAsync = {")[2].partition("};")[0]
    assert "CB_QUEUES" in description
