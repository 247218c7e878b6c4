"""The two commands that turn a header into a package."""

import os
import subprocess
import sys
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"


def generate(folder, include, rules, library, *more):
    options = ["--include", include, "--rules", rules, "--library", library, "--out", "project"]
    command = [os.environ["CUBIND_GEN"], "generate", *options, *more]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def pip_install(project, site):
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--target", site, project]
    strict = {"CFLAGS": "-Wall -Wextra -Werror"}
    result = subprocess.run(command, env=os.environ | strict, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
