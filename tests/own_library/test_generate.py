"""What `generate --library` makes of descriptions, good and bad."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

from project import generate

PLAIN = "@my header(my.h) soname(libmy.so)"
STATUS = "typedef enum { MY_OK, MY_BAD } myStatus; myStatus myGetAnswer(int *theAnswer);"


def run(folder, header, rules, library="my", *more):
    (folder / "my.h").write_text(header + "\n")
    (folder / "my.rules").write_text(rules + "\n")
    return generate(folder, ".", "my.rules", library, "--strict", *more)


def stub(folder, result):
    assert result.returncode == 0, result.stderr
    return (folder / "project/python/my/__init__.pyi").read_text()


def assert_compiles(folder, *includes):
    code = folder / "project" / "c"
    folders = (folder, code, code / "generated", sysconfig.get_path("include"), *includes)
    sources = (code / "generated").rglob("*.c")
    flags = ["-fsyntax-only", "-Wall", "-Werror", *(f"-I{path}" for path in folders)]
    subprocess.run(["cc", *flags, *sources], check=True)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "def myGetAnswer() -> tuple[myStatus, int]"),
        ("status(myStatus)", "def myGetAnswer() -> tuple[myStatus, int]"),
        ("status(myStatus) raises(Oops)", "def myGetAnswer() -> int"),
        ("status(myStatus) prefix(my)", "def GetAnswer() -> tuple[Status, int]"),
        ("status(myStatus) snake_case", "def my_get_answer() -> tuple[myStatus, int]"),
        ("status(myStatus) pythonic(my)", "def get_answer() -> int"),
        ("status(myStatus) pythonic(my)", "class myError(Exception)"),
    ],
)
def test_the_choices_of_style_are_separate(tmp_path, words, expected):
    result = run(tmp_path, STATUS, f"{PLAIN} {words}\nmyGetAnswer.theAnswer out")
    assert expected in stub(tmp_path, result)
    assert_compiles(tmp_path)


def test_a_header_may_include_cuda_s(tmp_path):
    header = "#include <cuda.h>\nCUresult my_fill(CUdeviceptr to, CUstream on, CUmodule with);"
    toolkit = Path(os.environ["CUBIND_TOOLKIT"])
    rules = f"{PLAIN} status(CUresult, CUDA_ERROR_INVALID_HANDLE)"
    text = stub(tmp_path, run(tmp_path, header, rules, "my", "--include", toolkit))
    assert "from cubind.driver import CUstream as" in text
    assert "from cubind.driver import CUdeviceptr as" in text
    assert "cuInit" not in text
    assert_compiles(tmp_path, *toolkit.glob("nvidia/*/include"))


@pytest.mark.parametrize("word", ["relaxed", "hook(mine)"])
def test_a_hook_is_refused(tmp_path, word):
    result = run(tmp_path, "void ping(void);", f"{PLAIN}\nping {word}")
    assert result.returncode == 1 and "only for cubind's own libraries" in result.stderr


def test_all_spellings_of_one_pointer_are_one_class(tmp_path):
    header = """typedef struct thing_s thing; typedef thing *thing_t; typedef struct thing_s *other;
                void use(thing *a, const struct thing_s *b, thing_t c, other d, union later *e);"""
    text = stub(tmp_path, run(tmp_path, header, PLAIN))
    assert text.count(": thing_t | _t.Raw") == 4
    assert "other = thing_t" in text
    assert "e: later | _t.Raw" in text


@pytest.mark.parametrize(
    ("rules", "library", "message"),
    [
        (PLAIN, "mine", "no --rules file describes the library 'mine'"),
        ("@my soname(libmy.so)", "my", "my.rules:1:1: error: a library needs the word 'header'"),
        ("@my header(my.h)", "my", "my.rules:1:1: error: a library needs the word 'soname'"),
        ("@my header(my.h, absent.h) soname(x)", "my", "absent.h: error: no such header"),
        (f"{PLAIN} status(int32)", "my", "my.h declares no enum int32"),
        (f"{PLAIN} status(myStatus, MY_WORSE)", "my", "my.h declares no MY_WORSE"),
        (f"{PLAIN} status(late)", "my", "no enumerator of value 0"),
        (f"{PLAIN} raises(Oops)", "my", "'raises' needs a 'status'"),
        (f"{PLAIN} version(MY_VERSION)", "my", "do not define MY_VERSION"),
        (f"{PLAIN} uses(driver)", "my", "without 'uses'"),
        (f"{PLAIN}\n@my soname(other.so)", "my", "already has a rule, on line 1"),
        (f'{PLAIN} title("open)', "my", "expected the closing quote"),
        ("@class header(my.h) soname(x)", "class", "a module cannot be called 'class'"),
    ],
)
def test_a_bad_description_is_refused_and_nothing_is_written(tmp_path, rules, library, message):
    result = run(tmp_path, STATUS + "enum late { FIRST = 1 };", rules, library)
    assert result.returncode == 2
    assert message in result.stderr
    assert not (tmp_path / "project").exists()
