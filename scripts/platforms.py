"""The platforms that wheels are made for, and the compiler and the Python of each.

Zig's C compiler carries the headers and link stubs of old glibc versions and of Windows, so one
machine of any age can build for all of them. As a program, this prints a platform's
`compiler`, `conda` or `glibc`.
"""

import platform as host
import shlex
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from common import BuildError, run_script

GLIBC = "2.28"
OLDEST_PYTHON = (3, 11)


class Platform(NamedTuple):
    target: str  # as Zig names it
    tag: str  # of a wheel; on Linux, auditwheel replaces it
    conda: str
    uv: str


_MANYLINUX = f"manylinux_{GLIBC.replace('.', '_')}"
PLATFORMS = {
    "linux-x86_64": Platform(
        f"x86_64-linux-gnu.{GLIBC}", "linux_x86_64", "linux-64", f"x86_64-{_MANYLINUX}"
    ),
    "linux-aarch64": Platform(
        f"aarch64-linux-gnu.{GLIBC}", "linux_aarch64", "linux-aarch64", f"aarch64-{_MANYLINUX}"
    ),
    "windows-x86_64": Platform(
        "x86_64-windows-gnu", "win_amd64", "win-64", "x86_64-pc-windows-msvc"
    ),
}
HOST = f"linux-{host.machine()}"


def named(name: str) -> Platform:
    if name not in PLATFORMS:
        raise BuildError(f"no platform is called '{name}': choose from {', '.join(PLATFORMS)}")
    return PLATFORMS[name]


def is_windows(name: str) -> bool:
    return name.startswith("windows")


def python(name: str) -> Path:
    """Where make installs conda-forge's Python for another platform."""
    return Path("build", "conda", name)


def python_includes(name: str) -> list[Path]:
    if name in ("", HOST):
        return [*dict.fromkeys(Path(sysconfig.get_path(key)) for key in ("include", "platinclude"))]
    return [header.parent for header in python(name).glob("include/**/Python.h")]


def compiler(name: str) -> list[str]:
    zig = Path(sysconfig.get_path("platlib"), "ziglang", "zig")
    # Unlike other compilers, Zig adds debug information and run-time checks unasked.
    command = [str(zig), "cc", "-target", named(name).target, "-g0", "-fno-sanitize=undefined"]
    if name == HOST:
        # Debian's pyconfig.h includes its counterpart from the folder above.
        command += ["-idirafter", str(python_includes(name)[0].parent)]
    return command


def main() -> None:
    name, field = sys.argv[1:]
    print(
        {"compiler": shlex.join(compiler(name)), "conda": named(name).conda, "glibc": GLIBC}[field]
    )


if __name__ == "__main__":
    run_script(main)
