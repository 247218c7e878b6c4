"""Reads what the build needs from the libraries' descriptions: their headers and NVIDIA's wheels.

A library's folder may also hold wheels.txt, with one `NAME==VERSION` for each release. A wheel
that is listed in no such file is taken at the newest version of the release.
"""

import functools
import re
from collections import defaultdict
from pathlib import Path

import pins
from common import ROOT

FOLDER = ROOT / "generator" / "libraries"
VERSIONS = "wheels.txt"


def words_in_force(description: Path, release: str | None) -> dict[str, list[str]]:
    """The arguments of each word in the `@` lines that apply to `release`, or in all of them."""
    found: dict[str, list[str]] = defaultdict(list)
    for line in re.findall(r"^\s*@[^#\n]*", description.read_text("utf-8-sig"), re.MULTILINE):
        words = {
            word: re.findall(r'[^\s,"]+', arguments)
            for word, arguments in re.findall(r'(\w+)(?:\(((?:".*?"|[^")])*)\))?', line)
        }
        since, before = words.get("since", ["10.0"])[0], words.get("before", ["99.0"])[0]
        if not release or pins.numbers(since) <= pins.numbers(release) < pins.numbers(before):
            for word, arguments in words.items():
                found[word] += arguments
    return found


@functools.cache
def described(release: str | None = None) -> dict[Path, dict[str, list[str]]]:
    """The words of each library, by its folder."""
    paths = sorted(FOLDER.glob("*/library.rules"))
    return {path.parent: words_in_force(path, release) for path in paths}


def build_wheels(release: str) -> dict[str, Path]:
    """The wheels that hold the headers to bind, each with the first library that uses it."""
    users = {
        wheel: folder
        for folder, words in reversed(described(release).items())
        for wheel in words["wheel"][:1] + words["header_wheel"]
    }
    return dict(sorted(users.items()))


def library_wheels(release: str, most: int | None = 1) -> list[str]:
    """A library's first wheel holds its file, and the others what that needs to work."""
    return sorted({name for words in described(release).values() for name in words["wheel"][:most]})


def pinned_in(folder: Path) -> list[str]:
    return (folder / VERSIONS).read_text().split() if (folder / VERSIONS).exists() else []


def requirement(wheel: str, release: str) -> str:
    pinned = (line for folder in described() for line in pinned_in(folder))
    start = f"{wheel}=={release}."
    return next((line for line in pinned if line.startswith(start)), f"{start}*")


def pin(wheel: str, version: str, release: str) -> None:
    """Records a version beside the first library that uses the wheel, unless one is recorded."""
    if requirement(wheel, release).endswith("*"):
        folder = build_wheels(release)[wheel]
        lines = sorted(
            [*pinned_in(folder), f"{wheel}=={version}"],
            key=lambda line: ([int(n) for n in line.partition("==")[2].split(".")[:2]], line),
        )
        (folder / VERSIONS).write_text("".join(f"{line}\n" for line in lines))
