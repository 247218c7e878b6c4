"""Headers as people have them: layouts, encodings, and damage."""

import re
import shutil

import pytest

from gen import (
    HEADERS,
    MANIFESTS,
    REQUIRED_HEADERS,
    TOOLKIT,
    assert_refused,
    copy_headers,
    manifest_of,
    output,
    real_header,
    run,
    run_api,
    with_includes,
    write_header,
)

WHEELS = {"nvrtc.h": "cuda_nvrtc", "nvJitLink.h": "nvjitlink"}


@pytest.fixture(scope="module")
def expected():
    return output("api", "--include", TOOLKIT)


def test_the_committed_manifest_is_that_of_the_headers(expected):
    path = MANIFESTS / f"{expected.split()[-1]}.txt"
    if not path.exists():
        pytest.skip("this toolkit's release has no manifest")
    assert expected == path.read_text()


@pytest.mark.parametrize(
    "layout",
    [
        ".",
        "include",
        "targets/x86_64-linux/include",
        "nvidia/cu13/include",
        "nvidia/{}/include",
        "{}/include",
        "lib/python3.12/site-packages/nvidia/{}/include",
    ],
)
def test_layouts(tmp_path, expected, layout):
    root = tmp_path / 'a "toolkit" [it\'s] *here* é'
    (root / "include").mkdir(parents=True)
    for name in with_includes(tuple(HEADERS)):
        path = root / layout.format(WHEELS.get(name, "cuda_runtime")) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(real_header(name), path)
    assert output("api", "--include", f"{root}/") == expected


@pytest.mark.parametrize("place", ["my.h", "include/my.h"])
@pytest.mark.parametrize("stranger", ["vendor/include", "vendor/v1/include"])
def test_other_folders_below_are_not_searched(tmp_path, place, stranger):
    for name, text in (
        (place, "#include <stdlib.h>\nint mine(size_t n);\n"),
        (f"{stranger}/stdlib.h", "#error not this one\n"),
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert "function mine " in output("api", "--include", tmp_path, "--header", "my.h")


def test_a_real_header_that_is_named_first_wins_over_its_stand_in(tmp_path):
    (tmp_path / "GL").mkdir()
    (tmp_path / "GL/gl.h").write_text("void glReal(void);\n")
    assert "function glReal " in output("api", "--include", tmp_path, "--header", "GL/gl.h")


def test_several_folders_are_searched_in_order(tmp_path, expected):
    folders = [real_header(name).parent for name in HEADERS]
    shadowed = copy_headers(tmp_path, lambda _: b"#error not this one\n")
    assert output("api", "--include", *folders, "--include", shadowed) == expected


def test_two_toolkits_under_one_root_are_refused(tmp_path):
    copy_headers(tmp_path / "nvidia/cu13/include")
    second = copy_headers(tmp_path / "nvidia/cuda_runtime/include")
    result = run("api", "--include", tmp_path, "--header", "cuda.h")
    assert_refused(result, second / "cuda.h", "there is also")


def test_a_byte_order_mark_and_crlf(tmp_path, expected):
    copy_headers(tmp_path, lambda content: b"\xef\xbb\xbf" + re.sub(rb"\r?\n", b"\r\n", content))
    assert output("api", "--include", tmp_path) == expected


def test_the_environment_changes_nothing(tmp_path, expected):
    (tmp_path / "stdlib.h").write_text("#error not this one\n")
    copy_headers(tmp_path / "-headers")
    environment = {"LC_ALL": "tr_TR.UTF-8", "CPATH": str(tmp_path), "C_INCLUDE_PATH": str(tmp_path)}
    assert output("api", "--include=-headers", cwd=tmp_path, env=environment) == expected


def test_a_missing_header_or_folder(tmp_path):
    (copy_headers(tmp_path) / "nvrtc.h").unlink()
    assert_refused(run("api", "--include", tmp_path), "nvrtc.h", f"no such header in {tmp_path}")
    assert_refused(run("api", "--include", tmp_path / "x"), tmp_path / "x", "no such folder")


@pytest.mark.parametrize(
    "text, message",
    [
        ("unknown f(void);", "unknown type name"),
        ('#include "absent.h"', "'absent.h' file not found"),
        ("#error stop", "stop"),
        ("_Complex int f(void);", "not supported"),
        ("int a;\0", "NUL"),
    ],
)
def test_an_error_is_located(tmp_path, text, message):
    assert_refused(run_api(tmp_path, f"int fine(void);\n{text}"), f"{tmp_path}/api.h:2", message)


def test_a_guarded_header_cut_at_any_byte_is_refused(tmp_path):
    text = "/* c */\n#ifndef G\n#define G\nenum { A };\nint f(int a); // d\n#endif"
    for length in range(len(text)):
        (tmp_path / "api.h").write_text(text[:length])
        result = run("api", "--include", tmp_path, "--header", "api.h")
        assert_refused(result, tmp_path / "api.h", "")


@pytest.mark.parametrize("end", ["extern", "typedef int", "int g(int a,", "struct s { int a;"])
def test_an_unfinished_declaration_does_not_run_into_the_next_header(tmp_path, end):
    (write_header(tmp_path, f"int f(void);\n{end}") / "next.h").write_text("int h(void);\n")
    result = run("api", "--include", tmp_path, "--header", "api.h", "--header", "next.h")
    assert_refused(result, f"{tmp_path}/api.h:2", "")


@pytest.mark.parametrize("name", REQUIRED_HEADERS)
def test_a_real_header_cut_short_is_refused(tmp_path, name):
    whole = (copy_headers(tmp_path, names=REQUIRED_HEADERS) / name).read_bytes()
    guard, end = whole.index(b"#ifndef"), whole.rindex(b"#endif")
    for length in (0, guard, whole.index(b";\n", end // 2) + 2, end // 3, end):
        (tmp_path / name).write_bytes(whole[:length])
        assert_refused(run("api", "--include", tmp_path), tmp_path / name, "")


def test_comments_reach_no_manifest(tmp_path):
    noise = "m4_syscmd(`true') dnl [| |] \\\""
    noisy = f"/* {noise} */\nint f(int dnl); // {noise} */"
    assert manifest_of(tmp_path, noisy) == manifest_of(tmp_path, "int f(int dnl);")


@pytest.mark.parametrize("own", ["#define create create_v2", "#define API_VERSION 2", ""])
def test_a_header_that_only_includes_another_is_refused(tmp_path, own):
    for side, parameters in (("old", "int a"), ("new", "int a, int b")):
        write_header(tmp_path / side, f'#include "inner.h"\n{own}')
        (tmp_path / side / "inner.h").write_text(f"int create_v2({parameters});\n")
    compare = ("diff", tmp_path / "old", tmp_path / "new", "--header", "api.h")
    for command in (compare, ("api", "--include", tmp_path / "old", "--header", "api.h")):
        assert_refused(run(*command), "api.h", "nothing would be compared.*--header inner.h")
    result = run(*compare, "--header", "inner.h")
    assert result.returncode == 1
    assert "break signature-changed create" in result.stdout
