import re

import pytest

from checkout import PINS, ROOT, committed_copy, from_make, git, run

NEWEST = PINS["pinned"]["13"]


def test_the_installed_generator_needs_no_checkout(tmp_path):
    run("make", "install", f"PREFIX={tmp_path}/my prefix")
    program = tmp_path / "my prefix" / "bin" / "cubind-gen"
    assert bytes(ROOT) not in program.read_bytes()
    toolkit = from_make("CUBIND_TOOLKIT")
    run(program, "generate", "--include", toolkit, "--out", "out", cwd=tmp_path)
    run("diff", "-r", tmp_path / "out", ROOT / "build" / "generated" / toolkit.name)


@pytest.mark.matrix
def test_make_builds_once_and_shows_a_stale_generated_folder(tmp_path):
    folder = committed_copy(tmp_path / "a checkout")
    assert "nvJitLink linked it" in run("make", "CFLAGS=-O0", cwd=folder)
    assert git(folder, "status", "--porcelain") == ""

    with (folder / "generated" / "cuda13" / "nvrtc.pyi").open("a") as stub:
        stub.write("# by hand\n")
    again = run("make", "CFLAGS=-O0", cwd=folder)
    assert re.findall(r"^  (?:CC|LINK|GEN|PIP) .*", again, re.MULTILINE) == []
    assert "generated/cuda13 is stale" in again
    assert "-# by hand" in run("make", "check-generated", "CFLAGS=-O0", cwd=folder, status=2)


@pytest.mark.matrix
def test_a_bump_from_the_previous_release_arrives_at_the_present_tree(tmp_path):
    folder = committed_copy(tmp_path / "checkout")
    previous = list(PINS["releases"])[-2]
    pins = folder / "scripts" / "pins.toml"
    older = pins.read_text().replace(f'    "{NEWEST}",\n', "")
    for versions in folder.glob("generator/libraries/*/wheels.txt"):
        versions.write_text(re.sub(rf".*=={NEWEST}\..*\n", "", versions.read_text()))
    older = re.sub(rf"cuda-bindings=={NEWEST}\.\d+", f"cuda-bindings=={previous}.0", older)
    pins.write_text(older.replace(f'13 = "{NEWEST}"', f'13 = "{previous}"'))
    run("make", "generate", cwd=folder)
    assert f" D generated/api/{NEWEST}.txt" in git(folder, "status", "--porcelain")

    report = run("make", "bump", f"RELEASE={NEWEST}", cwd=folder)
    assert f"Changes from {previous} to {NEWEST}" in report
    assert f"{PINS['oracle']['13']} as the oracle" in report
    assert "To edit: tests/standin/shapes.py: describe " in report
    assert git(folder, "status", "--porcelain") == ""
