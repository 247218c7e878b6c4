"""Installs what the build needs from the system's package manager, if it is missing."""

import argparse
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from common import ROOT, BuildError, locked, run, run_script

PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
# LIBCLANG is empty for the newest one installed, a major version, or a prefix.
LIBCLANG = os.environ.get("LIBCLANG", "")
INSTALLERS = {
    "apt-get": ["install", "--yes", "--quiet", "--no-install-recommends"],
    "dnf": ["install", "--assumeyes"],
    "pacman": ["--sync", "--needed", "--noconfirm"],
}


class Need(NamedTuple):
    present: Callable[[], object]
    packages: tuple[str, str, str]  # in the order of INSTALLERS


def libclang_prefix() -> Path | None:
    if LIBCLANG.isdigit():
        prefixes = [Path(f"/usr/lib/llvm-{LIBCLANG}"), Path(f"/usr/lib64/llvm{LIBCLANG}")]
    elif LIBCLANG:
        prefixes = [Path(LIBCLANG).resolve()]
    else:
        versioned = Path("/usr/lib").glob("llvm-[0-9][0-9]")
        prefixes = [*sorted(versioned, reverse=True), Path("/usr/local"), Path("/usr")]
    return next((path for path in prefixes if (path / "include/clang-c/Index.h").exists()), None)


def program(name: str, elsewhere: str = "") -> Need:
    return Need(lambda: shutil.which(name), (name, elsewhere or name, elsewhere or name))


def has_libc_headers() -> bool:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    if not shutil.which(compiler[0]):
        raise BuildError(f"no C compiler '{compiler[0]}': install one, or name one with CC=")
    probe = [*compiler, "-E", "-xc", "-include", "stdio.h", os.devnull]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0


NEEDS = {
    "libc": Need(has_libc_headers, ("libc6-dev", "glibc-devel", "glibc")),
    "venv": Need(
        lambda: importlib.util.find_spec("ensurepip"), (f"{PYTHON}-venv", PYTHON, "python")
    ),
    "python-headers": Need(
        Path(sysconfig.get_path("include"), "Python.h").exists,
        (f"lib{PYTHON}-dev", f"{PYTHON}-devel", "python"),
    ),
    "libclang": Need(
        libclang_prefix,
        (f"libclang-{LIBCLANG}-dev", f"clang{LIBCLANG}-devel", f"clang{LIBCLANG}")
        if LIBCLANG.isdigit()
        else ("libclang-dev", "clang-devel", "clang"),
    ),
    "m4": program("m4"),
    "git": program("git"),
    "zstd": Need(Path("/usr/include/zstd.h").exists, ("libzstd-dev", "libzstd-devel", "zstd")),
    "sqlite": Need(
        Path("/usr/include/sqlite3.h").exists, ("libsqlite3-dev", "sqlite-devel", "sqlite")
    ),
    "wine": program("wine"),
    "qemu": Need(lambda: shutil.which("qemu-aarch64"), ("qemu-user",) * 3),
    "clang": program("clang"),
    "clang-format": program("clang-format", "clang"),
    "clang-tidy": program("clang-tidy", "clang"),
    "clang-runtime": Need(
        lambda: any(Path("/usr").glob("lib*/clang/*/lib/*/libclang_rt.fuzzer*.a")),
        ("libclang-rt-dev", "compiler-rt", "compiler-rt"),
    ),
}


def missing(names: list[str]) -> list[str]:
    importlib.invalidate_caches()
    return [name for name in names if not NEEDS[name].present()]


def install(names: list[str]) -> None:
    manager = next((name for name in INSTALLERS if shutil.which(name)), None)
    if manager is None:
        raise BuildError(f"install these, then run make again: {', '.join(names)}")
    packages = [NEEDS[name].packages[list(INSTALLERS).index(manager)] for name in names]
    command = [manager, *INSTALLERS[manager], *packages]
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    advice = f"run this as root, then make again:\n    {shlex.join(command)}"
    if sudo and not shutil.which("sudo"):
        raise BuildError(f"missing {', '.join(names)}; {advice}")
    print(f"missing {', '.join(names)}; installing {' '.join(packages)}", file=sys.stderr)
    if manager == "apt-get":
        # One unreachable source fails the update, yet need not stop the install.
        subprocess.run([*sudo, manager, "update", "-qq"], stdout=sys.stderr, check=False)
    try:
        run(*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *command)
    except subprocess.CalledProcessError:
        raise BuildError(f"could not install {' '.join(packages)}; {advice}") from None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("needs", nargs="+", choices=NEEDS)
    parser.add_argument("--link-libclang", type=Path, help="make this a link to libclang's prefix")
    options = parser.parse_args()
    if "libclang" in options.needs and LIBCLANG and not LIBCLANG.isdigit():
        if not libclang_prefix():
            raise BuildError(f"no include/clang-c/Index.h under LIBCLANG={LIBCLANG}")
    with locked(ROOT / "build" / "system.lock"):
        if absent := missing(options.needs):
            install(absent)
        if absent := missing(absent):
            raise BuildError(f"still missing after the install: {', '.join(absent)}")
    alias = options.link_libclang
    if alias and (prefix := libclang_prefix()) and alias.resolve() != prefix.resolve():
        alias.parent.mkdir(parents=True, exist_ok=True)
        alias.unlink(missing_ok=True)
        alias.symlink_to(prefix)


if __name__ == "__main__":
    run_script(main)
