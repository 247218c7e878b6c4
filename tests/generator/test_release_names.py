"""The releases that the generator carries, and what it needs installed to use them."""

import shutil

import pytest

from gen import (
    GENERATOR,
    MANIFESTS,
    RELEASES,
    REQUIRED_HEADERS,
    TOOLKIT,
    assert_refused,
    copy_headers,
    findings,
    output,
    run,
)

NO_TOOLS = {"PATH": "", "CUBIND_LIBCLANG": "/nowhere/libclang.so"}


@pytest.mark.parametrize("release", RELEASES)
def test_a_name_stands_for_that_manifest(release):
    assert findings(release, MANIFESTS / f"{release}.txt") == []


def test_a_path_of_that_name_wins(tmp_path):
    shutil.copy(MANIFESTS / "13.0.txt", tmp_path / "12.9")
    assert output("diff", "12.9", "13.0", cwd=tmp_path).startswith("CUDA 13.0 to CUDA 13.0: 0 ")


def test_an_unknown_release_lists_the_known_ones():
    assert_refused(run("diff", "12.7", "13.0"), "12.7", ", ".join(RELEASES))


def test_manifests_need_neither_libclang_nor_m4(tmp_path):
    assert "clang" not in output("--dynamic", GENERATOR, program="readelf").lower()
    (tmp_path / "a.py").write_text("cuInit(0)")
    assert output("diff", "12.9", "13.5", "--used-in", tmp_path, env=NO_TOOLS)
    assert output("needs", tmp_path, env=NO_TOOLS)


def test_headers_need_libclang():
    result = run("diff", "12.9", TOOLKIT, env=NO_TOOLS)
    assert_refused(result, "cubind-gen", "needs libclang 14 or later: install")


def test_a_library_that_came_later_is_an_addition():
    found = findings("12.3", "12.4")
    assert {one["level"] for one in found if one["name"].startswith("nvFatbin")} == {"ok"}


def test_a_library_that_a_folder_lacks_is_not_removed(tmp_path):
    copy_headers(tmp_path, names=REQUIRED_HEADERS)
    release = output("api", "--include", tmp_path).split()[-1]
    for operands in ((release, tmp_path), (tmp_path, release)):
        result = run("diff", *operands)
        assert result.stdout.endswith(": 0 break, 0 review, 0 ok\n")
        assert "not compared" in result.stderr and "nvvm.h" in result.stderr
