"""The programs of the last release's manual, and its examples.

At a release, run this file with its version and its commit, and empty UPGRADE_STEPS.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = Path(__file__).parent / "fixtures"
# A release may break one of them only with an upgrade step. Each entry is the step's words in
# CHANGELOG.md, then the text that it tells users to replace, and the replacement.
UPGRADE_STEPS = []


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page, re.DOTALL)


def upgraded(code):
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text().split())
    for words, old, new in UPGRADE_STEPS:
        assert words in changelog, "CHANGELOG.md lacks an upgrade step"
        code = code.replace(old, new)
    return code


def write_programs(folder):
    """One for each page and example. A page of an interactive session is run by doctest."""
    (recorded,) = FIXTURES.glob("*/programs")
    for path in recorded.iterdir():
        code = path.read_text()
        if path.suffix == ".md":
            code = "".join(python_blocks(code))
        if code.startswith(">>>"):
            parse = f"test = doctest.DocTestParser().get_doctest({code!r}, {{}}, 'page', None, 0)"
            code = f"import doctest\n{parse}\nassert not doctest.DocTestRunner().run(test).failed\n"
        (folder / f"{path.stem.replace('-', '_')}.py").write_text(upgraded(code))
    return folder


def names():
    return {path.stem.replace("-", "_") for path in FIXTURES.glob("*/programs/*")} - {"helpers"}


def run(program, **options):
    done = subprocess.run([sys.executable, program], capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def record(version, commit):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True)

    for old in FIXTURES.glob("*/programs"):
        git("rm", "-rq", old)
    folder = FIXTURES / version / "programs"
    folder.mkdir(parents=True, exist_ok=True)
    # tests/own_library and tests/generator cover these two, whose code needs more than cubind.
    others = ("docs/own-library.md", "docs/your-code.md")
    listed = git("ls-tree", "--name-only", commit, "README.md", "docs/", "bindings/examples/")
    for name in set(listed.split()).difference(others):
        text = git("show", f"{commit}:{name}")
        if not name.endswith(".py"):
            text = "".join(f"```python\n{block}```\n" for block in python_blocks(text))
        if text:
            (folder / Path(name).name).write_text(text)


if __name__ == "__main__":
    record(*sys.argv[1:])
