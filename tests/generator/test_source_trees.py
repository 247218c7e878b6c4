"""Which files `needs` and `diff --used-in` read, and the files that must not stop them."""

import json
import os
import random
import re
import resource

import pytest

from gen import output, run

SOURCE = "# Größe\nimport x\ncuGreenCtxCreate()\n"


def places(folder, *options):
    report = json.loads(output("needs", ".", "--format", "json", *options, cwd=folder))
    return [(line["file"], line["line"]) for need in report["needs"] for line in need["added"]]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_files_as_people_save_them(tmp_path):
    text = f"cuGreenCtxCreate\n{SOURCE}"
    files = {
        f"{encoding} {ending}.py": text.replace("\n", line_end).encode(encoding)
        for encoding in ("utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-32")
        for ending, line_end in {"LF": "\n", "CRLF": "\r\n", "CR": "\r"}.items()
    }
    write(tmp_path, files)
    assert sorted(places(tmp_path)) == [(name, line) for name in sorted(files) for line in (1, 4)]


def test_odd_files_hide_nothing_in_the_others(tmp_path):
    odd = {
        "a/noise.c": random.Random(0).randbytes(1 << 20),
        "a/open_string.py": "'''",
        "a/open_comment.c": "/*",
        "a/one_line.cpp": "x" * (1 << 22) + "(" * 100_000 + ".a" * 100_000,
        "a/empty.py": "",
    }
    write(tmp_path, {**odd, "z.py": SOURCE})
    with open(tmp_path / "a/huge.h", "wb") as huge:
        huge.truncate(1 << 32)
    os.mkfifo(tmp_path / "a/pipe.py")
    (tmp_path / "a/circle").symlink_to(tmp_path)
    (tmp_path / "a/dangling.py").symlink_to("nowhere")
    assert places(tmp_path) == [("z.py", 3)]


def test_a_name_that_is_not_utf_8_gives_valid_json(tmp_path):
    write(tmp_path, {os.fsdecode(b"caf\xe9.py"): SOURCE})
    assert places(tmp_path) == [("caf\ufffd.py", 3)]


def test_which_files_are_read(tmp_path):
    read = ["K.CU", "lib/a.cuh", "lib/a.pxd", "lib/a.pyi", "lib/b.cu.jinja"]
    passed_over = ["README.md", "a.so", ".git/a.py", "env/lib/a.py", "third_party/a.c", "a_pb2.py"]
    write(tmp_path, dict.fromkeys(read + passed_over, SOURCE) | {"env/pyvenv.cfg": ""})
    write(
        tmp_path, {"tool": f"#!/usr/bin/env python3\n{SOURCE}", "vector": f"// -*- C++\n{SOURCE}"}
    )
    found = places(tmp_path, "--exclude", "third_party/", "--exclude", "*_pb2.py")
    assert sorted(name for name, _ in found) == [*read, "tool", "vector"]


@pytest.mark.parametrize(
    "pattern, roots",
    [
        ("./third_party", ["."]),
        ("./third_party/", ["{}"]),
        ("./third_party", ["src", "./third_party"]),
        ("third_party//", ["../p"]),
        ("../p/third_party", ["."]),
        ("{}/third_party", ["."]),
        ("./th*", ["../p"]),
    ],
)
def test_a_path_is_excluded_however_it_is_spelt(tmp_path, pattern, roots):
    project = tmp_path / "p"
    write(project, {"src/a.py": "cuInit", "third_party/a.py": SOURCE})
    words = [word.format(project) for word in (*roots, "--exclude", pattern)]
    result = run("needs", *words, "--at-most", "12.0", cwd=project)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_pattern_with_a_dot_is_for_one_place_and_one_without_for_any(tmp_path):
    write(tmp_path, dict.fromkeys(["a/b/x.py", "src/a/b/x.py", "z.py"], SOURCE))
    assert places(tmp_path, "--exclude", "./a/b") == [("src/a/b/x.py", 3), ("z.py", 3)]
    assert places(tmp_path, "--exclude", "a/b") == [("z.py", 3)]
    result = run("needs", ".", "--exclude", "c", cwd=tmp_path)
    assert "warning: --exclude c matches nothing" in result.stderr


COMMANDS = [("needs",), ("diff", "12.9", "13.0", "--used-in")]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_form_says_how_much_was_searched(tmp_path, command):
    write(tmp_path, {"a.py": "cuInit(0); cuInit(0); cuMemFree(p)", "b.c": ""})
    with open(tmp_path / "huge.h", "wb") as huge:
        huge.truncate(1 << 32)
    for form in ("text", "markdown", "github"):
        summary = "Searched 2 files and found 2 names of the headers; 1 more could not be read.\n"
        assert summary in output(*command, tmp_path, "--format", form)
    report = json.loads(output(*command, tmp_path, "--format", "json"))
    assert report["searched"] == {"files": 2, "unread": 1, "names": 2}


NAMES = ["a\n::error::b", "::error::b", "##[error]", "\x1b[2J", "a\rb", "1. a", "- a", "    a"]
NAMES += ["a\u2028b", "a\x9bb", "`<b>*", "www.a.org"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("form", ["text", "markdown", "github", "json"])
def test_the_name_of_a_file_stays_text(tmp_path, command, form):
    def report(folder, names):
        write(folder, {f"{name}.py": "nvrtcGetNVVM" for name in names})
        for name in names:
            with open(folder / f"{name}.h", "wb") as unreadable:
                unreadable.truncate(1 << 32)
        result = run(*command, ".", "--format", form, cwd=folder)
        return result.stdout, result.stdout + result.stderr

    shown, everything = report(tmp_path / "odd", NAMES)
    _, plain = report(tmp_path / "plain", range(len(NAMES)))
    assert len(everything.splitlines()) == len(plain.splitlines())
    assert everything.replace("\n", "").isprintable() and "##[" not in everything
    commands = re.compile(r"^\s*::", re.MULTILINE)
    assert len(commands.findall(everything)) == len(commands.findall(plain))
    if form == "markdown":
        assert not re.search(r"^ *- (\d+\. |- | )|(?<!\\)<b|www\.", shown, re.MULTILINE)
    if form == "json":
        assert {json.loads(name) for name in re.findall(r'"file": ("[^"]*\.py")', shown)} == {
            f"{name}.py" for name in NAMES
        }


def seconds_for(folder):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    for command in COMMANDS:
        assert run(*command, folder).returncode in (0, 1)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def test_twenty_thousand_files_take_seconds(tmp_path):
    text = "def f(x):\n    return driver.cuMemAlloc(x.size)  # a comment\n" * 12
    write(tmp_path, {f"{i // 100}/{i}.py": text for i in range(20_000)})
    assert seconds_for(tmp_path) < 20


def test_no_repeated_construct_takes_quadratic_time(tmp_path):
    """Each file would take minutes if its time grew with the square of its size."""
    pieces = {
        "stars.py": "from cubind.nvvm import *\nname{0}\n",
        "one_line.py": "cuInit(0), cuMemFree(p{0}), ",
        "fields.py": 'f"{{',
        "conditions.c": "#if CUDA_VERSION > {0}\n",
        "calls.c": "cuCtxCreate({0}, ",
        "members.c": "cudaDeviceProp p{0}; p{0}.major; q.clockRate;\n",
        "pastes.c": "#define M{0}(x) P{0}_##x\nM{0}(cuInit)\n",
        "comments.c": '/**/R"(a)"',
    }
    write(tmp_path, {k: "".join(map(one.format, range(40_000))) for k, one in pieces.items()})
    assert seconds_for(tmp_path) < 10
