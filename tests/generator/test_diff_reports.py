"""The forms of a report, exit statuses and accept files."""

import json
import re

import pytest

from gen import MANIFESTS, assert_refused, manifest_of, output, path_of, run, write_header

BASE = "int f(const char *a, const char *b); int g(int n);"
CHANGED = {
    "ok": BASE + "int h(void);",
    "review": BASE.replace("int n", "int count"),
    "break": BASE.replace("const", ""),
}
RELEASE_STEP = (MANIFESTS / "12.9.txt", MANIFESTS / "13.0.txt")


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifests")
    for name, text in {"base": BASE, **CHANGED}.items():
        (folder / name).write_text(manifest_of(folder, text))
    return folder


@pytest.fixture
def accepting(manifests, tmp_path):
    def diff(content, *options):
        (tmp_path / "accept").write_bytes(content.encode())
        operands = manifests / "base", manifests / "break"
        return run("diff", *operands, "--accept", tmp_path / "accept", *options)

    return diff


@pytest.mark.parametrize(
    "options, failing",
    [
        ((), {"break"}),
        (("--fail-on", "break"), {"break"}),
        (("--fail-on=review",), {"break", "review"}),
        (("--fail-on", "never"), set()),
    ],
)
def test_exit_status(manifests, options, failing):
    for level in ("base", *CHANGED):
        result = run("diff", manifests / "base", manifests / level, *options)
        assert (result.returncode, result.stderr) == (int(level in failing), "")


def as_text(report):
    """What the text form must be, given the JSON."""
    lines = []
    for f in report["findings"]:
        lines.append(f"{f['level']} {f['rule']} {path_of(f)}: {f['detail']}")
        for side in ("old", "new"):
            if f[side]:
                lines.append("    {} {file}:{line}: {declaration}".format(side, **f[side]))
        if f["accepted"]:
            lines.append(f"    accepted: {f['accepted']}")
    return lines + ["stale {rule} {name}: {file}:{line}".format(**e) for e in report["stale"]]


def markdown_as_text(markdown):
    heading, *body = filter(None, markdown.splitlines())
    lines = []
    for line in body:
        if line.startswith("### "):
            level = line[4:]
            continue
        line = re.sub(r"^- \*\*(.*?)\*\*", rf"{level} \1", line).replace("  - ", "    ", 1)
        lines.append(re.sub(r"\\(.)|`([^`]*)`", lambda match: match[1] or match[2], line))
    return [*lines, heading.removeprefix("## ")]


def test_all_forms_say_the_same(tmp_path):
    accept = tmp_path / "accept"
    accept.write_text(
        "format 1\n"
        'function-removed nvrtcGetNVVM: *we* use `LTO` <b>"IR"</b> | _only_ \\ é\n'
        "function-removed cuInit: never happened\n"
    )
    text, as_json, markdown = (
        run("diff", *RELEASE_STEP, "--accept", accept, "--format", form).stdout
        for form in ("text", "json", "markdown")
    )
    report = json.loads(as_json)
    levels = [f["level"] for f in report["findings"] if not f["accepted"]]
    counts = ", ".join(f"{levels.count(level)} {level}" for level in ("break", "review", "ok"))
    expected = [*as_text(report), f"CUDA 12.9 to CUDA 13.0: {counts}, 1 accepted, 1 stale"]
    assert report["format"] == 1
    assert text.splitlines() == expected
    assert markdown_as_text(markdown) == expected
    assert r"\*we\* use \`LTO\` \<b\>" in markdown


def test_json_is_valid_whatever_the_path(tmp_path):
    old = write_header(tmp_path / 'a "b" \\ \t \udcff é', BASE)
    new = write_header(tmp_path / "new", CHANGED["review"])
    report = output("diff", old, new, "--header", "api.h", "--format", "json")
    [finding] = json.loads(report.encode())["findings"]
    assert finding["old"]["file"] == f"{old}/api.h".replace("\udcff", "\ufffd")


@pytest.mark.parametrize(
    "entries, status",
    [
        ("const-lost f.a: one\nconst-lost f.b: two", 0),
        ("const-lost f: all of its parameters", 0),
        ("const-lost f.a: only one", 1),
        ("", 1),
    ],
)
def test_accepted_findings_do_not_fail(accepting, entries, status):
    result = accepting(f"# why\nformat 1\n\n{entries}")
    assert (result.returncode, result.stderr) == (status, "")
    assert result.stdout.count("const-lost") == 2


def test_accept_file_from_windows(accepting):
    result = accepting("\ufeffformat 1\r\n\tconst-lost  f : see #12: fine \r\n", "--format", "json")
    assert result.returncode == 0
    assert {f["accepted"] for f in json.loads(result.stdout)["findings"]} == {"see #12: fine"}


@pytest.mark.parametrize("stale", ["const-lost g", "const-gained f", "const-lost f.c"])
def test_a_stale_entry_fails(accepting, tmp_path, stale):
    result = accepting(f"format 1\nconst-lost f: known\n{stale}: old\n", "--fail-on", "never")
    assert result.returncode == 1
    assert result.stderr.startswith(f"{tmp_path}/accept:3:1: error: stale entry")


@pytest.mark.parametrize(
    "content, line, message",
    [
        ("", 1, "starts with the line 'format 1'"),
        ("const-lost f: x", 1, "starts with the line 'format 1'"),
        ("format 2", 1, "not format 2"),
        ("format 1\nconst-lost f", 2, "a reason"),
        ("format 1\nconst-lost f:  ", 2, "a reason"),
        ("format 1\nconst-lost: x", 2, "expected a name"),
        ("format 1\nconst-lust f: x", 2, "no rule is called 'const-lust'"),
        ("format 1\nconst-lost f: x\nconst-lost f: y", 3, "also on line 2"),
        ("format 1\nconst-lost f: \0", 2, "NUL"),
    ],
)
def test_bad_accept_file(accepting, tmp_path, content, line, message):
    assert_refused(accepting(content), f"{tmp_path}/accept:{line}", message)
