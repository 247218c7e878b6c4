"""Runs the generator: to update generated/, to check it, or to feed one configuration's build."""

import argparse
import difflib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pins
import toolkit
from common import ROOT, files_under, run, run_script, write_if_changed

COMMITTED = ROOT / "generated"
MOST_DIFF_LINES = 60

# A folder's files by relative path. None stands for any content.
Tree = dict[Path, bytes | None]


def read_tree(folder: Path) -> Tree:
    return {path: (folder / path).read_bytes() for path in files_under(folder)}


def write_tree(tree: Tree, folder: Path) -> None:
    for path in files_under(folder):
        if path not in tree:
            (folder / path).unlink()
    for path, content in tree.items():
        if content is not None:
            write_if_changed(folder / path, content)
    for parent, _, _ in os.walk(folder, topdown=False):
        if not os.listdir(parent):
            os.rmdir(parent)


def include_options(root: Path) -> list[str]:
    return [word for path in toolkit.include_folders(root) for word in ("--include", str(path))]


def bindings(generator: Path, root: Path, *, strict: bool = True) -> Tree:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        strictness = ["--strict"] if strict else []
        run(generator, "generate", *include_options(root), "--out", out, *strictness)
        return read_tree(out)


def manifest(generator: Path, release: str) -> bytes:
    command = [str(generator), "api", *include_options(toolkit.fetch(release))]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def manifests(options: argparse.Namespace) -> Tree:
    """A manifest costs a download, so an unpinned release's is made only if it is missing."""
    tree: Tree = {}
    for release in pins.RELEASES:
        path = Path(f"{release}.txt")
        absent = not (options.folder / "api" / path).exists()
        wanted = options.all or absent or release in pins.PINNED.values()
        tree[path] = manifest(options.generator, release) if wanted else None
    return tree


def expected_tree(options: argparse.Namespace) -> Tree:
    folders = {"api": manifests(options)}
    for major, release in pins.PINNED.items():
        folders[f"cuda{major}"] = bindings(options.generator, toolkit.fetch(release))
    return {name / path: tree[path] for name, tree in folders.items() for path in tree}


def unified_diff(name: str, found: bytes, expected: bytes) -> str:
    old, new = (content.decode(errors="replace").split("\n") for content in (found, expected))
    lines = list(difflib.unified_diff(old, new, name, f"{name} (regenerated)", lineterm=""))
    if len(lines) > MOST_DIFF_LINES:
        lines[MOST_DIFF_LINES:] = [f"... and {len(lines) - MOST_DIFF_LINES} more lines"]
    return "\n".join(lines)


def differences(expected: Tree, folder: Path) -> list[str]:
    present = set(files_under(folder))
    findings = []
    for path in sorted(present | expected.keys()):
        name = f"{folder.name}/{path}"
        if path not in expected:
            findings.append(f"extra: {name}")
        elif path not in present:
            findings.append(f"missing: {name}")
        elif (content := expected[path]) is not None:
            if (found := (folder / path).read_bytes()) != content:
                findings.append(f"differs: {name}\n{unified_diff(name, found, content)}")
    return findings


def update_manifests(options: argparse.Namespace) -> int:
    write_tree(manifests(options), options.folder / "api")
    return 0


def update(options: argparse.Namespace) -> int:
    write_tree(expected_tree(options), options.folder)
    return 0


def check(options: argparse.Namespace) -> int:
    if findings := differences(expected_tree(options), options.folder):
        advice = "make generate ALL=1" if options.all else "make generate"
        print(*findings, f"error: {options.folder.name}/ is stale: run `{advice}`", sep="\n")
        return 1
    print(f"{options.folder.name}/ is up to date")
    return 0


def stage(options: argparse.Namespace) -> int:
    write_tree(bindings(options.generator, options.toolkit, strict=options.strict), options.out)
    return 0


def compare(options: argparse.Namespace) -> int:
    if read_tree(options.staged) != read_tree(options.committed):
        print(f"warning: {options.committed} is stale: run `make generate`", file=sys.stderr)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for action, purpose in (
        (update_manifests, "rewrite generated/api"),
        (update, "rewrite generated/"),
        (check, "fail if generated/ differs"),
    ):
        command = commands.add_parser(action.__name__.replace("_", "-"), help=purpose)
        command.add_argument("generator", type=Path)
        command.add_argument(
            "--all", action="store_true", help="every manifest, not just the pins'"
        )
        command.add_argument("--folder", type=Path, default=COMMITTED)
        command.set_defaults(action=action)

    command = commands.add_parser("stage", help="generate, touching only the files that change")
    for operand in ("generator", "toolkit", "out"):
        command.add_argument(operand, type=Path)
    command.add_argument("--strict", action="store_true")
    command.set_defaults(action=stage)

    command = commands.add_parser("compare", help="warn if staged and committed output differ")
    for operand in ("staged", "committed"):
        command.add_argument(operand, type=Path)
    command.set_defaults(action=compare)

    options = parser.parse_args()
    return int(options.action(options))


if __name__ == "__main__":
    run_script(main)
