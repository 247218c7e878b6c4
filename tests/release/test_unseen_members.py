"""Kinds of member that no CUDA header has yet. The C compiler says what their bytes must be."""

import json
import shutil
import subprocess
import sys

import pytest

from install.checkout import committed_copy, run
from workshop import next_release

STRUCT = """
typedef enum { CU_NEW_OFF, CU_NEW_ON, CU_NEW_AUTO } CUnewSwitch;
typedef struct {
    unsigned low : 3;
    int negative : 7;
    CUnewSwitch mode : 2;
    unsigned : 3;
    struct { char first; unsigned long long wide : 41; };
    short grid[2][3];
    char names[2][2][4];
} CUnewPacked;
"""
VALUES = {
    "low": 5,
    "negative": -64,
    "mode": 2,
    "first": 9,
    "wide": 2**41 - 2,
    "grid": [[1, -2, 3], [4, 5, -6]],
}
IN_C = """
#include <cuda.h>
#include <stdio.h>
static CUnewPacked packed = {
    .low = 5, .negative = -64, .mode = CU_NEW_AUTO, .first = 9, .wide = (1ULL << 41) - 2,
    .grid = {{1, -2, 3}, {4, 5, -6}}, .names = {{"abc", "def"}, {"ghi", "jkl"}}};
int main(void) { return fwrite(&packed, sizeof packed, 1, stdout) != 1; }
"""
IN_PYTHON = """
import ctypes, json, sys
import pytest
import cubind
from cubind.driver import CUnewPacked, CUnewSwitch, sizeof

values, expected = json.loads(sys.argv[1]), bytes.fromhex(sys.argv[2])
values["names"] = [[b"abc\\0", b"def\\0"], [b"ghi\\0", b"jkl\\0"]]
packed = CUnewPacked(low=7, negative=-1, mode=3, wide=2**41 - 1)
for name, value in values.items():
    setattr(packed, name, value)
for name, value, error in [
    ("low", 8, OverflowError),
    ("low", -1, OverflowError),
    ("negative", 64, OverflowError),
    ("negative", -65, OverflowError),
    ("wide", 0.5, ValueError),
    ("grid", [[0, 0, 0]], cubind.LengthError),
    ("grid", [[0, 0, 0], [0, 0]], cubind.LengthError),
    ("grid", 0, TypeError),
]:
    with pytest.raises(error, match=f"CUnewPacked.{name}"):
        setattr(packed, name, value)
assert ctypes.string_at(packed.getPtr(), sizeof(CUnewPacked)) == expected
assert {name: getattr(packed, name) for name in values} == values
assert packed.mode is CUnewSwitch.CU_NEW_AUTO
"""


@pytest.mark.matrix
def test_bit_fields_and_arrays_of_arrays_need_no_rules(tmp_path):
    include = next_release(tmp_path, STRUCT)
    program = tmp_path / "packed"
    subprocess.run(
        ["cc", "-xc", "-", "-I", include, "-o", program], input=IN_C.encode(), check=True
    )
    expected = subprocess.check_output([program])

    clone, site = committed_copy(tmp_path / "clone"), tmp_path / "site"
    run("make", "wheel", f"TOOLKIT={include}", f"PYTHON={sys.executable}", "CFLAGS=-O0", cwd=clone)
    (wheel,) = set(clone.glob("dist/*.whl")) - set(clone.glob("dist/cubind_gen-*"))
    shutil.unpack_archive(wheel, site, "zip")
    assert "list[builtins.list[builtins.bytes]]" in (site / "cubind" / "driver.pyi").read_text()
    run(sys.executable, "-c", IN_PYTHON, json.dumps(VALUES), expected.hex(), PYTHONPATH=site)
