"""`needs`. The releases were read from NVIDIA's headers."""

import json
import re

import pytest

from gen import RELEASES, assert_refused, run


@pytest.fixture
def needs(tmp_path):
    def on(text, *options, name="a.py"):
        (tmp_path / name).write_text(text)
        return run("needs", name, *options, cwd=tmp_path)

    return on


def parsed(result):
    return {need["library"]: need for need in json.loads(result.stdout)["needs"]}


def reasons(need, kind="added"):
    return [(reason["line"], reason["name"], reason["release"]) for reason in need[kind]]


def test_each_library_has_its_own_release(needs):
    text = """from cuda.bindings import driver, nvfatbin, nvjitlink, nvrtc
driver.cuInit(0)
driver.cuGraphNodeSetParams()
driver.cuGreenCtxCreate()
nvjitlink.InputType.ANY
nvfatbin.create([], 0)
nvrtc.nvrtcVersion()
"""
    assert needs(text).stdout == (
        "driver needs CUDA 12.4\n"
        "    a.py:4: cuGreenCtxCreate was added in 12.4\n"
        "nvfatbin needs CUDA 12.4\n"
        "    a.py:6: nvFatbinCreate was added in 12.4\n"
        "nvjitlink needs CUDA 12.4\n"
        "    a.py:5: NVJITLINK_INPUT_ANY was added in 12.4\n"
        "nvrtc needs CUDA 12.0, the oldest that is known\n"
        "Searched 1 file and found 7 names of the headers.\n"
    )


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.py", "p = driver.CUmemPoolProps()\np.usage = 1"),
        ("a.py", "driver.CUmemPoolProps(\n  usage=1)"),
        ("a.py", "def f(p: driver.CUmemPoolProps):\n  p.usage = 1"),
        ("a.py", "self.p = CUmemPoolProps()\nself.p.usage = 1"),
        ("a.pyx", "cdef cydriver.CUmemPoolProps p\np.usage = 1"),
        ("a.c", "void f(CUmemPoolProps const *p) {\n p->usage = 1; }"),
        ("a.c", "CUmemPoolProps all[2];\nall[i].usage = 1;"),
        ("a.c", "CUmemPoolProps p = {\n .usage = 1 };"),
        ("a.cpp", "CUmemPoolProps p{};\np.usage = 1;"),
        ("a.c", "CUmemPoolProps other, p;\np.usage = 1;"),
    ],
)
def test_a_member_that_is_newer_than_its_struct(needs, name, text):
    need = parsed(needs(text, "--format", "json", name=name))["driver"]
    assert reasons(need) == [(2, "CUmemPoolProps.usage", "12.6")]


@pytest.mark.parametrize(
    "text, member",
    [
        ("p = CUmemPoolProps()\nargs.usage = memory.usage", None),
        ("cuInit(0)\nself.maxSize = 1", None),
        ("cuMemPoolCreate(make())\nprops.maxSize = 1", "CUmemPoolProps.maxSize"),
        (
            "a = check(cuStreamGetAttribute(s, k))\nb = a.syncPolicy, a.sharedMemCarveout",
            "CUlaunchAttributeValue.sharedMemCarveout",
        ),
    ],
)
def test_a_member_of_a_variable_without_a_declared_type(needs, text, member):
    need = parsed(needs(text, "--format", "json"))["driver"]
    assert [name for _, name, _ in reasons(need)] == ([member] if member else [])


@pytest.mark.parametrize(
    "text, name, release",
    [
        ("nvml.device_read_write_prm_v1(d, data)", "nvmlDeviceReadWritePRM_v1", "13.0"),
        ("nvml.device_get_nvlink_info(d)", "nvmlDeviceGetNvLinkInfo", "13.0"),
        (
            "info = nvml.PlatformInfo_v2()\ninfo.chassis_serial_number",
            "nvmlPlatformInfo_v2_t.chassisSerialNumber",
            "12.8",
        ),
    ],
)
def test_nvmls_names_in_python(needs, text, name, release):
    assert reasons(parsed(needs(text, "--format", "json"))["nvml"])[-1][1:] == (name, release)


def test_a_name_that_a_later_release_removed(needs):
    result = needs("nvrtc.nvrtcGetNVVM(p, out)", "--at-most", "12.0")
    assert result.returncode == 0
    assert "a.py:1: nvrtcGetNVVM was removed in 13.0" in result.stdout


def test_names_that_no_one_release_has(needs):
    result = needs("nvrtcGetNVVM\nnvrtcGetTileIR")
    assert result.stdout.startswith("nvrtc needs CUDA 13.2, but no release has all the names\n")
    result = needs("nvrtcGetNVVM\nnvrtcGetTileIR", "--at-most", "13.5", "--format", "json")
    assert result.returncode == 1 and parsed(result)["nvrtc"]["conflict"]


