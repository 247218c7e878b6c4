"""How the extension is compiled. make runs this for its settings, and setup.py imports it."""

import argparse
import os
import shlex
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import platforms
import toolkit
from common import ROOT, files_under, run_script

SOURCE_FOLDERS = (Path("bindings/core"), Path("bindings/safe"), Path("bindings/cuda"))
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


@dataclass(frozen=True)
class Recipe:
    """Paths are relative to the checkout. CFLAGS and LDFLAGS are still to be added."""

    compiler: list[str]
    sources: list[str]
    flags: list[str]
    link_flags: list[str]
    libraries: list[str]


def file_name(platform: str = "") -> str:
    if platforms.is_windows(platform):
        return "_native.pyd"
    return "_native" + (sysconfig.get_config_var("EXT_SUFFIX") if FREE_THREADED else ".abi3.so")


def flags_from(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, ""))


def recipe(generated: Path, includes: list[Path], platform: str = "") -> Recipe:
    """With no `platform`, for this machine and with its compiler."""
    folders = (generated, *SOURCE_FOLDERS)
    files = (folder / path for folder in folders for path in files_under(ROOT / folder))
    includes = [*includes, *platforms.python_includes(platform)]
    flags = [
        *("-std=c11", "-O2", "-fvisibility=hidden", "-Ibindings", f"-I{generated}"),
        *(word for folder in includes for word in ("-isystem", str(folder))),
        *(
            []
            if FREE_THREADED
            else ["-DPy_LIMITED_API=0x{:02x}{:02x}0000".format(*platforms.OLDEST_PYTHON)]
        ),
    ]
    if platforms.is_windows(platform):
        flags += ["-DMS_WIN64"]
        link_flags, libraries = ["-shared"], [str(platforms.python(platform) / "libs/python3.lib")]
    else:
        flags += ["-fPIC", "-fno-plt", "-fomit-frame-pointer"]
        link_flags, libraries = ["-shared", "-pthread"], ["-ldl", "-lm"]
    compiler = platforms.compiler(platform) if platform else flags_from("CC") or ["cc"]
    sources = [str(path) for path in files if path.suffix == ".c"]
    return Recipe(compiler, sources, flags, link_flags, libraries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generated", type=Path)
    parser.add_argument("toolkit", type=Path)
    parser.add_argument("--platform", default="")
    options = parser.parse_args()
    found = recipe(options.generated, toolkit.include_folders(options.toolkit), options.platform)
    for name, words in vars(found).items():
        print(f"extension_{name} := {shlex.join(words)}")


if __name__ == "__main__":
    run_script(main)
