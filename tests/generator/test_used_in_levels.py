"""What `diff --used-in` is certain of, and what it only asks to have reviewed."""

import pytest

from gen import findings, summarize, write_header

CLOCK = "member-removed cudaDeviceProp.clockRate"
BATCH = "signature-changed cudaMemcpyBatchAsync"
TILED = "type-removed PFN_cuTensorMapEncodeTiled"


def on_last_line(path, text, *operands):
    """Each break and review on the last line, but for changes of layout and of const."""
    path.write_text(text)
    return [
        f"{'review' if line.get('likely') else one['level']} {summarize([one])[0]}"
        for one in findings(*(operands or ("12.9", "13.0")), "--used-in", path.parent)
        for line in one["used"]
        if (line["file"], line["line"]) == (str(path), text.count("\n") + 1)
        and one["level"] != "ok"
        and not one["rule"].startswith(("layout", "alignment", "const-"))
    ]


@pytest.mark.parametrize(
    "name, text, finding",
    [
        ("a.c", "PFN_cuTensorMapEncodeTiled encode;", TILED),
        ("a.c", "#define GET(name) (PFN_##name)find()\nGET(cuTensorMapEncodeTiled);", TILED),
        ("a.cpp", "cudaDeviceProp *props();\nprops()->clockRate;", CLOCK),
        ("a.cpp", "std::vector<cudaDeviceProp> all;\nauto &p = all[0];\np.clockRate;", CLOCK),
        ("a.cpp", "using Props = cudaDeviceProp;\nvoid f(const Props &p) {\np.clockRate;", CLOCK),
        ("a.cpp", "field(&cudaDeviceProp::clockRate);", CLOCK),
        ("a.c", "offsetof(struct cudaDeviceProp, clockRate)", CLOCK),
        ("a.py", "driver.cuDeviceGetUuid_v2(0)", "function-removed cuDeviceGetUuid_v2"),
        ("a.c", "cuCtxCreate_v2(&c, 0, d);", "symbol-changed cuCtxCreate"),
        (
            "a.c",
            "cudaStreamGetCaptureInfo(s, &a, 0, 0, 0, &n);",
            "symbol-changed cudaStreamGetCaptureInfo",
        ),
        ("a.c", "#if CUDA_VERSION >= 12000\nnvrtcGetNVVM(p, b);", "function-removed nvrtcGetNVVM"),
        ("a.c", "#if CUDA_VERSION >= 13000\nnvrtcGetNVVM(p, b);", "function-removed nvrtcGetNVVM"),
        # These two macros are not defined here, so the compiler takes them for 0.
        (
            "a.cu",
            "#include <cuda_runtime.h>\n#if CUDA_VERSION < 13000\ncudaDeviceProp().clockRate",
            CLOCK,
        ),
        ("a.cpp", "#if __CUDACC_VER_MAJOR__ < 13\ncudaDeviceProp p; p.clockRate", CLOCK),
    ],
)
def test_a_break(tmp_path, name, text, finding):
    assert on_last_line(tmp_path / name, text) == [f"break {finding}"]


@pytest.mark.parametrize(
    "name, text, finding",
    [
        ("a.c", 'dlsym(h, "cudaMemcpyBatchAsync");', BATCH),
        ("a.py", "getattr(runtime, 'cudaMemcpyBatchAsync')", BATCH),
        ("a.py", "cuGetProcAddress(b'cuCtxCreate_v2')", "symbol-changed cuCtxCreate"),
        ("a.cpp", "props()->clockRate;", CLOCK),
        ("a.py", "properties['clockRate']", CLOCK),
        ("a.c", "cudaDeviceProp p;\nSHOW(p, clockRate);", CLOCK),
        ("a.c", "cudaDeviceProp p;\nstruct info mine;\nmine.clockRate = 1;", CLOCK),
        ("a.py", 'source = f"""\n{x}\nint f() {{ return p.clockRate; }} g();"""', CLOCK),
        ("a.c", "#define GET(name) (PFN_##name)find()\nALL(cuTensorMapEncodeTiled);", TILED),
        (
            "a.c",
            "#define NVRTC(x) nvrtc ## x\nCALL(GetNVVM)(p, b);",
            "function-removed nvrtcGetNVVM",
        ),
        ("a.c", "cuCtxCreate(&c, NULL, 0, d);", "symbol-changed cuCtxCreate"),
        (
            "a.cpp",
            "cudaStreamGetCaptureInfo(s, &status);",
            "symbol-changed cudaStreamGetCaptureInfo",
        ),
        ("a.c", "cuEventElapsedTime(&t, a, b);", "symbol-changed cuEventElapsedTime"),
        (
            "a.c",
            "cudaDeviceGetAttribute(&v, 96, d);",
            "enumerator-removed cudaDevAttrCooperativeMultiDeviceLaunch",
        ),
        (
            "a.c",
            "#ifndef PFN_cuInit\n#define PFN_cuInit PFN_cuInit_v2000\n#endif\nPFN_cuInit f;",
            "type-removed PFN_cuInit",
        ),
    ],
)
def test_a_review(tmp_path, name, text, finding):
    assert on_last_line(tmp_path / name, text) == [f"review {finding}"]