@pytest.mark.parametrize(
    "at_most, status, lines",
    [("12.1", 1, [1, 2]), ("12.3", 1, [2]), ("12.4", 0, [2]), ("12.10", 0, [2])],
)
def test_at_most_names_every_line_that_is_too_new(needs, at_most, status, lines):
    result = needs("cuGraphAddNode\ncuGreenCtxCreate", "--at-most", at_most, "--format", "json")
    assert result.returncode == status
    assert [line for line, _, _ in reasons(parsed(result)["driver"])] == lines


@pytest.mark.parametrize("at_most, message", [("12", "such as 12.4"), ("11.8", RELEASES[0])])
def test_a_limit_that_cannot_be_checked_is_refused(needs, at_most, message):
    assert_refused(needs("cuInit(0)", "--at-most", at_most), "cubind-gen", message)


def test_all_forms_say_the_same(needs):
    def report(form):
        return needs("cuGreenCtxCreate\nnvrtcGetNVVM", "--at-most", "12.2", "--format", form).stdout

    expected = ["cuGreenCtxCreate was added in 12.4", "nvrtcGetNVVM was removed in 13.0"]
    for form in ("text", "markdown", "github"):
        shown = report(form)
        assert re.findall(r"\w+ was .*", shown) == expected
        assert "driver needs CUDA 12.4, which is later than 12.2" in shown
    assert re.findall(r"::(\w+) file=a.py,line=(\d)", shown) == [
        ("error", "1"),
        ("warning", "2"),
    ]


def test_code_without_cuda(needs):
    result = needs("print('cuInit', GLuint)", "--at-most", "12.0")
    assert result.returncode == 0
    assert result.stdout.splitlines() == [
        "No name of a CUDA library is used.",
        "Searched 1 file and found 0 names of the headers.",
    ]


def test_only_python_takes_a_struct_from_another_file(tmp_path):
    (tmp_path / "make.c").write_text("CUmemPoolProps props;")
    (tmp_path / "other.c").write_text("int f(struct limits *l) { return l->maxSize; }")
    (tmp_path / "use.py").write_text("def f(props): return props.maxSize")
    [reason] = parsed(run("needs", ".", "--format=json", cwd=tmp_path))["driver"]["added"]
    assert reason["file"] == "use.py"


IMPORT_SAFE = "from cubind.safe import driver as cu\n"
CALLS = [
    ("a.c", "cuCtxCreate(&c, NULL, 0, device);", "13.0"),
    ("a.c", "cuCtxCreate(&c, flags(1, 2), all[0]);", "12.0"),
    ("a.cu", 'CHECK(cuCtxCreate(&c,\n &(T){1, 2}, /* , */ ",", d));', "13.0"),
    ("a.cpp", "cuCtxCreate(&c, flags<1, 2>(), d);", "12.0"),
    ("a.c", "#define MAKE(...) cuCtxCreate(&c, 0, 0, __VA_ARGS__)", "12.0"),
    ("a.c", "GUARDED(cuCtxCreate, (&c, NULL, 0, device));", "13.0"),
    ("a.c", "cuCtxCreate_v4(&c, NULL, 0, device);", "12.5"),
    ("a.pyx", "cydriver.cuCtxCreate(&c, NULL, 0, device)", "13.0"),
    ("a.py", "driver.cuCtxCreate(None, 0, device)", "13.0"),
    ("a.py", "driver.cuCtxCreate(0, dev=device,)", "12.0"),
    ("a.py", "driver.cuCtxCreate(None, 0, *rest)", "12.0"),
    ("a.py", "library.cuCtxCreate(ctypes.byref(c), 0, device)", "12.0"),
    ("a.py", "driver.cuCtxCreate(None, 0, d) if new else driver.cuCtxCreate(0, d)", "12.0"),
    ("a.py", "driver.cuGraphAddDependencies(g, a, b, None, 1)", "13.0"),
    ("a.py", IMPORT_SAFE + "cu.cuGraphAddDependencies(g, a, b)", "12.0"),
    ("a.py", "driver.cuGraphGetEdges(graph)", "12.0"),
    # cuda_runtime.h has had this overload since 12.2, and the C function since 13.0.
    ("a.cpp", "cudaMemPrefetchAsync(p, n, location, 0, s);", "12.2"),
    ("a.c", "cudaMemPrefetchAsync(p, n, location, 0, s);", "13.0"),
    ("a.cpp", "cudaStreamGetCaptureInfo(s, &status);", "12.0"),
    ("a.c", "PFN_cuGreenCtxCreate_v12040 create;", "12.4"),
    ("a.c", "cuDeviceGetUuid_v2(&u, d); cuCtxGetDevice_v2(&d, c);", "13.0"),
]


