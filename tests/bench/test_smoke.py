"""The benchmark runs and its calls succeed. Its timings are not tested."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from publish import BEGIN, END
from rows import BINDINGS, CTYPES, CUBIND, FLOOR, ROWS, SAFE

HERE = Path(__file__).parent


def run(script, *arguments):
    ended = subprocess.run(
        [sys.executable, HERE / script, *arguments], capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr


def test_every_row_runs_and_is_published(tmp_path):
    contestants = {CUBIND, SAFE, BINDINGS, CTYPES, FLOOR}
    file, page = tmp_path / "bench.json", tmp_path / "page.md"
    parts = "--parts=null,import,size,nvrtc,gil"
    run("run.py", "--quick", parts, f"--contestants={','.join(contestants)}", "--json", file)

    null = json.loads(file.read_text())["parts"]["null"]
    assert null["driver"].startswith("null driver")
    timed = {
        row: {name for name in cells if "ns" in cells[name]} for row, cells in null["rows"].items()
    }
    rows = {row: entry for row, entry in ROWS.items() if not entry.framework}
    assert timed == {row: contestants & entry.statements.keys() for row, entry in rows.items()}

    page.write_text(f"above\n{BEGIN}\nstale\n{END}\nbelow\n")
    run("publish.py", file, "--page", page)
    text = page.read_text()
    assert text.startswith(f"above\n{BEGIN}\n") and text.endswith(f"\n{END}\nbelow\n")
    assert "stale" not in text
    assert [row for row in rows if timed[row] and f"| {row} " not in text] == []
    assert CUBIND in ElementTree.parse(page.with_suffix(".svg")).getroot().itertext()
