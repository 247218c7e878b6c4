"""The benchmark runs and its calls succeed. Its timings are not tested."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from publish import BEGIN, END
from rows import BINDINGS, CTYPES, CUBIND, FLOOR, ROWS, SAFE, V2
from run import is_installed

HERE = Path(__file__).parent


def run(script, *arguments):
    ended = subprocess.run(
        [sys.executable, HERE / script, *arguments], capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def test_every_row_runs(tmp_path):
    contestants = {CUBIND, SAFE, BINDINGS, CTYPES, FLOOR}
    contestants |= {V2} if is_installed(V2) else set()
    file = tmp_path / "bench.json"
    parts = "--parts=arguments,scaling,process,null,import,size,nvrtc,gil"
    chosen = f"--contestants={','.join(contestants)}"
    report = run("run.py", "--quick", parts, chosen, "--json", file)

    null = json.loads(file.read_text())["parts"]["null"]
    assert null["driver"].startswith("null driver")
    timed = {
        row: {name for name in cells if "ns" in cells[name]} for row, cells in null["rows"].items()
    }
    rows = {row: entry for row, entry in ROWS.items() if not entry.framework}
    assert timed == {row: contestants & entry.statements.keys() for row, entry in rows.items()}
    assert [row for row in rows if timed[row] and f"| {row} " not in report] == []


@pytest.mark.matrix
def test_nearly_every_function_is_timed_and_published(tmp_path):
    file = tmp_path / "bench.json"
    run("run.py", "--quick", "--parts=functions,nvml,process,null", "--json", file)
    parts = json.loads(file.read_text())["parts"]
    for name in "functions", "nvml":
        assert len(parts[name]["left out"]) < len(parts[name]["rows"]) / 8

    (tmp_path / "docs").mkdir()
    pages = tmp_path / "README.md", tmp_path / "docs/benchmarks.md"
    for page in pages:
        page.write_text(f"above\n{BEGIN}\nstale\n{END}\nbelow\n")
    run("publish.py", file, "--root", tmp_path)
    for text in map(Path.read_text, pages):
        assert text.startswith(f"above\n{BEGIN}\n") and text.endswith(f"\n{END}\nbelow\n")
        assert "stale" not in text
        assert "| event record" in text and "geometric" in text
