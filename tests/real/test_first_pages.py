import re
from pathlib import Path

import pytest

from toolchain import EXAMPLES

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "getting-started.md").read_text()
README = (ROOT / "README.md").read_text()


def programs(page):
    return re.findall(r"```python\n(.*?)```", page, re.DOTALL)


def test_the_first_program_runs():
    first, _with_headers = programs(PAGE)  # tests/install runs the last.
    names = {}
    exec(first, names)
    assert b".entry answer" in names["ptx"] and b"42" in names["ptx"]


def test_every_example_is_listed():
    listed = set(re.findall(r"^\| `(\w+\.py)`", PAGE, re.MULTILINE))
    assert listed == {path.name for path in EXAMPLES.glob("*.py")} - {"helpers.py"}


def test_the_readme_shows_working_code():
    _kernel, status_layer = programs(README)  # tests/gpu runs the first.
    names = {}
    exec(status_layer, names)
    assert names["status"] == 0 and names["major"] >= 12


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", README))
    assert linked == {path.name for path in (ROOT / "docs").glob("*.md")}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_and_paths_exist(page):
    text = page.read_text("utf-8")
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)
    for path in re.findall(r"`((?:bindings|generator|scripts|templates|tests)/[\w./]*)", text):
        assert (ROOT / path).exists(), path
