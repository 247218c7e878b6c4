import re
from pathlib import Path

from toolchain import EXAMPLES

PAGE = (Path(__file__).parents[2] / "docs" / "getting-started.md").read_text()


def test_the_first_program_runs():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {}
    exec(code, names)
    assert b"42" in names["ptx"]


def test_every_example_is_listed():
    listed = set(re.findall(r"^\| `(\w+\.py)`", PAGE, re.MULTILINE))
    assert listed == {path.name for path in EXAMPLES.glob("*.py")} - {"helpers.py"}
