"""Makes a Python that runs as on another platform: on glibc 2.28, under qemu or under Wine.

It starts from conda-forge's Python for that platform. The result is the command PREFIX/run-python,
with cubind's wheel and the tests' packages installed, and with CC set to build for the platform.
"""

import shlex
import shutil
import sys
from pathlib import Path

import libraries
import pins
import platforms
from common import ROOT, run, run_script

TOOLS = Path(sys.executable).parent
# Loaded first, or a library with its own run path would find this machine's newer copies.
PRELOADED = "libdl.so.2 libm.so.6 libpthread.so.0 librt.so.1 libutil.so.1 libstdc++.so.6".split()


def write_script(path: Path, *lines: str) -> Path:
    path.write_text("".join(f"{line}\n" for line in ("#!/bin/sh", *lines)))
    path.chmod(0o755)
    return path


def sysroot(prefix: Path) -> Path:
    return next(prefix.glob("*-conda-linux-gnu/sysroot"))


def on_old_glibc(prefix: Path) -> Path:
    python, glibc = prefix / "bin" / "python-on-old-glibc", sysroot(prefix) / "lib64"
    shutil.copy(prefix / "bin" / "python", python)
    for edit in (
        ["--set-interpreter", str(next(glibc.glob("ld-linux*")))],
        ["--force-rpath", "--set-rpath", f"{glibc}:{prefix / 'lib'}"],
        [word for name in PRELOADED for word in ("--add-needed", name)],
    ):
        run(TOOLS / "patchelf", *edit, python)
    return python


def under_qemu(prefix: Path, platform: str) -> Path:
    """With -0 the script itself is sys.executable, so that children are emulated too."""
    qemu = shlex.join([f"qemu-{platform.partition('-')[2]}", "-L", str(sysroot(prefix))])
    python = shlex.quote(str(prefix / "bin" / "python"))
    return write_script(prefix / "bin" / "python-under-qemu", f'exec {qemu} -0 "$0" {python} "$@"')


def write_launcher(prefix: Path, platform: str) -> None:
    compiler = platforms.compiler(platform)
    variables = {"CUBIND_PLATFORM": platform}
    if platforms.is_windows(platform):
        command = ["wine", str(prefix / "python.exe")]
        compiler[:0] = [f"Z:{prefix}/python.exe", f"Z:{ROOT}/scripts/outside_wine.py"]
        variables |= {
            "WINEPREFIX": str(prefix / "wine"),
            "WINEDEBUG": "-all",
            # Microsoft's C library, which Python brings. NumPy needs more than Wine's own has.
            "WINEDLLOVERRIDES": "ucrtbase=native,builtin",
        }
    else:
        python = (
            on_old_glibc(prefix) if platform == platforms.HOST else under_qemu(prefix, platform)
        )
        command = [str(python)]
    variables["CC"] = shlex.join(compiler)
    exports = (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    write_script(prefix / "run-python", *exports, f'exec {shlex.join(command)} "$@"')


def install(prefix: Path, platform: str, release: str, wheel: Path) -> None:
    """uv, unlike pip, can choose wheels and their dependencies for another platform."""
    python = "{}.{}".format(*platforms.OLDEST_PYTHON)
    library = "Lib" if platforms.is_windows(platform) else f"lib/python{python}"
    run(
        *(TOOLS / "uv", "pip", "install", "--quiet", "--system-certs", "--only-binary=:all:"),
        *("--python", sys.executable, "--python-version", python),
        *("--python-platform", platforms.PLATFORMS[platform].uv),
        *("--target", prefix / library / "site-packages", "--compile-bytecode"),
        *("--reinstall-package", "cubind", f"{wheel}[{pins.extra_of(pins.major_of(release))}]"),
        *(libraries.requirement(name, release) for name in libraries.library_wheels(release)),
        *(name for group in ("run", "test", "oracle") for name in pins.packages(group, release)),
    )


def main(platform: str, release: str, prefix: str, wheel: str) -> None:
    install(Path(prefix).absolute(), platform, release, Path(wheel))
    write_launcher(Path(prefix).absolute(), platform)


run_script(main)
