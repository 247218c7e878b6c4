"""Runs mypy on the installed package, as a user's project would."""

import re
import subprocess
import sys
from pathlib import Path

import cubind
from described import LIBRARIES

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = Path(cubind.__file__).parent
SETTINGS = ROOT / "pyproject.toml"
GENERATED_MODULES = [f"cubind.{layer}{name}" for layer in ("", "safe.") for name in LIBRARIES]


def run_module(module, *arguments, **options):
    command = [sys.executable, "-m", module, *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


def type_errors(cache, *arguments):
    """{(file name, line, error code): message}"""
    options = ("--strict", "--config-file", SETTINGS, "--cache-dir", cache)
    result = run_module("mypy", *options, *arguments, cwd=cache)
    found = re.findall(r"^(.*?):(\d+): error: (.*)  \[([\w-]+)\]$", result.stdout, re.MULTILINE)
    assert result.returncode == bool(found), result.stdout + result.stderr
    return {(Path(path).name, int(line), code): message for path, line, message, code in found}
