#!/usr/bin/env python3
"""Fetches a CUDA release's headers from NVIDIA's wheels and prints their root.

The root has the wheels' layout: ROOT/nvidia/*/include. Downloads are kept in the folder that
CUBIND_CACHE names, build/cache by default, which several checkouts can share.
"""

import argparse
import importlib.util
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pins
from common import CACHE, ROOT, BuildError, locked, run, run_script

HEADERS = ("cuda.h", "nvrtc.h", "nvJitLink.h")
LAYOUTS = ("include", "targets/*/include", "nvidia/*/include", "*/include")
WHEEL_CACHE = CACHE / "wheels"


def python_with_pip() -> Path:
    if importlib.util.find_spec("pip"):
        return Path(sys.executable)
    python = ROOT / ".venv" / "bin" / "python"
    if not python.exists():
        raise BuildError(f"{sys.executable} has no pip: run `make` first")
    return python


def wheel_version(wheel: Path) -> str:
    return wheel.name.split("-")[1]


def cached_wheels(requirement: str) -> list[Path]:
    name, version = requirement.split("==")
    found = WHEEL_CACHE.glob(f"{name.replace('-', '_')}-{version}-*.whl")
    return sorted(found, key=lambda wheel: [int(n) for n in re.findall(r"\d+", wheel.name)])


def fetch_wheel(component: str, release: str) -> Path:
    requirement = pins.requirement(component, release)
    with locked(CACHE / "locks" / f"{component}-{release}"):
        if not cached_wheels(requirement):
            print(f"fetching {requirement}", file=sys.stderr)
            partial = CACHE / "partial" / f"{component}-{release}"
            shutil.rmtree(partial, ignore_errors=True)
            options = ("--quiet", "--no-deps", "--no-cache-dir", "--only-binary=:all:")
            run(python_with_pip(), "-m", "pip", "download", *options, "-d", partial, requirement)
            WHEEL_CACHE.mkdir(exist_ok=True)
            for wheel in list(partial.iterdir()):
                wheel.rename(WHEEL_CACHE / wheel.name)
            partial.rmdir()
    return cached_wheels(requirement)[-1]


def fetch(release: str) -> Path:
    """The root of the release's headers. It appears only once it is whole."""
    wheels = [fetch_wheel(component, release) for component in pins.WHEELS]
    root = CACHE / "headers" / "-".join(map(wheel_version, wheels))
    with locked(CACHE / "locks" / f"headers-{release}"):
        if not root.exists():
            partial = CACHE / "partial" / f"headers-{release}"
            shutil.rmtree(partial, ignore_errors=True)
            for wheel in wheels:
                with zipfile.ZipFile(wheel) as archive:
                    headers = [name for name in archive.namelist() if "/include/" in name]
                    archive.extractall(partial, headers)
            root.parent.mkdir(exist_ok=True)
            partial.rename(root)
    return root


def include_folders(root: Path) -> list[Path]:
    """The folders that hold the three headers, in a toolkit, conda or wheel layout."""
    candidates = [root, *(folder for layout in LAYOUTS for folder in sorted(root.glob(layout)))]
    folders = []
    for header in HEADERS:
        holder = next((folder for folder in candidates if (folder / header).is_file()), None)
        if holder is None:
            raise BuildError(f"no {header} in {root} or its include folders")
        folders.append(holder)
    return list(dict.fromkeys(folders))


def release_of(root: Path) -> str:
    header = include_folders(root)[0] / "cuda.h"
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
        name = folder.parent.name if folder.parent.parent.name == "nvidia" else f"part{number}"
        (alias / "nvidia" / name).mkdir(parents=True)
        (alias / "nvidia" / name / "include").symlink_to(folder.resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("release", nargs="?", help="MAJOR.MINOR")
    source.add_argument("--folder", type=Path, help="a toolkit on disk, in place of a release")
    parser.add_argument("--link", type=Path, help="link the headers here instead of printing")
    options = parser.parse_args()
    root = options.folder or fetch(options.release)
    if options.link:
        link(root, options.link)
    else:
        print(root)


if __name__ == "__main__":
    run_script(main)
