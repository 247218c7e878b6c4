"""What a program waits for before its first call, and calls that it makes as Python shuts down."""

import pytest

SLOW_TO_IMPORT = {"argparse", "cuda.pathfinder", "glob", "pathlib", "re", "subprocess", "typing"}


@pytest.mark.parametrize("start", ["", "cubind.install(); import cubind.utils"])
def test_the_first_call_imports_nothing_slow(python, start):
    code = f"""
import sys
before = set(sys.modules)
import cubind.nvrtc
{start}
cubind.nvrtc.nvrtcVersion()
print(*set(sys.modules) - before)
"""
    imported = set(python.prints("-c", code))
    assert "cubind.nvrtc" in imported and not imported & SLOW_TO_IMPORT


LATE = """
import os, sys, cubind
import cubind
from cubind import nvjitlink
from cubind.safe import nvrtc

class Late:
    def __del__(self, create=nvjitlink.create, destroy=nvjitlink.destroy, write=os.write,
                program=nvrtc.nvrtcCreateProgram, compile=nvrtc.nvrtcCompileProgram):
        try:
            {call}
        except Exception as error:
            write(1, type(error).__name__.encode())

{start}
"""


@pytest.mark.parametrize(
    "start",
    [
        "late = Late()",
        "cubind.available(nvjitlink.create), nvrtc.nvrtcVersion(); late = Late()",
        # A module that outlives the others has its names cleared after cubind's.
        "cubind.available(nvjitlink.create), nvrtc.nvrtcVersion(); os.late = Late()",
    ],
)
@pytest.mark.parametrize(
    ("call", "raised"),
    [
        ("compile(program('?', 'a.cu'), [])", "CUDAError"),
        ("create(1, ['-nonsense'])", "nvJitLinkError"),
        ("destroy(create(1, ['-arch=sm_80'])); 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_call_in_a_finalizer_at_shutdown(python, start, call, raised):
    status, output, _ = python("-c", LATE.format(start=start, call=call))
    assert (status, output.split()[-1:]) == (0, [raised])
