"""cubind differs from cuda.bindings in exactly the ways that docs/migration.md lists."""

import doctest
import platform
import re
import sys
from fnmatch import fnmatchcase

import pytest

import cubind
import oracle
from comparison import INCIDENTAL, differences
from examples import MAJOR, module_of
from standin import recorder
from standin.toolchain import REPOSITORY

PAGE = REPOSITORY / "docs" / "migration.md"


def documented():
    """Gives (name pattern, aspect) from the rows `| names | aspect | CUDA | ... | reason |`."""
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in PAGE.read_text().splitlines()
    ]
    for names, aspect, majors, *explanation in (row for row in rows if len(row) == 5):
        if re.fullmatch(r"\d\d(, \d\d)*", majors) and str(MAJOR) in majors:
            assert all(explanation), f"{names} has no reason"
            for pattern in re.findall("`(.+?)`", names):
                yield from ((pattern, one) for one in aspect.split(", "))


@pytest.fixture(scope="module")
def found():
    standin = recorder.load()
    cubind.runtime.cudaGetLastError()  # An earlier test may have left one.
    return differences(cubind, oracle.load(standin), standin)


def covers(entry, difference):
    return entry[1] == difference[1] and fnmatchcase(difference[0], entry[0])


def test_every_difference_is_documented(found):
    entries = list(documented())
    if sys.platform == "win32" and MAJOR == 12:
        # Only this build of cuda.bindings starts these dimensions at 0, and not at 1.
        entries += [("cudaKernelNodeParamsV2", "repr"), ("cudaKernelNodeParamsV2.*Dim.?", "type")]
    unlisted = [
        f"{difference}: cubind {ours!s:.300}, cuda.bindings {theirs!s:.300}"
        for difference, (ours, theirs) in sorted(found.items())
        if not any(covers(entry, difference) for entry in entries)
    ]
    assert not unlisted, "\n".join(unlisted)


@pytest.mark.skipif(platform.machine() == "aarch64", reason="one needs a signed char to show")
def test_every_documented_difference_exists(found):
    entries = list(documented())
    assert entries
    assert [entry for entry in entries if not any(covers(entry, key) for key in found)] == []


@pytest.mark.parametrize("library", ["driver", "runtime", "nvrtc", "nvjitlink", "nvvm", "nvfatbin"])
def test_every_public_name_exists(standin, library):
    theirs = dir(module_of(oracle.load(standin), library))
    public = {name for name in theirs if not re.fullmatch(INCIDENTAL, name)}
    # For CUDA 12, cuda.bindings has these functions of CUDA 13's headers too.
    later = {"get_linked_ltoir", "get_linked_ltoir_size", "add_tile_ir", "llvm_version"}
    assert len(public) > 10
    assert public - set(dir(module_of(cubind, library))) <= (later if MAJOR == 12 else set())


def test_the_examples_on_the_page(standin):
    oracle.load(standin)
    results = doctest.testfile(str(PAGE), module_relative=False)
    assert results.attempted and not results.failed
