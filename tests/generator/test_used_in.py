"""`diff --used-in` and `--show`. The expectations were read from NVIDIA's headers."""

import json
import re

import pytest

from gen import assert_refused, findings, output, run, summarize, write_header


def used(folder, name, text, old="12.9", new="13.0"):
    """{"rule subject": [lines]} for one source file."""
    (folder / name).write_text(text)
    found = findings(old, new, "--used-in", folder / name)
    return {summarize([one])[0]: [line["line"] for line in one["used"]] for one in found}


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.py", "from cuda.bindings import driver\ndriver.cuCtxCreate(0, 0)"),
        ("a.py", "import cubind.safe.driver as cu\nprint(f'{cu.cuCtxCreate(0, 0)!r}')"),
        ("a.pyx", "from cuda.bindings cimport cydriver\ncydriver.cuCtxCreate(&c, 0, 0)"),
        ("a.pyx.in", "{{if True}}\ncydriver.cuCtxCreate(&c, 0, 0)"),
        ("a.c", "#error don't\nCHECK(cuCtxCreate(&c, 0, 0));"),
        ("a.cpp", 'int n = 1\'000; auto s = R"x(" /*)x";\nauto f = &::cuCtxCreate;'),
        ("a.cu", "k<<<1, '\"'>>>(); // it's\ncuCtxCreate_v2(&c, 0, 0);"),
    ],
)
def test_a_function_in_each_language(tmp_path, name, text):
    assert used(tmp_path, name, text) == {"symbol-changed cuCtxCreate": [2]}


@pytest.mark.parametrize(
    "name, text",
    [
        (
            "a.py",
            "# cuCtxCreate\n'''\ncuCtxCreate\n'''\nprint('no cuCtxCreate', f'{{cuCtxCreate}}')",
        ),
        ("a.py", "my_cuCtxCreate(); cuCtxCreateFancy(); create(); thing.create()"),
        ("a.c", '/* cuCtxCreate\ncuCtxCreate */ // cuCtxCreate\nputs("\\" cuCtxCreate");'),
        ("a.cpp", 'auto s = R"(\ncuCtxCreate\n)";'),
        ("a.py", "cuCtxCreate(0, 0)  # cubind-gen: ignore"),
        ("a.c", "cuCtxCreate(&c, 0, 0); /* cubind-gen: ignore */"),
        ("a.c", "CUresult status = cuInit(0);"),
    ],
)
def test_what_is_no_use(tmp_path, name, text):
    assert used(tmp_path, name, text) == {}


@pytest.mark.parametrize(
    "text, lines",
    [
        ("from cuda.bindings import nvjitlink\nnvjitlink.create(0, [])", [2]),
        ("import cubind.nvjitlink as jit\njit.create(0, [])\nother.create()", [2]),
        ("from cubind.nvjitlink import (\n  create as make,\n)\nmake(0, [])", [2, 4]),
        ("from cubind.nvjitlink import *\ncreate(0, [])", [2]),
        ("self.link = cuda.bindings.nvjitlink\nself.link.create(0, [])", [2]),
        ("import cubind.safe.nvjitlink as jit\njit.nvJitLinkCreate([])", [2]),
    ],
)
def test_pythons_own_names(tmp_path, text, lines):
    assert used(tmp_path, "a.py", text) == {"const-gained nvJitLinkCreate.options": lines}


@pytest.mark.parametrize("options", [(), ("--header", "nvml.h")])
@pytest.mark.parametrize(
    "text, name",
    [
        ("range(nvml.NVLINK_MAX_LINKS)", "NVML_NVLINK_MAX_LINKS"),
        (
            "nvml.FieldId.PWR_SMOOTHING_PROFILE_RAMP_UP_RATE",
            "NVML_FI_PWR_SMOOTHING_PROFILE_RAMP_UP_RATE",
        ),
        ("nvml.device_get_power_state(d)", "nvmlDeviceGetPowerState"),
    ],
)
def test_nvmls_names_in_python(tmp_path, options, text, name):
    (tmp_path / "a.py").write_text(f"from cuda.bindings import nvml\n{text}")
    assert [one["name"] for one in findings("12.9", "13.3", "--used-in", tmp_path, *options)] == [
        name
    ]


def test_a_type_that_a_used_function_takes(tmp_path):
    """cuGraphAddNode takes CUgraphNodeParams, which holds the struct that grew."""
    text = "cuInit(0);\ncuGraphAddNode(&n, g, 0, 0, 0, p);\np->host.fn = f;"
    assert used(tmp_path, "a.c", text, "13.1", "13.2") == {
        "layout-changed CUDA_HOST_NODE_PARAMS_v2": [2]
    }


