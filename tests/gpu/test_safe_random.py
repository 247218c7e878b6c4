"""The random program of tests/graphs_in_use, alone and under compute-sanitizer.

The sanitizer runs this file, with a seed and a number of steps.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1]))

from cubind.safe import driver as cu
from graphs_in_use.program import WEIGHTS, Machine, Program
from graphs_in_use.stock import SOURCE
from harness import cubin, eventually, primary_context
from safe_harness import strict, used

pytestmark = strict


class Device(Machine):
    def __init__(self, is_sanitized):
        super().__init__()
        self.image, self.is_sanitized, self.kernels_run = cubin(SOURCE), is_sanitized, 0

    def enter_thread(self):
        cu.cuCtxSetCurrent(primary_context())

    def audit(self, stock):
        self.kernels_run, wrong_canaries = stock.read(stock.counts, 2)
        assert (wrong_canaries, stock.spoilt()) == (0, [])


def run(seed, steps, is_sanitized=False):
    device = Device(is_sanitized)
    program = Program(device, seed)
    program.run(steps)
    print(f"seed {seed}: {device.kernels_run} kernels, {program.stock.host_calls} host calls")
    print(dict(program.done))
    assert program.done.keys() >= {action.__name__ for action in WEIGHTS}
    assert device.kernels_run > steps / 20 and program.stock.host_calls > 0
    assert eventually(lambda: used(program.stock.pool) == 0 and not program.stock.payloads)


@pytest.mark.isolated
@pytest.mark.parametrize("seed", range(2))
def test_every_canary_survives_and_all_is_freed(seed):
    run(seed, 5000)


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("seed", range(100, 108))
def test_compute_sanitizer_finds_nothing(seed):
    options = ["--error-exitcode=1", "--report-api-errors=no"]
    command = ["compute-sanitizer", *options, sys.executable, __file__, str(seed), "2000"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if "Device not supported" in done.stdout:
        pytest.skip("compute-sanitizer does not support this device")
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


if __name__ == "__main__":
    cu.cuInit(0)
    cu.cuCtxSetCurrent(primary_context())
    run(*map(int, sys.argv[1:]), is_sanitized=True)
