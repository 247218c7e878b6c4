"""Builds generated projects without pip, and compiles the core that they share only once."""

import ctypes
import hashlib
import importlib
import os
import shlex
import subprocess
import sys
import sysconfig

from project import generate

CC = shlex.split(os.environ.get("CC", "cc"))
FLAGS = ["-std=c11", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", "-Werror"]


def compile_(*arguments, folder):
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    result = subprocess.run(
        [*CC, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


class Builder:
    def __init__(self, root):
        self.root = root

    def library(self, source):
        """Compiles a fixture, and loads it so that its package finds it by its name."""
        name = f"lib{source.stem}.so"
        compile_("-shared", "-fPIC", source, "-o", name, f"-Wl,-soname,{name}", folder=self.root)
        ctypes.CDLL(self.root / name)

    def object_for(self, source, name, flags):
        text = source.read_text()
        is_shared = "generated" not in source.parts and "CB_PACKAGE" not in text
        key = hashlib.sha256(f"{'' if is_shared else name}{text}".encode()).hexdigest()
        if not (self.root / f"{key}.o").exists():
            compile_(*flags, "-c", source, "-o", f"{key}.o", folder=self.root)
        return f"{key}.o"

    def package(self, name, rules, *includes):
        """Gives the status module and the safe one."""
        folder = self.root / name
        folder.mkdir()
        more = [option for include in includes[1:] for option in ("--include", include)]
        result = generate(folder, includes[0], rules, name, "--strict", *more)
        assert (result.returncode, "warning" in result.stderr) == (0, False), result.stderr
        project = folder / "project"
        places = [project / "c", project / "c/generated", sysconfig.get_path("include")]
        flags = [*FLAGS, f'-DCB_PACKAGE="{name}"', *(f"-I{place}" for place in places)]
        flags += [f"-isystem{include}" for include in includes if str(include) != "/usr/include"]
        objects = [self.object_for(source, name, flags) for source in project.rglob("*.c")]
        extension = project / "python" / name / "_native.so"
        compile_("-shared", *objects, "-ldl", "-lm", "-o", extension, folder=self.root)
        sys.path.insert(0, str(project / "python"))
        return importlib.import_module(name), importlib.import_module(f"{name}.safe")
