"""Freezes cubind as the CUDA major that the environment is on.

An older major's folder is named by no import statement. It is shipped only if it is in use, which
is how the frozen program knows its major.
"""

from pathlib import Path

from cubind import _major
from cubind._described import LIBRARIES

# The switch imports these by computed names.
hiddenimports = [f"cubind.{name}" for name in (*LIBRARIES, "utils")]
_older = [(folder, f"cubind/{Path(folder).name}") for folder in _major.folders()]
binaries = [(f"{folder}/_native.*", place) for folder, place in _older]
datas = [
    (f"{folder}/{part}/*.py", f"{place}/{part}")
    for folder, place in _older
    for part in ("", "safe")
]
