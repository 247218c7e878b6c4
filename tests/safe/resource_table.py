"""The table in docs/safe-resources.md, from the rules. Run this file to bring it up to date."""

import json
import os
import re
import subprocess
import tomllib
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
GENERATOR = os.environ.get("CUBIND_GEN", ROOT / "build" / "cubind-gen")
NEWEST = tomllib.loads((ROOT / "scripts" / "pins.toml").read_text())["releases"][-1]
PAGE = ROOT / "docs" / "safe-resources.md"
TABLE = re.compile(r"^\| Made by \|.*", re.DOTALL | re.MULTILINE)


def rules():
    """For each rule of a parameter: its functions, its name, and its words with their arguments."""
    listing = json.loads(subprocess.check_output([GENERATOR, "rules", NEWEST, "--format", "json"]))
    for rule in listing["written"]:
        if rule["pattern"]:
            for one in listing["applied"]:
                if (one["file"], one["line"]) == (rule["file"], rule["line"]) and one["part"]:
                    yield [one["owner"]], one["part"], one["words"]
        elif rule["parts"]:
            yield rule["owners"], rule["parts"][0], rule["words"]


def keeps(parameter, words):
    streams = [name for name in words["owned"][1:] if name.lower().endswith("stream")]
    kept = ([] if "out" in words else [parameter]) + words.get("parent", []) + streams
    like = [f"what `{name}` keeps" for name in words.get("holds_like", [])]
    return ", ".join([f"`{name}`" for name in kept] + like)


def table():
    rows = defaultdict(list)
    for functions, parameter, words in rules():
        if "owned" in words:
            rows[words["owned"][0], keeps(parameter, words)] += functions
    lines = ["| Made by | Destroyed by | Keeps alive |", "|---|---|---|"]
    for (destroy, kept), functions in rows.items():
        lines.append(f"| {', '.join(f'`{name}`' for name in functions)} | `{destroy}` | {kept} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(table(), PAGE.read_text()))
