"""Ownership comes from the rules, and the generator refuses rules that leave it open."""

import os
import subprocess

import pytest

GAPS = {
    "cuStreamCreate.phStream out nonnull": "neither 'owned' nor 'borrowed'",
    "cuModuleGetFunction.hfunc out nonnull": "neither 'owned' nor 'borrowed'",
    "cuMemAllocHost|cuMemHostAlloc.pp out borrowed": "no rule is 'owned(cuMemFreeHost)'",
}


@pytest.mark.parametrize("rule", GAPS)
def test_strict_fails_on(rule, tmp_path):
    (tmp_path / "gap.rules").write_text(f"format 1\n{rule}\n")
    command = [os.environ["CUBIND_GEN"], "generate", "--include", os.environ["CUBIND_TOOLKIT"]]
    command += ["--out", tmp_path / "out", "--rules", tmp_path / "gap.rules", "--strict"]
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and GAPS[rule] in done.stderr, done.stderr
    assert not (tmp_path / "out").exists()
