"""The platforms that wheels are made for, and the compiler and the Python of each.

Zig's C compiler carries the headers and link stubs of old glibc versions and of Windows, so one
machine of any age can build for all of them. As a program, this prints a platform's
`compiler`, `conda` or `glibc`.
"""

import platform as host
import shlex
import sysconfig
from pathlib import Path
from typing import NamedTuple

from common import run_script

GLIBC = "2.28"
OLDEST_PYTHON = (3, 11)


class Platform(NamedTuple):
    target: str  # as Zig names it
    tag: str  # of a wheel; on Linux, auditwheel replaces it
    conda: str
    uv: str


PLATFORMS = {
    f"linux-{cpu}": Platform(
        f"{cpu}-linux-gnu.{GLIBC}",
        f"linux_{cpu}",
        conda,
        f"{cpu}-manylinux_{GLIBC.replace('.', '_')}",
    )
    for cpu, conda in (("x86_64", "linux-64"), ("aarch64", "linux-aarch64"))
} | {"windows-x86_64": Platform("x86_64-windows-gnu", "win_amd64", "win-64", "windows")}
HOST = f"linux-{host.machine()}"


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
    command = [str(zig), "cc", "-target", PLATFORMS[name].target, "-g0", "-fno-sanitize=undefined"]
    if name == HOST:
        # Debian's pyconfig.h includes its counterpart from the folder above.
        command += ["-idirafter", str(python_includes(name)[0].parent)]
    return command


def main(name: str, field: str) -> None:
    fields = {
        "compiler": shlex.join(compiler(name)),
        "conda": PLATFORMS[name].conda,
        "glibc": GLIBC,
    }
    print(fields[field])


if __name__ == "__main__":
    run_script(main)
