"""Runs the generator: to update generated/, to check it, or to feed one configuration's build."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import pins
import toolkit
from common import ROOT, files_under, run, run_script, write_if_changed

MOST_DIFF_LINES = 200


def mirror(source: Path, folder: Path) -> None:
    """Touches only the files that differ, so that only those are compiled again."""
    for path in sorted(folder.rglob("*"), reverse=True):
        if not (source / path.relative_to(folder)).exists():
            (path.rmdir if path.is_dir() else path.unlink)()
    for path in files_under(source):
        write_if_changed(folder / path, (source / path).read_bytes())


def write_bindings(generator: Path, root: Path, out: Path, strict: bool = True) -> None:
    run(generator, "generate", "--include", root, "--out", out, *["--strict"] * strict)


def write_manifests(generator: Path, stored: Path, out: Path, redo_all: bool) -> None:
    """A manifest costs a download, so an unpinned release's is made only if it is missing."""
    out.mkdir()
    for release in pins.RELEASES:
        name = f"{release}.txt"
        if redo_all or release in pins.PINNED.values() or not (stored / name).exists():
            command = [generator, "api", "--include", toolkit.fetch(release)]
            (out / name).write_bytes(subprocess.check_output(list(map(str, command))))
        else:
            shutil.copy(stored / name, out)


def check(fresh: Path, folder: Path, advice: str) -> int:
    diff = ["diff", "--recursive", "--exclude=__pycache__", str(folder), str(fresh)]
    if subprocess.run([*diff, "--brief"]).returncode == 0:
        print(f"{folder.name}/ is up to date")
        return 0
    changes = subprocess.run([*diff, "--unified"], capture_output=True, errors="replace").stdout
    print(*changes.splitlines()[:MOST_DIFF_LINES], sep="\n")
    print(f"error: {folder.name}/ is stale: run `{advice}`")
    return 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("update-manifests", "update", "check", "stage"))
    parser.add_argument("generator", type=Path)
    parser.add_argument("--folder", type=Path, default=ROOT / "generated")
    parser.add_argument("--all", action="store_true", help="every manifest, not just the pins'")
    parser.add_argument("--toolkit", type=Path, help="the headers whose bindings to stage")
    parser.add_argument("--lenient", action="store_true", help="stage though rules are missing")
    options = parser.parse_args()
    generator, folder = options.generator, options.folder
    with tempfile.TemporaryDirectory(prefix="regenerated-") as scratch:
        fresh = Path(scratch)
        if options.action == "stage":
            write_bindings(generator, options.toolkit, fresh, not options.lenient)
        else:
            write_manifests(generator, folder / "api", fresh / "api", options.all)
        if options.action in ("update", "check"):
            for major, release in pins.PINNED.items():
                write_bindings(generator, toolkit.fetch(release), fresh / f"cuda{major}")
        if options.action == "check":
            return check(fresh, folder, "make generate" + " ALL=1" * options.all)
        part = "api" if options.action == "update-manifests" else ""
        mirror(fresh / part, folder / part)
    return 0


if __name__ == "__main__":
    run_script(main)
