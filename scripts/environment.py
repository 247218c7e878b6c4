"""Installs pinned packages, or a wheel of cubind, into the virtual environment that runs it."""

import argparse
import hashlib
import sys
from pathlib import Path

import libraries
import pins
import toolkit
from common import BuildError, locked, run, run_script

VENV = Path(sys.prefix)


def pip(*arguments: str | Path) -> None:
    run(sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)


def requirements(group: str, release: str) -> list[str]:
    if group == "oracle":
        if oracle := pins.ORACLE.get(pins.major_of(release)):
            return [oracle]
        raise BuildError(f"{pins.PATH} names no oracle for CUDA {pins.major_of(release)}")
    if group == "libraries":
        return [
            str(toolkit.fetch_wheel(name, release)) for name in libraries.library_wheels(release)
        ]
    return pins.PACKAGES[group]


def install(name: str, identity: str, arguments: list[str]) -> None:
    """Runs pip unless the last install under this name was of the same thing."""
    record = VENV / f"installed-{name}"
    with locked(VENV / "install.lock"):
        if not record.exists() or record.read_text() != identity:
            print(f"  PIP     {name}")
            record.unlink(missing_ok=True)
            pip("install", "--no-compile", "--only-binary=:all:", *arguments)
            record.write_text(identity)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help="libraries, oracle, or a list in pins.toml")
    parser.add_argument("--release", default=pins.PINNED[pins.DEFAULT_MAJOR])
    parser.add_argument("--wheel", type=Path)
    options = parser.parse_args()
    for group in options.groups:
        wanted = requirements(group, options.release)
        install(group, " ".join(wanted), wanted)
    if options.wheel:
        digest = hashlib.sha256(options.wheel.read_bytes()).hexdigest()
        install("cubind", digest, ["--no-deps", "--force-reinstall", str(options.wheel)])


if __name__ == "__main__":
    run_script(main)
