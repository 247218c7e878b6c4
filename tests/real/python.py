"""Runs programs in a Python whose environment a test can shape."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import cubind


class Python:
    """This interpreter, working in a folder of its own."""

    def __init__(self, folder):
        self.folder, self.executable, self.environment = folder, sys.executable, {}

    def write(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), "utf-8")

    def __call__(self, *arguments, text=""):
        done = subprocess.run(
            [self.executable, *arguments],
            cwd=self.folder,
            env=os.environ | self.environment,
            input=text,
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout, done.stderr

    def prints(self, *arguments):
        status, output, errors = self(*arguments)
        assert (status, errors) == (0, "")
        return output.split()

    def switched(self, code):
        return self.prints("-c", "import cubind; cubind.install()\n" + textwrap.dedent(code))

    def leave_environment(self):
        """From now on it has no packages, neither cubind nor any of NVIDIA's."""
        if os.environ.get("CUBIND_PLATFORM"):
            pytest.skip("this Python cannot make an environment that starts on its platform")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], cwd=self.folder)
        self.executable = str(self.folder / "env" / "bin" / "python")
        self.environment["PYTHONPATH"] = ""

    def keep_only_cubind(self):
        self.leave_environment()
        shutil.copytree(Path(cubind.__file__).parent, self.folder / "site" / "cubind")
        self.environment["PYTHONPATH"] = str(self.folder / "site")

    def pretend_installed(self, *distributions):
        """Each is NAME-VERSION. Only its metadata is there, ahead of all else on the path."""
        for distribution in distributions:
            name, version = distribution.split("-")
            self.write(
                f"site/{distribution}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n"
            )
        self.environment["PYTHONPATH"] = str(self.folder / "site")
