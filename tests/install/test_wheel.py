"""The wheel that make has built, as the packaging tools see it."""

import json
import re
import sys
import sysconfig
import zipfile
from email import message_from_bytes

import pytest

from checkout import from_make, run
from cubind import driver

MAJOR = driver.CUDA_VERSION // 1000
GLIBC = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"}


@pytest.fixture(scope="module")
def wheel():
    return from_make("CUBIND_WHEEL")


@pytest.fixture(scope="module")
def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_it_holds_only_the_package_with_its_types(contents):
    modules = {f"cubind/{name}.pyi" for name in ("driver", "nvrtc", "nvjitlink")}
    assert modules | {"cubind/py.typed", "cubind/__main__.py"} <= contents.keys()
    assert [name for name in contents if not re.match(r"cubind(/|.*\.dist-info/)", name)] == []
    assert [name for name in contents if name.endswith((".c", ".h", ".pyc"))] == []


def test_its_name_and_its_extra_follow_the_major(contents):
    (metadata,) = (data for name, data in contents.items() if name.endswith("/METADATA"))
    fields = message_from_bytes(metadata)
    suffix = {12: "-cu12", 13: ""}[MAJOR]
    assert fields["Name"] == f"cubind{suffix}"
    assert fields.get_all("Requires-Dist")[1:] == [
        f'nvidia-cuda-nvrtc{suffix}=={MAJOR}.*; extra == "toolkit"',
        f'nvidia-nvjitlink{suffix}=={MAJOR}.*; extra == "toolkit"',
    ]


def test_it_keeps_to_the_stable_abi_of_3_11(wheel):
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        pytest.skip("free-threaded Python has no stable ABI")
    assert "-cp311-abi3-" in wheel.name
    report = run(sys.executable, "-m", "abi3audit", "--strict", "--report", wheel)
    (audit,) = json.loads(report[report.index("{") :])["specs"].values()
    assert [item["result"]["is_abi3_baseline_compatible"] for item in audit["wheel"]] == [True]


def test_auditwheel_agrees_with_its_platform_tag(wheel):
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    needed = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)', report)
    assert needed, report
    assert int(needed[1]) <= int(re.search(r"manylinux_2_(\d+)", wheel.name)[1])


def test_it_links_only_glibc_and_exports_only_its_entry_point(contents, tmp_path):
    (binary,) = (data for name, data in contents.items() if name.endswith(".so"))
    path = tmp_path / "extension.so"
    path.write_bytes(binary)
    needed = set(re.findall(r"\(NEEDED\).*\[(.+)\]", run("readelf", "--dynamic", path)))
    assert {"libc.so.6"} <= {name for name in needed if not name.startswith("ld-linux")} <= GLIBC
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", path)
    assert symbols.split() == ["PyInit__native"]
