"""Reports what a CUDA release changes and, if the rules cover it, pins it in pins.toml."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
Rules = dict[str, dict[str, Any]]  # by subject, as `cubind-gen rules` gives them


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


def applied_rules(generator: str, *source: str | Path) -> Rules:
    """By their subjects, for a release's name or for --include."""
    listing = subprocess.check_output([generator, "rules", *source, "--format", "json"])
    return {
        f"{rule['owner']}.{rule['part']}" if rule["part"] else rule["owner"]: rule
        for rule in json.loads(listing)["applied"]
    }


def new_rules(generator: str, previous: str, root: Path) -> Rules:
    """The subjects that the headers under `root` bring, or for which they change the rule."""
    old = applied_rules(generator, previous)
    return {
        subject: rule
        for subject, rule in applied_rules(generator, "--include", root).items()
        if subject not in old or old[subject]["words"] != rule["words"]
    }


def covered_by_patterns(rules: Rules) -> list[str]:
    return [
        f"{subject} gets {' '.join(rule['words'])} from {rule['pattern']} "
        f"({rule['file']}:{rule['line']})"
        for subject, rule in rules.items()
        if rule["pattern"]
    ]


def remaining_edits(rules: Rules, previous: str, release: str) -> Iterator[str]:
    for table, words in TEST_TABLES.items():
        if subjects := [
            name for name in sorted(rules) if {*rules[name]["words"]} & {*words.split()}
        ]:
            yield f"{table}: describe {', '.join(subjects)}"
    if previous != release:
        yield f"bindings/cubind/utils.py: add the PTX version of {release}, if it is new"
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
            if re.search(rf"\b{re.escape(previous)}\b", page.read_text()):
                yield f"{page.relative_to(ROOT)}: check where it speaks of {previous}"


def main(generator: str, release: str) -> None:
    if not release:
        raise BuildError("name the release, as in `make bump RELEASE=13.6`")
    previous = pins.PINNED.get(pins.major_of(release)) or pins.PINNED[max(pins.PINNED)]
    root = toolkit.fetch(release)
    print(f"Changes from {previous} to {release}:", flush=True)
    subprocess.run([generator, "diff", previous, root, "--fail-on", "never"], check=True)
    with tempfile.TemporaryDirectory() as out:
        trial = subprocess.run([generator, "generate", "--strict", "--include", root, "--out", out])
    if trial.returncode == FINDINGS:
        advice = "Answer the questions, add the rules in generator/libraries"
        sys.exit(f"\nNothing was changed. {advice}, and bump {release} again.")
    trial.check_returncode()
    rules, oracle = new_rules(generator, previous, root), oracle_for(release)
    pin(release, oracle)
    no_oracle = f"but pip finds no {ORACLE} for it. The tests that compare with it fail until you"
    outcome = f"and {oracle} as the oracle" if oracle else f"{no_oracle} bump again, once it does"
    print(f"\nPinned {release}, {outcome}.")
    for subject in covered_by_patterns(rules):
        print(f"To check: {subject}.")
    for edit in remaining_edits(rules, previous, release):
        print(f"To edit: {edit}.")
    print("Then run `make test`.")


if __name__ == "__main__":
    run_script(main)