@pytest.mark.parametrize(
    "text",
    [
        "cuDeviceGetUuid_v2(&uuid, d);",
        "cudaDeviceProp p; cudaGetDeviceCount(&n); p.major;",
        "cudaDeviceProp p;\nint clockRate; cudaDeviceGetAttribute(&clockRate, key, 0);",
        "#if CUDA_VERSION < 13000\nprops()->clockRate; cuCtxCreate(&c, 0, d);",
        "#if CUDA_VERSION >= 13000\ncuCtxCreate(&c, NULL, 0, d);",
        "#ifdef PFN_cuInit\nPFN_cuInit f;",
        "#define GET(name) PFN_##name##_v12000\nGET(cuTensorMapEncodeTiled);",
        "#if CUDA_VERSION < 13000\n#define GET(name) PFN_##name\n#endif\nGET(cuInit);",
        "#error cuCtxCreate is gone",
        "// \\\ncuCtxCreate",
    ],
)
def test_nothing(tmp_path, text):
    assert on_last_line(tmp_path / "a.cu", text) == []


@pytest.mark.parametrize(
    "version, call, expected",
    [
        (12080, "cudaMemcpyBatchAsync(d, s, n, 1, a, i, 1, &f, 0);", [f"break {BATCH}"]),
        (12060, "cuMemAdvise(p, n, advice, device);", ["break symbol-changed cuMemAdvise"]),
        (12060, "cudaDeviceProp p; p.clockRate;", [f"break {CLOCK}"]),
        (13000, "cuMemAdvise(p, n, advice, location);", []),
    ],
)
def test_code_for_a_release_between_the_two(tmp_path, version, call, expected):
    text = f"#if CUDA_VERSION >= {version}\n{call}"
    assert on_last_line(tmp_path / "a.c", text, "12.4", "13.5") == expected


def test_a_macro_whose_text_names_what_changed(tmp_path):
    text = "#define FIRST {}\n#define INDEX(id) (id - FIRST)"
    folders = [write_header(tmp_path / name, text.format(name)) for name in "12"]
    found = on_last_line(tmp_path / "a.c", "INDEX(id);", *folders, "--header", "api.h")
    assert found == ["break value-changed FIRST"]


def test_a_definition_for_another_build_hides_nothing(tmp_path):
    (tmp_path / "hip.h").write_text("#define nvrtcGetNVVM hiprtcGetBitcode")
    found = on_last_line(tmp_path / "a.c", "nvrtcGetNVVM(p, b);")
    assert found == ["break function-removed nvrtcGetNVVM"]


def test_the_layout_is_a_finding_of_its_own(tmp_path):
    (tmp_path / "a.c").write_text("cudaDeviceProp p;\np.major;\np.clockRate;")
    found = findings("12.9", "13.0", "--used-in", tmp_path, "--show", "break")
    lines = {summarize([one])[0]: [line["line"] for line in one["used"]] for one in found}
    assert lines == {CLOCK: [3], "layout-changed cudaDeviceProp": [1]}


@pytest.mark.parametrize(
    "old, new, text, expected",
    [
        (
            "typedef struct a { int x; } t;",
            "typedef struct b { int x; } t;",
            "struct a v;",
            "type-removed a",
        ),
        (
            "struct s { int x, pad; };",
            "struct s { int x, pad0; };",
            "struct s v;\nv.pad;",
            "member-removed s.pad",
        ),
        (
            "#define LIB_MAX_LINKS 18",
            "#define LIB_MAX_LINKS 36",
            "lib.MAX_LINKS",
            "value-changed LIB_MAX_LINKS",
        ),
    ],
)
def test_in_headers_of_ones_own(tmp_path, old, new, text, expected):
    folders = write_header(tmp_path / "old", old), write_header(tmp_path / "new", new)
    (tmp_path / "src").mkdir()
    path = tmp_path / "src" / ("a.c" if ";" in text else "a.py")
    assert on_last_line(path, text, *folders, "--header", "api.h") == [f"break {expected}"]
