"""What `api` writes, and what the reader makes of it."""

import re

import pytest

from described import LIBRARIES
from gen import (
    MANIFESTS,
    RELEASES,
    ROOT,
    TOOLKIT,
    assert_refused,
    check_syntax,
    findings,
    output,
    run,
)
from standin.toolchain import include_folders

FIXTURES = ROOT / "tests/generator/fixtures"
GOLDEN = ROOT / "tests/generator/golden/shapes.txt"


def test_every_shape_of_declaration():
    assert output("api", "--include", FIXTURES, "--header", "shapes.h") == GOLDEN.read_text()


def test_a_manifest_reads_back_as_its_header():
    assert findings(GOLDEN, FIXTURES) == []


def test_each_declaration_reads_back_as_it_was_written(tmp_path):
    (tmp_path / "empty").write_text("format 1\nheader shapes.h\nversion unknown\n")
    found = findings(tmp_path / "empty", GOLDEN)
    read = {f["name"]: f["new"]["declaration"] for f in found if f["rule"] == "function-added"}
    written = re.findall(r"^(?:function|inline) ([^ :]+).*?: (.*)", GOLDEN.read_text(), re.M)
    assert read == dict(written)


@pytest.mark.parametrize("release", RELEASES)
def test_committed_manifests_are_sorted_and_hold_no_paths_or_comments(release):
    first, *facts = (MANIFESTS / f"{release}.txt").read_text().splitlines()
    assert first == "format 2"
    assert facts == sorted(set(facts))
    assert facts[-1] == f"version {release}"
    assert not [fact for fact in facts if re.search(r"[ =]/\w|\\|include/|//", fact)]


def test_the_compiler_agrees_with_the_real_manifest(tmp_path):
    """Every size, alignment, offset, value and prototype, as assertions for the C compiler."""
    manifest = output("api", "--include", TOOLKIT)
    checks = {
        r"((?:struct|union) \w+) .* size=(\d+) align=(\d+)": (
            "sizeof({0}) == {1} && _Alignof({0}) == {2}"
        ),
        r"((?:struct|union) \w+)\.(\w+) offset=(\d+):": "offsetof({0}, {1}) == {2}",
        r"enum \S+\.(\w+) value=(\S+)": "{0} == {1}",
        r"constant (\w+) .*value=(\S+)": "(unsigned long long)({0}) == {1}ull",
        r"function ((?!nvJitLink)\w+) .*?: (.*?)\1(\(.*)": "_Generic(&{0}, {1}(*){2}: 1)",
    }
    headers = [name for library in LIBRARIES.values() for name in library.words["header"]]
    lines = [f"#include <{name}>" for name in ("stddef.h", *headers)]
    for pattern, check in checks.items():
        matches = re.findall(f"^{pattern}", manifest, re.MULTILINE)
        assert len(matches) > 50
        lines += [f'_Static_assert({check.format(*match)}, "");' for match in matches]
    (tmp_path / "check.c").write_text("\n".join(lines) + "\n")
    includes = [f"-I{folder}" for folder in include_folders()]
    check_syntax([tmp_path / "check.c"], "-w", *includes)


@pytest.mark.parametrize(
    "release, count",
    {"12.0": 381, "12.4": 430, "12.9": 453, "13.0": 450, "13.2": 471}.items(),
)
def test_public_names_in_cuda_h(release, count):
    manifest = (MANIFESTS / f"{release}.txt").read_text()
    assert len(re.findall(r"^function \w+ header=cuda\.h ", manifest, re.MULTILINE)) == count


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n\n# a note\n").rstrip(),
        lambda text: "\n".join(["format 2", *reversed(text.splitlines()[1:])]),
    ],
    ids=["windows", "carriage returns", "blanks and comments", "unsorted"],
)
def test_manifests_as_people_have_them(tmp_path, change):
    (tmp_path / "a copy.txt").write_bytes(change(GOLDEN.read_text()).encode())
    assert findings(GOLDEN, tmp_path / "a copy.txt") == []


STRUCT = "struct s header=a.h size=4 align=4\n"


@pytest.mark.parametrize(
    "lines, message",
    [
        ("class x", "no line of a manifest starts with 'class'"),
        ("function", "expected a name"),
        ("constant A header=a.h", "lacks 'value='"),
        ("constant A header=a.h value=1 colour=red", "unexpected 'colour=red'"),
        ("constant A header=a.h value=18446744073709551616", "not a decimal integer"),
        ("constant A header=a%00 value=1", "hexadecimal"),
        ("constant A header=a.h value=1: int A", "takes no declaration"),
        ("constant A header=a.h value=1\nconstant A header=a.h value=2", "also on line 4"),
        ("function f header=a.h symbol=f", "lacks a colon"),
        ("function f header=a.h symbol=f: int f", "not of a function"),
        ("function f header=a.h symbol=f: int g(void)", "of 'g', not of 'f'"),
        ("function f header=a.h symbol=f: int f(int a", r"expected '\)'"),
        ("function f header=a.h symbol=f: thing f(void)", "does not declare the type 'thing'"),
        ("macro M header=a.h", "lacks a colon"),
        ("overload f header=a.h most=1", "lacks 'fewest='"),
        ("inline f: int f(void)", "does not declare the function"),
        ("struct s.a offset=0: int a", "does not define 'struct s'"),
        (STRUCT + "struct s.a offset=-4: int a", "not between"),
        ("typedef t header=a.h: t *t", "nested deeper"),
        ("typedef t header=a.h: int " + "(*" * 100_000 + "t", "nested deeper"),
        ("struct s.a offset=0: struct s a\n" + STRUCT.strip(), "nested deeper"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_line_is_located(tmp_path, lines, message):
    text = f"format 1\nheader a.h\nversion unknown\n{lines}"
    (tmp_path / "bad").write_text(text)
    last_line = len(text.splitlines())
    assert_refused(run("diff", GOLDEN, tmp_path / "bad"), f"{tmp_path}/bad:{last_line}", message)


def test_a_manifest_cut_at_any_line_is_refused(tmp_path):
    lines = GOLDEN.read_text().splitlines(keepends=True)
    for count in range(len(lines)):
        (tmp_path / "cut").write_text("".join(lines[:count]))
        assert_refused(run("diff", GOLDEN, tmp_path / "cut"), tmp_path / "cut", "cut short|format")


def test_operands_that_are_no_manifest(tmp_path):
    (tmp_path / "later").write_text("format 3\n")
    (tmp_path / "wide").write_text(GOLDEN.read_text(), encoding="utf-16")
    for path, message in [
        (tmp_path / "later", "reads up to format 2, not format 3"),
        (tmp_path / "wide", "not a UTF-8 text file"),
        (tmp_path / "absent", "cannot read"),
        (FIXTURES / "shapes.h", "--header"),
    ]:
        assert_refused(run("diff", path, GOLDEN), path, message)
    assert_refused(run("diff", GOLDEN, GOLDEN, "--header", "x.h"), GOLDEN, "not made from x.h")
