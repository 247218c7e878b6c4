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


def with_entry(text: str, table: str, key: str, value: str) -> str:
    """Sets one line of a table, and keeps the table sorted and the rest of the file as it is."""
    match = re.search(rf"^\[{table}\]\n((?:.+\n)+)", text, re.MULTILINE)
    if not match:
        raise BuildError(f"{pins.PATH} has no table [{table}]")
    entries = dict(line.split(" = ", 1) for line in match[1].splitlines()) | {key: value}
    keys = sorted(entries, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    lines = "".join(f"{name} = {entries[name]}\n" for name in keys)
    return text[: match.start(1)] + lines + text[match.end(1) :]


def pin(release: str) -> None:
    versions = ", ".join(
        f'{component} = "{toolkit.wheel_version(toolkit.fetch_wheel(component, release))}"'
        for component in pins.WHEELS
    )
    text = with_entry(pins.PATH.read_text(), "releases", f'"{release}"', f"{{ {versions} }}")
    pins.PATH.write_text(with_entry(text, "pinned", str(pins.major_of(release)), f'"{release}"'))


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
