"""Runs the checkout's scripts, and copies of the checkout, as a user would."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PINS = tomllib.loads((ROOT / "scripts" / "pins.toml").read_text())
CACHE = Path(os.environ.get("CUBIND_CACHE") or ROOT / "build" / "cache").resolve()


def from_make(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set: run this through `make test-install`")
    return Path(os.environ[variable])


def run(*command, status=0, cwd=ROOT, **variables):
    """The command's stdout and stderr. A variable of None is taken out of the environment."""
    merged = {**os.environ, "CUBIND_CACHE": CACHE, **variables}
    child = subprocess.run(
        command,
        cwd=cwd,
        env={name: str(value) for name, value in merged.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert child.returncode == status, child.stdout
    return child.stdout


def script(name, *arguments, **options):
    return run(sys.executable, ROOT / "scripts" / f"{name}.py", *arguments, **options)


def git(folder, *arguments):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    return run("git", *identity, "-c", "commit.gpgsign=false", *arguments, cwd=folder)


def committed_copy(folder):
    """A repository that holds the working tree as it is now."""
    skipped = {".git", *(ROOT / ".gitignore").read_text().replace("/", "").split()}

    def ignore(parent, names):
        return skipped if Path(parent) == ROOT else {"__pycache__"}

    shutil.copytree(ROOT, folder, ignore=ignore)
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Everything")
    return folder
