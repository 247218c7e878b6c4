"""Writes the C file that packs every release's manifest into the generator.

Most lines are the same in all releases, so each is stored once. It starts with one character for
each release: `+` if the release has the line, or `-`. generator/manifest/history.c reads this.
"""

import argparse
from pathlib import Path

import pins
from common import ROOT, run_script, write_if_changed
from embed import array


def merged(folder: Path) -> str:
    paths = [folder / f"{release}.txt" for release in sorted(pins.RELEASES, key=pins.numbers)]
    facts = {
        path.stem: set(path.read_text(encoding="utf-8").splitlines()[1:])
        for path in paths
        if path.exists()
    }
    lines = (
        "".join("+" if line in own else "-" for own in facts.values()) + line
        for line in sorted(set[str]().union(*facts.values()))
    )
    return "".join(f"{line}\n" for line in (" ".join(facts), *lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    history = array("history", merged(ROOT / "generated" / "api").encode())
    text = f"{history}const char *const merged_manifests = (const char *)history;\n"
    write_if_changed(parser.parse_args().out, text.encode())


if __name__ == "__main__":
    run_script(main)
