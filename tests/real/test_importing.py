"""Importing from several threads at once, and importing again."""

import subprocess
import sys

import pytest

from described import LIBRARIES

# The first thread is held inside the package's own code until the second has begun.
AT_ONCE = """
import importlib, sys, threading, time

first, second = sys.argv[1:]
other = threading.Thread(target=importlib.import_module, args=[second])

def pause(frame, event, argument):
    if frame.f_globals.get("__name__") == first:
        sys.settrace(None)
        other.start()
        time.sleep(0.2)

sys.settrace(pause)
importlib.import_module(first)
other.join()
print(first in sys.modules, second in sys.modules)
"""
AGAIN = """
import sys
for attempt in range(2):
    from cubind import driver, nvjitlink, nvrtc, safe
    safe.own(nvjitlink.create(1, ["-arch=sm_80"])).close()
    safe.own(nvrtc.nvrtcCreateProgram("", "empty.cu", 0, None, None)[1]).close()
    print(safe.borrow(driver.CUstream(1)).is_closed)
    for name in [name for name in sys.modules if name.startswith(sys.argv[1])]:
        del sys.modules[name]
"""


def output_of(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.parametrize(
    ("first", "second"),
    [("cubind", "cubind.safe.driver"), *(("cubind.safe", f"cubind.safe.{n}") for n in LIBRARIES)],
)
def test_a_package_and_its_module_at_once(first, second):
    assert output_of(AT_ONCE, first, second) == ["True", "True"]


@pytest.mark.parametrize("forgotten", ["cubind", "cubind.nvjitlink", "cubind._int_handle"])
def test_handles_are_owned_after_a_second_import(forgotten):
    assert output_of(AGAIN, forgotten) == ["False", "False"]
