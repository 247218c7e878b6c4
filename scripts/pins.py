"""Reads pins.toml."""

import re
import tomllib

from common import ROOT, BuildError

PATH = ROOT / "scripts" / "pins.toml"
_PINS = tomllib.loads(PATH.read_text())

# The extra `toolkit` is always of this major, so that no upgrade crosses majors.
DEFAULT_MAJOR = 13
PINNED: dict[int, str] = {int(major): release for major, release in _PINS["pinned"].items()}
ORACLE: dict[int, str] = {int(major): package for major, package in _PINS["oracle"].items()}
RELEASES: list[str] = _PINS["releases"]  # oldest first


def numbers(release: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d)\.(0|[1-9]\d?)", release)
    if not match:
        raise BuildError(f"'{release}' is no CUDA release: expected MAJOR.MINOR, such as 12.9")
    return int(match[1]), int(match[2])


def major_of(release: str) -> int:
    return numbers(release)[0]


def packages(group: str, release: str) -> list[str]:
    if group == "oracle" and major_of(release) not in ORACLE:
        raise BuildError(f"{PATH} names no oracle for CUDA {major_of(release)}")
    return [ORACLE[major_of(release)]] if group == "oracle" else _PINS["packages"][group]


def extra_of(major: int) -> str:
    return "toolkit" if major == DEFAULT_MAJOR else f"toolkit-cu{major}"
