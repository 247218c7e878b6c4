"""Reads what the build needs from the libraries' descriptions: their headers and NVIDIA's wheels.

A library's folder may also hold wheels.txt, with one `NAME==VERSION` for each release. A wheel
that is listed in no such file is taken at the newest version of the release.
"""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pins
from common import ROOT

FOLDER = ROOT / "generator" / "libraries"
VERSIONS = "wheels.txt"


@dataclass(frozen=True)
class Library:
    folder: Path
    headers: list[str]
    required: bool
    wheels: list[str]  # The first holds the shared library, and the others what it needs to work.
    header_wheels: list[str]

    @property
    def build_wheels(self) -> list[str]:
        return [*self.wheels[:1], *self.header_wheels]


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
def described(release: str | None = None) -> list[Library]:
    found = {path.parent: words_in_force(path, release) for path in FOLDER.glob("*/library.rules")}
    return [
        Library(folder, words["header"], "required" in words, words["wheel"], words["header_wheel"])
        for folder, words in sorted(found.items())
    ]


def build_wheels(release: str) -> list[str]:
    """The wheels that hold the headers to bind."""
    return sorted({wheel for library in described(release) for wheel in library.build_wheels})


def library_wheels(release: str) -> list[str]:
    return sorted({wheel for library in described(release) for wheel in library.wheels[:1]})


def extra_wheels(release: str) -> list[str]:
    """The wheels that `pip install cubind[toolkit]` adds."""
    return sorted({wheel for library in described(release) for wheel in library.wheels})


def pinned_in(folder: Path) -> list[str]:
    return (folder / VERSIONS).read_text().split() if (folder / VERSIONS).exists() else []


def requirement(wheel: str, release: str) -> str:
    pinned = (line for library in described() for line in pinned_in(library.folder))
    start = f"{wheel}=={release}."
    return next((line for line in pinned if line.startswith(start)), f"{start}*")


def pin(wheel: str, version: str, release: str) -> None:
    """Records a version beside the first library that uses the wheel, unless one is recorded."""
    if requirement(wheel, release).endswith("*"):
        folder = next(one.folder for one in described(release) if wheel in one.build_wheels)
        lines = sorted(
            [*pinned_in(folder), f"{wheel}=={version}"],
            key=lambda line: ([int(n) for n in line.partition("==")[2].split(".")[:2]], line),
        )
        (folder / VERSIONS).write_text("".join(f"{line}\n" for line in lines))
