#!/usr/bin/env python3
"""Derive generator/rules/releases.rules, each symbol's first release, from generated/api."""

import argparse
import re
import sys
from pathlib import Path

from common import ROOT

HEADING = """\
format 1
# Made by scripts/releases.py from the manifests in generated/api; do not edit.
# Each line gives the first of those releases that has the symbol.
"""


def release_of(manifest: Path) -> tuple[int, int]:
    major, minor = manifest.stem.split(".")
    return int(major), int(minor)


def release_rules(folder: Path) -> str:
    manifests = [path for path in folder.glob("*.txt") if re.fullmatch(r"\d+\.\d+", path.stem)]
    if not manifests:
        sys.exit(f"{folder}: error: no manifests")
    first: dict[str, str] = {}
    for manifest in sorted(manifests, key=release_of):
        text = manifest.read_text(encoding="utf-8-sig")
        for symbol in re.findall(r"^function [^:]* symbol=(\w+)", text, re.MULTILINE):
            first.setdefault(symbol, manifest.stem)
    return HEADING + "".join(f"{symbol} added({first[symbol]})\n" for symbol in sorted(first))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "generator/rules/releases.rules")
    options = parser.parse_args()
    options.out.write_text(release_rules(ROOT / "generated/api"), encoding="utf-8")


if __name__ == "__main__":
    main()
