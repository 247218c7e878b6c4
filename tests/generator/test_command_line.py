import re
import subprocess

import pytest

from gen import GENERATOR, ROOT, TOOLKIT, assert_refused, output, run

COMMANDS = ("generate", "api", "diff", "needs", "explain")


def test_help():
    overview = output("--help")
    for command in COMMANDS:
        assert f"cubind-gen {command} " in overview
        assert re.findall(r"cubind-gen (\w+)", output(command, "--help")) == [command]


def test_the_version_is_the_packages():
    source = (ROOT / "bindings/cubind/__init__.py").read_text()
    version = re.search(r'__version__.* = "(.*)"', source)[1]
    assert output("--version") == f"cubind-gen {version}\n"


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "no command given"),
        ("compare", "no command is called 'compare'"),
        ("api", "api needs --include DIR"),
        ("api --include", "--include needs a value"),
        ("api --include . --strict", "api has no option --strict"),
        ("api --include . --header a.h extra", "unexpected argument 'extra'"),
        ("api --include . --header a>b", "not a header's name"),
        ("generate --include .", "generate needs --out DIR"),
        ("generate --include . --out=", "--out needs a value"),
        ("generate --include . --out a --out b", "given twice"),
        ("generate --include . --out a --strict=yes", "has no option --strict=yes"),
        ("diff one", "too few arguments"),
        ("diff one two three", "unexpected argument 'three'"),
        ("diff one two --format xml", "not 'xml'"),
        ("diff one two --fail-on break|review", "not 'break"),
        ("explain --include .", "too few arguments"),
    ],
)
def test_misuse(tmp_path, words, message):
    assert_refused(run(*words.split(), cwd=tmp_path), "cubind-gen", message)


def test_output_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        command = [GENERATOR, "api", "--include", TOOLKIT]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert "cannot write the output" in result.stderr
