"""Updates or checks generated/: manifests|update|check GENERATOR FOLDER [all]"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pins
import toolkit
from common import run, run_script

MOST_DIFF_LINES = 200


def check(fresh: Path, folder: Path, advice: str) -> None:
    diff = ["diff", "--recursive", "--exclude=__pycache__", str(folder), str(fresh)]
    if subprocess.run([*diff, "--brief"]).returncode:
        changes = subprocess.run([*diff, "--unified"], capture_output=True, errors="replace").stdout
        print(*changes.splitlines()[:MOST_DIFF_LINES], sep="\n", flush=True)
        sys.exit(f"error: {folder.name}/ is stale: run `{advice}`")
    print(f"{folder.name}/ is up to date")


def main(action: str, generator: str, folder: str, redo_all: str = "") -> None:
    with tempfile.TemporaryDirectory(prefix="regenerated-") as scratch:
        fresh = Path(scratch, "generated")
        (fresh / "api").mkdir(parents=True)
        for release in pins.RELEASES:
            name = f"api/{release}.txt"
            # A manifest costs a download, so an unpinned release's is made only if it is missing.
            if redo_all or release in pins.PINNED.values() or not Path(folder, name).exists():
                command = [generator, "api", "--include", str(toolkit.fetch(release))]
                (fresh / name).write_bytes(subprocess.check_output(command))
            else:
                shutil.copy(Path(folder, name), fresh / name)
        for major, release in pins.PINNED.items() if action != "manifests" else ():
            out = fresh / f"cuda{major}"
            run(
                generator, "generate", "--strict", "--include", toolkit.fetch(release), "--out", out
            )
        if action == "check":
            return check(fresh, Path(folder), "make generate" + " ALL=1" * bool(redo_all))
        part = "api" if action == "manifests" else ""
        shutil.rmtree(Path(folder, part))
        shutil.copytree(fresh / part, Path(folder, part))


run_script(main)
