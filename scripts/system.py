"""Installs what the build needs from the system's package manager, if it is missing: NEED...

If LIBCLANG_LINK is set, that path becomes a link to libclang's prefix.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from glob import glob
from pathlib import Path

from common import ROOT, BuildError, locked, run, run_script

PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
# LIBCLANG is empty for the newest one installed, a major version, or a prefix.
LIBCLANG = os.environ.get("LIBCLANG", "")
LLVM = LIBCLANG if LIBCLANG.isdigit() else ""
INSTALLERS = {
    "apt-get": "install --yes --quiet --no-install-recommends",
    "dnf": "install --assumeyes",
    "pacman": "--sync --needed --noconfirm",
}
# A program, <header> or /path that shows it, and then its package for each of INSTALLERS.
NEEDS = {
    "libc": "<stdio.h> libc6-dev glibc-devel glibc",
    "venv": f"/{{stdlib}}/ensurepip/__init__.py {PYTHON}-venv {PYTHON} python",
    "python-headers": f"/{{include}}/Python.h lib{PYTHON}-dev {PYTHON}-devel python",
    "libclang": f"libclang libclang{LLVM and '-'}{LLVM}-dev clang{LLVM}-devel clang{LLVM}",
    "zstd": "/usr/include/zstd.h libzstd-dev libzstd-devel zstd",
    "sqlite": "/usr/include/sqlite3.h libsqlite3-dev sqlite-devel sqlite",
    "qemu": "qemu-aarch64 qemu-user qemu-user qemu-user",
    "clang-format": "clang-format clang-format clang clang",
    "clang-tidy": "clang-tidy clang-tidy clang clang",
    "clang-runtime": "/usr/lib*/clang/*/lib/*/*fuzzer*.a libclang-rt-dev compiler-rt compiler-rt",
} | {name: f"{name} " * 4 for name in ("clang", "git", "m4", "wine")}


def libclang_prefix() -> str | None:
    newest_first = [*sorted(glob("/usr/lib/llvm-[0-9][0-9]"), reverse=True), "/usr/local", "/usr"]
    named = [f"/usr/lib/llvm-{LLVM}", f"/usr/lib64/llvm{LLVM}"] if LLVM else [LIBCLANG]
    prefixes = map(os.path.realpath, named if LIBCLANG else newest_first)
    found = next((one for one in prefixes if Path(one, "include/clang-c/Index.h").exists()), None)
    if not found and LIBCLANG != LLVM:
        raise BuildError(f"no include/clang-c/Index.h under LIBCLANG={LIBCLANG}")
    return found


def is_present(name: str) -> object:
    sign, compiler = NEEDS[name].split()[0], shlex.split(os.environ.get("CC") or "cc")
    if sign.startswith("<"):
        if not shutil.which(compiler[0]):
            raise BuildError(f"no C compiler '{compiler[0]}': install one, or name one with CC=")
        probe = [*compiler, "-E", "-xc", "-include", sign[1:-1], os.devnull]
        return subprocess.run(probe, capture_output=True).returncode == 0
    if sign.startswith("/"):
        return glob(sign.format(**sysconfig.get_paths()))
    return libclang_prefix() if name == "libclang" else shutil.which(sign)


def install(names: list[str]) -> None:
    manager = next(filter(shutil.which, INSTALLERS), None)
    if not manager:
        raise BuildError(f"install these, then run make again: {', '.join(names)}")
    packages = [NEEDS[name].split()[1 + [*INSTALLERS].index(manager)] for name in names]
    command = [manager, *INSTALLERS[manager].split(), *packages]
    sudo = ["sudo"] if os.geteuid() else []
    print(f"missing {', '.join(names)}; installing {' '.join(packages)}", file=sys.stderr)
    try:
        if manager == "apt-get":  # One unreachable source fails this, yet need not stop the rest.
            subprocess.run([*sudo, manager, "update", "-qq"], stdout=sys.stderr)
        run(*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *command)
    except (subprocess.CalledProcessError, OSError):
        raise BuildError(f"run this as root, then make again:\n    {shlex.join(command)}") from None
    if absent := [name for name in names if not is_present(name)]:
        raise BuildError(f"still missing after the install: {', '.join(absent)}")


def main(*needs: str) -> None:
    with locked(ROOT / "build" / "system.lock"):
        if absent := [name for name in needs if not is_present(name)]:
            install(absent)
    link = os.environ.get("LIBCLANG_LINK")
    if link and os.path.realpath(link) != libclang_prefix():
        Path(link).parent.mkdir(parents=True, exist_ok=True)
        run("ln", "-sfn", str(libclang_prefix()), link)


run_script(main)
