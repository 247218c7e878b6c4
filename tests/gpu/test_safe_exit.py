"""A process ends quietly, with status 0, whatever it still owns."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent

OWNERS = """
import gc, os, sys, threading, time
from cubind.safe import capture, driver as cu
from harness import read_int
from safe_harness import append_digit, new_pool, new_stream, own_kernel, zero

cu.cuInit(0)
context = cu.cuDevicePrimaryCtxRetain(0)
cu.cuCtxSetCurrent(context)
stream, number, function = new_stream(), zero(), own_kernel("append_digit")
append_digit(number, 4, stream, function)
with capture(stream) as recording:
    append_digit(number, 2, stream, function)
executable = cu.cuGraphInstantiate(recording.graph, 0)
cycle = [cu.cuMemAllocFromPoolAsync(4096, new_pool(), stream), cu.cuEventCreate(0)]
cycle += [memoryview(cu.cuMemAllocHost(64)), cycle]
cu.cuCtxSynchronize()
"""

ENDINGS = {
    "live owners": "",
    "a closed context with live children": "context.close()",
    "an open capture": "left_open = capture(stream); left_open.__enter__().fork()",
    "daemon threads": """
def churn():
    cu.cuCtxSetCurrent(context)
    mine = threading.local()
    while True:
        mine.stream = new_stream()
        mine.rest = cu.cuMemAllocAsync(64, mine.stream), cu.cuEventCreate(0), cu.cuMemAlloc(64)

for _ in range(4):
    threading.Thread(target=churn, daemon=True).start()
time.sleep(0.3)
""",
    "a fork": """
for drops_them in (True, False):
    if (child := os.fork()) == 0:
        if drops_them:
            number.close()
            del stream, function, recording, executable, cycle
            gc.collect()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
cu.cuGraphLaunch(executable, stream)
assert read_int(number) == 42
""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_process_exits_cleanly_with(ending):
    path = os.pathsep.join([str(HERE), str(HERE.parent), os.environ.get("PYTHONPATH", "")])
    child = subprocess.run(
        # Python warns of a fork beside the driver's threads.
        [sys.executable, "-Wignore::DeprecationWarning", "-c", OWNERS + ENDINGS[ending]],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert (child.returncode, child.stderr) == (0, "")