def test_an_enumerator(tmp_path):
    found = used(tmp_path, "a.py", "\ntarget = driver.CUjit_target.CU_TARGET_COMPUTE_101A")
    assert found == {"enumerator-removed CU_TARGET_COMPUTE_101A": [2]}


def test_headers_of_ones_own(tmp_path):
    text = "typedef struct {{ int a; int {}; }} box; int put(box *b); int other({});"
    old = write_header(tmp_path / "old", text.format("width", "int"))
    new = write_header(tmp_path / "new", text.format("breadth", "long"))
    (tmp_path / "a.c").write_text("box b;\nb.a = 1;\nb.width = 2;\nput(&b);")
    [finding] = findings(old, new, "--header", "api.h", "--used-in", tmp_path / "a.c")
    assert finding["rule"] == "member-renamed"
    assert [line["line"] for line in finding["used"]] == [3]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "src").mkdir()
    text = "cuCtxCreate(0, 0)\nCU_JIT_NUM_OPTIONS\nnvJitLinkCreate\ncuTensorMapEncodeTiled()\n"
    (tmp_path / "src/a,b.py").write_text(text)
    (tmp_path / "src/fine.py").write_text("cuInit(0)")
    return lambda *more: run("diff", "12.9", "13.0", "--used-in", *more, cwd=tmp_path)


@pytest.mark.parametrize("level, count", [("break", 2), ("review", 3), ("ok", 4)])
def test_all_forms_say_the_same(project, level, count):
    def report(form):
        result = project("src", "--show", level, "--format", form)
        assert result.returncode == 1
        return result.stdout

    parsed = json.loads(report("json"))
    expected = [(one["rule"], str(one["used"][0]["line"])) for one in parsed["findings"]]
    assert (len(expected), parsed.get("hidden", 0)) == (count, 4 - count)
    patterns = {
        "text": r"^\w+ ([a-z-]+) .*\n(?:    (?:old|new) .*\n)*    used src/a,b.py:(\d+)",
        "markdown": r"^- \*\*([a-z-]+)\*\* .*\n(?:  - (?:old|new) .*\n)*  - used src/a,b.py:(\d+)",
    }
    for form, pattern in patterns.items():
        assert re.findall(pattern, report(form), re.MULTILINE) == expected
    annotations = re.findall(r"::(\w+) file=src/a%2Cb.py,line=(\d+),title=(\S+)", report("github"))
    assert [(rule, line) for _, line, rule in annotations] == expected
    assert [kind for kind, _, _ in annotations] == ["error", "error", "warning", "notice"][:count]


def test_only_what_is_used_fails(project):
    result = project("src/fine.py")
    assert result.returncode == 0
    assert result.stdout.splitlines() == [
        "Searched 1 file and found 1 name of the headers.",
        "CUDA 12.9 to CUDA 13.0: 0 break, 0 review, 0 ok",
    ]
    assert project("src", "--exclude", "a,*").returncode == 0


def test_hidden_findings_still_fail(tmp_path):
    (tmp_path / "a.c").write_text("CU_JIT_NUM_OPTIONS")
    options = ("--used-in", tmp_path, "--show", "break", "--fail-on", "review")
    assert run("diff", "12.9", "13.0", *options).returncode == 1


def test_an_accepted_finding_that_is_not_used_is_not_stale(project, tmp_path):
    (tmp_path / "known").write_text("format 1\nsymbol-changed cuCtxCreate: handled\n")
    assert project("src/fine.py", "--accept", "known").returncode == 0


def test_paths_that_give_nothing_to_search_are_refused(project, tmp_path):
    (tmp_path / "empty").mkdir()
    assert_refused(project("src", "scr"), "scr", "No such file")
    assert_refused(project("empty"), "cubind-gen", "there is no Python")
    assert "--used-in" in output("diff", "--help")


def test_a_variable_of_ones_own_header(tmp_path):
    header = "struct limits { int a%s; };\nextern struct limits now;\nextern int kept%s;"
    old = write_header(tmp_path / "old", header % ("", ", gone, unused"))
    new = write_header(tmp_path / "new", header % (", b", ""))
    (tmp_path / "a.c").write_text("f(kept);\nf(gone);\ng(&now);")
    found = findings(old, new, "--header", "api.h", "--used-in", tmp_path / "a.c")
    lines = {summarize([one])[0]: [line["line"] for line in one["used"]] for one in found}
    assert lines == {"variable-removed gone": [2], "layout-changed limits": [3]}
