"""Reports what a CUDA release changes and, if the rules cover it, pins it in pins.toml."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import generated
import pins
import toolkit
from common import BuildError, run_script

FINDINGS = 1


def pin(release: str) -> None:
    """Changes the list of releases and the pinned ones, and keeps the rest of the file as it is."""
    toolkit.pin_wheels(release)
    releases = sorted({*pins.RELEASES, release}, key=pins.numbers)
    pinned = sorted((pins.PINNED | {pins.major_of(release): release}).items())
    text = pins.PATH.read_text()
    for pattern, lines in (
        (r"(?<=^releases = \[\n)(    .*\n)+", [f'    "{name}",\n' for name in releases]),
        (r"(?<=^\[pinned\]\n)(.+\n)+", [f'{major} = "{name}"\n' for major, name in pinned]),
    ):
        text = re.sub(pattern, "".join(lines), text, flags=re.MULTILINE)
    pins.PATH.write_text(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator", type=Path)
    parser.add_argument("release")
    options = parser.parse_args()
    release = options.release
    if not release:
        raise BuildError("name the release, as in `make bump RELEASE=13.6`")
    previous = pins.PINNED.get(pins.major_of(release)) or pins.PINNED[max(pins.PINNED)]
    root = toolkit.fetch(release)

    print(f"Changes from {previous} to {release}:", flush=True)
    old = generated.COMMITTED / "api" / f"{previous}.txt"
    subprocess.run([options.generator, "diff", old, root, "--fail-on", "never"], check=True)
    try:
        generated.bindings(options.generator, root)
    except subprocess.CalledProcessError as error:
        if error.returncode != FINDINGS:
            raise
        advice = (
            f"Check the suggested rules, add them in generator/libraries, and bump {release} again."
        )
        print(f"\nNothing was changed. {advice}", file=sys.stderr)
        return FINDINGS
    pin(release)
    print(f"Pinned {release}. The tests fail until you move [oracle] in scripts/pins.toml.")
    return 0


if __name__ == "__main__":
    run_script(main)
