"""Puts results between the markers of docs/benchmarks.md, and draws the chart beside it."""

import argparse
import sys
from pathlib import Path

import chart
import results
import tables

BEGIN, END = "<!-- figures: begin -->", "<!-- figures: end -->"
PAGE = Path(__file__).resolve().parents[2] / "docs" / "benchmarks.md"


def _merge(runs):
    """A later run's part replaces an earlier one's, and each run keeps what is shown of it."""
    parts = {}
    for run in reversed(runs):
        names = [name for name in tables.measured_parts(run) if name not in parts]
        run["parts"] = {name: run["parts"][name] for name in names}
        parts |= run["parts"]
    return parts


def publish(files, page):
    runs = [results.load(file) for file in files]
    before, _, rest = page.read_text().partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise ValueError(f"{page} needs the line {BEGIN} and, after it, {END}")
    parts = _merge(runs)
    blocks = [*tables.verdicts(parts), *tables.figures(parts)]
    blocks += [tables.machine(run) for run in runs if run["parts"]]
    if drawing := chart.draw(parts):
        picture = page.with_suffix(".svg")
        picture.write_text(drawing)
        blocks.insert(0, f"![Time of a call in each binding]({picture.name})\n")
    page.write_text("\n".join([f"{before}{BEGIN}\n", *blocks, f"{END}{after}"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="run.py's JSON; later parts win")
    parser.add_argument("--page", type=Path, default=PAGE, help="default: docs/benchmarks.md")
    options = parser.parse_args()
    try:
        publish(options.files, options.page)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
