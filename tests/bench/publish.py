"""Puts the main results between the markers of docs/benchmarks.md and of the README."""

import argparse
import re
import sys
from pathlib import Path

import results
import tables

BEGIN, END = "<!-- figures: begin -->", "<!-- figures: end -->"
ROOT = Path(__file__).resolve().parents[2]
# The targets cover the other parts and rows.
PARTS = ("functions", "arguments", "nvml", "scaling", "process", "null", "real", "queued", "gil")
ROWS = {
    "null": r"event record(, int.*)?|alloc and free, async|launch, (5 typed|packed) .*|a fail.*",
    "real": r"launch, (5 typed arguments|3 tensors, flat|3 CuPy arrays)|.*operator.*|a fail.*",
}


def _merge(runs):
    """A later run's part replaces an earlier one's, and each run keeps what is shown of it."""
    parts = {}
    for run in reversed(runs):
        names = [name for name in tables.measured_parts(run) if name not in parts]
        run["parts"] = {name: run["parts"][name] for name in names}
        parts |= run["parts"]
    return parts


def _shown(name, part):
    if name not in ROWS or "rows" not in part:
        return part
    rows = {row: cells for row, cells in part["rows"].items() if re.fullmatch(ROWS[name], row)}
    return part | {"rows": rows}


def _with_blocks(page, blocks):
    before, _, rest = page.read_text().partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise ValueError(f"{page} needs the line {BEGIN} and, after it, {END}")
    return "\n".join([f"{before}{BEGIN}\n", *blocks, f"{END}{after}"])


def publish(files, root):
    runs = [results.load(file) for file in files]
    parts = _merge(runs)
    if lacking := [
        name for name in ("functions", "process") if not tables.figures({name: parts.get(name, {})})
    ]:
        raise ValueError(f"the README needs the part {lacking[0]}, which has no figures")
    shown = {name: _shown(name, parts[name]) for name in PARTS if name in parts}
    blocks = [*tables.figures(shown), tables.misses(parts)]
    blocks += dict.fromkeys(tables.machine(run) for run in runs if run["parts"])
    pages = {root / "docs/benchmarks.md": blocks, root / "README.md": tables.headline(parts)}
    texts = {page: _with_blocks(page, blocks) for page, blocks in pages.items()}
    for page, text in texts.items():
        page.write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="run.py's JSON; later parts win")
    parser.add_argument("--root", type=Path, default=ROOT, help="default: this checkout")
    options = parser.parse_args()
    try:
        publish(options.files, options.root)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
