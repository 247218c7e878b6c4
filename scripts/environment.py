"""Installs into the virtual environment that runs it: RELEASE GROUP...

A group is `libraries`, `oracle`, a list in pins.toml, or the path of cubind's wheel.
"""

import hashlib
import sys
from pathlib import Path

import libraries
import pins
import toolkit
from common import locked, run, run_script

PIP = "-m pip --quiet --disable-pip-version-check install --no-compile --only-binary=:all:".split()


def install(name: str, arguments: list[str], identity: str = "") -> None:
    """Runs pip unless the last install under this name was of the same thing."""
    record, identity = Path(sys.prefix, f"installed-{name}"), identity or " ".join(arguments)
    with locked(Path(sys.prefix, "install.lock")):
        if not record.exists() or record.read_text() != identity:
            print(f"  PIP     {name}")
            record.unlink(missing_ok=True)
            run(sys.executable, *PIP, *arguments)
            record.write_text(identity)


def main(release: str, *groups: str) -> None:
    for group in groups:
        if group.endswith(".whl"):
            digest = hashlib.sha256(Path(group).read_bytes()).hexdigest()
            install("cubind", ["--no-deps", "--force-reinstall", group], digest)
        elif group == "libraries":
            names = libraries.library_wheels(release)
            wheels = [str(toolkit.fetch_wheel(name, release)) for name in names]
            # The headers that kernels include do not appear with every release.
            headers = sorted(set(libraries.library_wheels(release, None)) - set(names))
            newest = f"=={pins.major_of(release)}.*,<={release}.999"
            install(group, [*wheels, *(name + newest for name in headers)])
        else:
            install(group, pins.packages(group, release))


run_script(main)
