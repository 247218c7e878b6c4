"""Which files `needs` and `diff --used-in` read, and the files that must not stop them."""

import json
import os
import random
import resource

import pytest

from gen import output

SOURCE = "# Größe\nimport x\ncuGreenCtxCreate()\n"


def places(folder, *options):
    report = json.loads(output("needs", ".", "--format", "json", *options, cwd=folder))
    return [(line["file"], line["line"]) for need in report["needs"] for line in need["added"]]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_as_people_save_it(tmp_path, encoding, line_end):
    text = f"cuGreenCtxCreate\n{SOURCE}".replace("\n", line_end)
    write(tmp_path, {"a.py": text.encode(encoding)})
    assert places(tmp_path) == [("a.py", 1), ("a.py", 4)]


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
    read = ["K.CU", "lib/a.cuh", "lib/a.pxd", "lib/a.pyi"]
    passed_over = ["README.md", "a.so", ".git/a.py", "env/lib/a.py", "third_party/a.c", "a_pb2.py"]
    write(tmp_path, dict.fromkeys(read + passed_over, SOURCE) | {"env/pyvenv.cfg": ""})
    write(tmp_path, {"tool": f"#!/usr/bin/env python3\n{SOURCE}"})
    found = places(tmp_path, "--exclude", "third_party/", "--exclude", "*_pb2.py")
    assert sorted(name for name, _ in found) == [*read, "tool"]


def test_ten_thousand_files_take_seconds(tmp_path):
    text = "def f(x):\n    return driver.cuMemAlloc(x.size)  # a comment\n" * 25
    write(tmp_path, {f"{i // 100}/{i}.py": text for i in range(10_000)} | {"z.py": SOURCE})
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    assert places(tmp_path) == [("z.py", 3)]
    output("diff", "12.0", "13.5", "--used-in", tmp_path, "--fail-on", "never")
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 20
