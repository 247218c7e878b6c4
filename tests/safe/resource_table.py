"""The table in docs/safe-resources.md, from the rules. Run this file to bring it up to date."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "safe-resources.md"
TABLE = re.compile(r"^\| Made by \|.*", re.DOTALL | re.MULTILINE)


def rules():
    """For each rule of a parameter: its functions, its name, and its words with their arguments."""
    for path in sorted((ROOT / "generator").rglob("*.rules")):
        for line in path.read_text().splitlines():
            if found := re.match(r"([\w|]+)\.(\w+)\S*\s+([^#]*)", line):
                words = re.findall(r"(\w+)(?:\((.*?)\))?", found[3])
                yield (
                    found[1].split("|"),
                    found[2],
                    {word: text.split(", ") for word, text in words},
                )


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
