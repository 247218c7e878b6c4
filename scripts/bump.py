"""Reports what a CUDA release changes and, if the rules cover it, pins it in pins.toml."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypedDict

import generated
import pins
import toolkit
from common import ROOT, BuildError, run_script

FINDINGS = 1
ORACLE = "cuda-bindings"
# The tests restate what the rules say, so that one checks the other. These are the files to extend
# for a new rule that has one of these words.
TEST_TABLES = {
    "tests/standin/shapes.py": "count bytes inout pitched size_from callback chosen_by when",
    "tests/standin/selectors.py": "type none",
    "tests/safe/model/tables.py and tests/safe/recipes.py": "owned borrowed destroys releases",
}


class AppliedRule(TypedDict):
    words: dict[str, list[str]]
    pattern: str | None
    file: str
    line: int


def oracle_for(release: str) -> str | None:
    """The requirement for the oracle's newest version of that release, if pip finds one."""
    options = ["--quiet", "--dry-run", "--no-deps", "--ignore-installed", "--only-binary=:all:"]
    command = [sys.executable, "-m", "pip", "install", *options, "--report=-"]
    result = subprocess.run([*command, f"{ORACLE}=={release}.*"], capture_output=True, text=True)
    if result.returncode:
        return None
    return f"{ORACLE}=={json.loads(result.stdout)['install'][0]['metadata']['version']}"


def pin(release: str, oracle: str | None) -> None:
    """Changes the releases and the pins, and keeps the rest of the file as it is."""
    toolkit.pin_wheels(release)
    major = pins.major_of(release)
    releases = sorted({*pins.RELEASES, release}, key=pins.numbers)
    tables = {
        "pinned": pins.PINNED | {major: release},
        "oracle": pins.ORACLE | ({major: oracle} if oracle else {}),
    }
    lines = "".join(f'    "{name}",\n' for name in releases)
    text = re.sub(r"(?m)(?<=^releases = \[\n)(    .*\n)+", lines, pins.PATH.read_text())
    for name, table in tables.items():
        lines = "".join(f'{key} = "{value}"\n' for key, value in sorted(table.items()))
        text = re.sub(rf"(?m)(?<=^\[{name}\]\n)(.+\n)+", lines, text)
    pins.PATH.write_text(text)


def applied_rules(generator: Path, *source: str | Path) -> dict[str, AppliedRule]:
    """By their subjects, for a release's name or for --include."""
    listing = subprocess.check_output([generator, "rules", *source, "--format", "json"])
    return {
        f"{rule['owner']}.{rule['part']}" if rule["part"] else rule["owner"]: rule
        for rule in json.loads(listing)["applied"]
    }


def new_rules(generator: Path, previous: str, root: Path) -> dict[str, AppliedRule]:
    """The subjects that the headers under `root` bring, or for which they change the rule."""
    old = applied_rules(generator, previous)
    return {
        subject: rule
        for subject, rule in applied_rules(generator, "--include", root).items()
        if subject not in old or old[subject]["words"] != rule["words"]
    }


def covered_by_patterns(rules: dict[str, AppliedRule]) -> list[str]:
    return [
        f"{subject} gets {' '.join(rule['words'])} from {rule['pattern']} "
        f"({rule['file']}:{rule['line']})"
        for subject, rule in rules.items()
        if rule["pattern"]
    ]


def tables_to_extend(rules: dict[str, AppliedRule]) -> list[str]:
    edits = []
    for table, its_words in TEST_TABLES.items():
        subjects = [
            name for name, rule in rules.items() if rule["words"].keys() & its_words.split()
        ]
        if subjects:
            edits.append(f"{table}: describe {', '.join(sorted(subjects))}")
    return edits


def pages_that_name(release: str) -> list[str]:
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    named = re.compile(rf"\b{re.escape(release)}\b")
    return [str(page.relative_to(ROOT)) for page in pages if named.search(page.read_text())]


def remaining_edits(previous: str, release: str, oracle: str | None) -> list[str]:
    edits = []
    if not oracle:
        edits.append(
            f"scripts/pins.toml: pip finds no {ORACLE} {release} yet. Bump again once it does; "
            "until then the tests that compare with it fail"
        )
    if previous != release:
        edits.append(f"bindings/cubind/utils.py: add the PTX version of {release}, if it is new")
    if previous != release and (pages := pages_that_name(previous)):
        edits.append(f"{', '.join(pages)}: check where they speak of {previous}")
    return edits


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
    subprocess.run([options.generator, "diff", previous, root, "--fail-on", "never"], check=True)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            generated.write_bindings(options.generator, root, Path(scratch))
    except subprocess.CalledProcessError as error:
        if error.returncode != FINDINGS:
            raise
        advice = (
            f"Answer the questions, add the rules in generator/libraries, and bump {release} again."
        )
        print(f"\nNothing was changed. {advice}", file=sys.stderr)
        return FINDINGS
    rules = new_rules(options.generator, previous, root)
    oracle = oracle_for(release)
    pin(release, oracle)
    print(f"\nPinned {release}" + (f", and {oracle} as the oracle." if oracle else "."))
    for subject in covered_by_patterns(rules):
        print(f"To check: {subject}.")
    for edit in tables_to_extend(rules) + remaining_edits(previous, release, oracle):
        print(f"To edit: {edit}.")
    print("Then run `make test`.")
    return 0


if __name__ == "__main__":
    run_script(main)
