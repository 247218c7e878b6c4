import re
import shutil
from pathlib import Path

import pytest

from checkout import PINS, ROOT, from_make, run, script

NEWEST = PINS["pinned"]["13"]


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh") / "generated"
    shutil.copytree(ROOT / "generated" / "api", folder / "api")
    script("generated", "update", from_make("CUBIND_GEN"), folder)
    return folder


def check(folder, status):
    return script("generated", "check", from_make("CUBIND_GEN"), folder, status=status)


def test_fresh_output_passes(fresh):
    assert "up to date" in check(fresh, status=0)


def test_every_kind_of_drift_is_named_and_then_mended(fresh, tmp_path):
    folder = shutil.copytree(fresh, tmp_path / "generated")
    edited, missing, *_ = sorted(folder.glob("cuda13/**/*.c"))
    edited.write_text(edited.read_text() + "/* by hand */\n")
    missing.unlink()
    shutil.copy(folder / "api" / "13.0.txt", folder / "api" / f"{NEWEST}.txt")
    (folder / "api" / "11.8.txt").touch()
    (folder / "cuda12" / "old").mkdir()
    (folder / "cuda12" / "old" / ".leftover.c").touch()

    report = check(folder, status=1)
    named = re.findall(r"^(?:Files (\S+) and|Only in \S+: (.*))", report, re.MULTILINE)
    assert {Path(differing or alone).name for differing, alone in named} == {
        edited.name,
        missing.name,
        f"{NEWEST}.txt",
        "11.8.txt",
        "old",
    }
    assert "\n-" in report and "run `make generate`" in report

    script("generated", "update", from_make("CUBIND_GEN"), folder)
    assert run("diff", "-r", fresh, folder) == ""
