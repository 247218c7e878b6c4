#!/usr/bin/env python3
"""Fetches a CUDA release's headers from NVIDIA's wheels and prints their root.

The root has the wheels' layout: ROOT/nvidia/*/include. Downloads are kept in the folder that
CUBIND_CACHE names, build/cache by default, which several checkouts can share.
"""

import argparse
import hashlib
import importlib.util
import re
import shutil
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import libraries
import pins
from common import CACHE, ROOT, BuildError, locked, run, run_script

VERSION_HEADER = "cuda.h"
# A toolkit, a conda environment, and wheels. Some parts keep their headers in PART/include.
LAYOUTS = ("include", "targets/*/include", "nvidia/*/include", "*/include", "nvidia/*/*/include")
WHEEL_CACHE = CACHE / "wheels"
PYTHON = sys.executable if importlib.util.find_spec("pip") else ROOT / ".venv/bin/python"


def cached_wheels(requirement: str) -> list[Path]:
    name, version = requirement.split("==")
    found = WHEEL_CACHE.glob(f"{name.replace('-', '_')}-{version}-*.whl")
    return sorted(found, key=lambda wheel: [int(n) for n in re.findall(r"\d+", wheel.name)])


def fetch_wheel(name: str, release: str) -> Path:
    requirement = libraries.requirement(name, release)
    with locked(CACHE / "locks" / f"{name}-{release}"):
        if not cached_wheels(requirement):
            print(f"fetching {requirement}", file=sys.stderr)
            WHEEL_CACHE.mkdir(exist_ok=True)
            with TemporaryDirectory(dir=CACHE) as partial:
                options = ("--quiet", "--no-deps", "--no-cache-dir", "--only-binary=:all:")
                run(PYTHON, "-m", "pip", "download", *options, "-d", partial, requirement)
                for wheel in list(Path(partial).iterdir()):
                    wheel.rename(WHEEL_CACHE / wheel.name)
    return cached_wheels(requirement)[-1]


def pin_wheels(*releases: str) -> None:
    for release in releases:
        for name in libraries.build_wheels(release):
            libraries.pin(name, fetch_wheel(name, release).name.split("-")[1], release)


def extract_headers(wheel: Path, root: Path) -> None:
    """nvidia/A/B/include becomes nvidia/B/include, so that one pattern finds every header."""
    with zipfile.ZipFile(wheel) as archive:
        for entry in archive.infolist():
            if match := re.fullmatch(r"nvidia/(?:[^/]+/)??([^/]+/include/.+)", entry.filename):
                entry.filename = f"nvidia/{match[1]}"
                archive.extract(entry, root)


def fetch(release: str) -> Path:
    """The root of the release's headers. It appears only once it is whole."""
    wheels = [fetch_wheel(name, release) for name in libraries.build_wheels(release)]
    digest = hashlib.sha256(" ".join(wheel.name for wheel in wheels).encode()).hexdigest()
    root = CACHE / "headers" / f"{release}-{digest[:8]}"
    with locked(CACHE / "locks" / f"headers-{release}"):
        if not root.exists():
            partial = CACHE / "partial" / f"headers-{release}"
            shutil.rmtree(partial, ignore_errors=True)
            for wheel in wheels:
                extract_headers(wheel, partial)
            root.parent.mkdir(exist_ok=True)
            partial.rename(root)
    return root


def is_in_wheel(folder: Path) -> bool:
    return folder.parent.parent.name == "nvidia"


def include_folders(root: Path) -> list[Path]:
    """The folders with the libraries' headers. The first is the one that names the release."""
    candidates = [root, *(folder for layout in LAYOUTS for folder in sorted(root.glob(layout)))]
    described = libraries.described().values()
    required = [VERSION_HEADER, *(words["header"][0] for words in described if "required" in words)]
    folders = []
    for header in [*required, *(header for words in described for header in words["header"])]:
        holders = [folder for folder in candidates if (folder / header).is_file()]
        if header in required and not holders:
            raise BuildError(f"no {header} in {root} or its include folders")
        folders += holders[:1]
    # What those headers include can lie in a wheel of its own.
    return list(dict.fromkeys([*folders, *filter(is_in_wheel, candidates)]))


def release_of(root: Path) -> str:
    header = include_folders(root)[0] / VERSION_HEADER
    match = re.search(rb"#\s*define\s+CUDA_VERSION\s+(\d+)", header.read_bytes())
    if not match:
        raise BuildError(f"{header} does not define CUDA_VERSION")
    major, rest = divmod(int(match[1]), 1000)
    return f"{major}.{rest // 10}"


def link(root: Path, alias: Path) -> None:
    """Makes `alias` a view of any toolkit in the wheels' layout, under a name that make can use."""
    folders = include_folders(root)
    shutil.rmtree(alias, ignore_errors=True)
    for number, folder in enumerate(folders):
        name = folder.parent.name if is_in_wheel(folder) else f"part{number}"
        (alias / "nvidia" / name).mkdir(parents=True)
        (alias / "nvidia" / name / "include").symlink_to(folder.resolve())


def main(*words: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("release", nargs="?", help="MAJOR.MINOR")
    source.add_argument("--folder", type=Path, help="a toolkit on disk, whose release is printed")
    source.add_argument("--pin", action="store_true", help="pin every release's unpinned wheels")
    parser.add_argument("--link", type=Path, help="link the headers here instead of printing")
    options = parser.parse_args(words)
    if options.pin:
        return pin_wheels(*pins.RELEASES)
    root = options.folder.expanduser() if options.folder else fetch(options.release)
    if options.link:
        return link(root, options.link)
    print(release_of(root) if options.folder else root)


if __name__ == "__main__":
    run_script(main)
