"""Writes the stubs of the CUDA major in use. In the package, checkers see only the newest's."""

import shutil
from pathlib import Path

import cubind
from cubind._major import MAJOR, MINOR

# A checker reports on files in a project's own folders, which it does not for installed ones.
_FIRST_LINE = "# mypy: ignore-errors\n"
_MARK = "written-by-cubind"


def write(folder: str) -> str:
    package = Path(folder, "cubind")
    if (package / _MARK).exists():
        shutil.rmtree(package)
    package.mkdir(parents=True)  # One that is not ours is left alone.
    (package / _MARK).touch()
    for source in map(Path, reversed(cubind.__path__)):
        for pattern in ("*.py", "safe/*.py", "*.pyi", "safe/*.pyi"):
            for file in source.glob(pattern):
                stub = (package / file.relative_to(source)).with_suffix(".pyi")
                stub.parent.mkdir(exist_ok=True)
                stub.write_text(_FIRST_LINE + file.read_text("utf-8"), "utf-8")
    return f"wrote the stubs of CUDA {MAJOR}.{MINOR} to {package}"