def releases_needed(folder, files):
    """The release for each (name, text). It takes one run, since a run reads every release."""
    for number, (name, text) in enumerate(files):
        (folder / f"{number}.{name}").write_text(text)
    found = ["12.0"] * len(files)
    for need in parsed(run("needs", ".", "--at-most=12.0", "--format=json", cwd=folder)).values():
        for reason in need["added"]:
            number = int(reason["file"].split(".")[0])
            found[number] = max(found[number], reason["release"])
    return found


def test_the_number_of_arguments(tmp_path):
    found = releases_needed(tmp_path, [call[:2] for call in CALLS])
    assert [(*call[:2], release) for call, release in zip(CALLS, found, strict=True)] == CALLS


def test_a_call_that_is_too_new_fails(needs):
    result = needs("cuCtxCreate(&c, NULL, 0, device);", "--at-most", "12.9", name="a.c")
    assert result.returncode == 1
    assert "a.c:1: cuCtxCreate with 4 arguments was added in 13.0" in result.stdout


def test_fields_of_f_strings(tmp_path):
    texts = [
        'f"{d["k"]} {driver.cuGreenCtxCreate(a)}"',
        "f'{x:#x} {y!r:>{width}} {{' + driver.cuGreenCtxCreate(a)",
        """f"{x:'>9} {f"{f'{driver.cuGreenCtxCreate(a)}'}"}" """,
        'f"{ {"a": "}"}["a"] }\\N{DASH} {driver.cuGreenCtxCreate(a)}"',
        'rf"\\{driver.cuGreenCtxCreate(a)}"',
    ]
    assert releases_needed(tmp_path, [("a.py", text) for text in texts]) == ["12.4"] * len(texts)


def test_a_check_of_the_version(tmp_path):
    cases = [
        ("#if CUDA_VERSION >= 12040", "12.0"),
        ("#if defined(CUDA_VERSION) && !(CUDA_VERSION / 10 < 1204) && OTHER(1, 2)", "12.0"),
        ("#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ > 1203", "12.0"),
        ("#if CUDART_VERSION < 12040\n#elif OTHER\n#else", "12.0"),
        ("#if 0\n#if 1\n#endif", "12.0"),
        ("#if CUDA_VERSION >= 12020", "12.4"),
        ("#if CUDA_VERSION >= 12040 || OTHER", "12.4"),
        ("#if CUDA_VERSION >= 12040 ? 1 : 1", "12.4"),
        ("#if CUDA_VERSION >= 12040\n#endif\n#ifdef OTHER", "12.4"),
        ("#include <cuda_runtime.h>\n#if CUDA_VERSION < 12040\n#else", "12.4"),
    ]
    files = [("a.cu", f"cuInit(0);\n{condition}\nCUgreenCtx c;\n#endif") for condition, _ in cases]
    assert list(zip(dict(cases), releases_needed(tmp_path, files), strict=True)) == cases


def test_a_name_that_the_project_defines_for_older_releases(tmp_path):
    text = "cuInit(0);\n#if CUDA_VERSION < 12040\ntypedef void *CUgreenCtx;\n#endif\nCUgreenCtx c;"
    assert releases_needed(tmp_path, [("a.cu", text)]) == ["12.0"]


@pytest.mark.parametrize(
    "text, name, was, release",
    [
        ('dlsym(h, "cuGreenCtxCreate");', "cuGreenCtxCreate", "added", "12.4"),
        ("props()->memoryClockRate;", "memoryClockRate", "removed", "13.0"),
        ("cuMemAdvise(p, n, advice, where);", "cuMemAdvise", "changed", "13.0"),
        ("CALL(cuCtxCreate, &c, NULL, 0, d);", "cuCtxCreate", "changed", "13.0"),
    ],
)
def test_what_is_not_certain_is_for_review(needs, text, name, was, release):
    result = needs(text, "--at-most", "12.0", "--format", "json", name="a.c")
    assert result.returncode == 0
    expected = {"name": name, "release": release, "file": "a.c", "line": 1, "was": was}
    assert json.loads(result.stdout)["review"] == [expected]


@pytest.mark.parametrize("form", ["text", "markdown", "github"])
def test_every_form_has_the_reviews(needs, form):
    assert "cuMemAdvise was changed in 13.0" in needs("cuMemAdvise", "--format", form).stdout
