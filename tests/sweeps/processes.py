"""Runs code in a new interpreter, for what a process can do only once."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from standin.recorder import PATIENCE

FOLDER = Path(__file__).parent


def run_python(*arguments, path=(), **environment):
    folders = [*path, FOLDER, FOLDER.parent, *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment["PYTHONPATH"] = os.pathsep.join(str(folder) for folder in folders if folder)
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE,
        check=False,
    )


def succeeds(code, **environment):
    """Checks that the code ends with status 0 and nothing on stderr. Gives its output."""
    done = run_python("-c", textwrap.dedent(code), **environment)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr[-2000:]
    return done.stdout
