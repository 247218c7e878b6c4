"""Writes the C file that packs every release's manifest into the generator.

Most lines are the same in all releases, so each is stored once. It starts with one character for
each release: `+` if the release has the line, or `-`. generator/manifest/history.c reads this.
"""

import sys
from pathlib import Path

import pins
from common import ROOT, write_if_changed
from embed import literal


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


if __name__ == "__main__":
    history = literal(merged(ROOT / "generated" / "api").encode())
    text = f"const char *const merged_manifests = {history};\n"
    write_if_changed(Path(sys.argv[1]), text.encode())
