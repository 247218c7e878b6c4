"""The wheel that make has built, as the packaging tools see it."""

import json
import re
import sys
import sysconfig
import zipfile
from email import message_from_bytes

import pytest

from checkout import ROOT, from_make, run
from cubind import driver
from described import LIBRARIES
from machine import EXTRA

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
    forms = ("cubind/{}.py", "cubind/{}.pyi", "cubind/safe/{}.py", "cubind/safe/{}.pyi")
    modules = {form.format(name) for form in forms for name in LIBRARIES}
    assert modules | {"cubind/py.typed", "cubind/__main__.py"} <= contents.keys()
    outside = {name for name in contents if not re.match(r"cubind(/|.*\.dist-info/)", name)}
    assert outside == {"_cubind_switch.pth", "_cubind_switch.py"}
    assert [name for name in contents if name.endswith((".c", ".h", ".pyc"))] == []


def test_the_extra_of_a_major_has_its_wheels(contents):
    (metadata,) = (data for name, data in contents.items() if name.endswith("/METADATA"))
    fields = message_from_bytes(metadata)
    suffix = {12: "-cu12", 13: ""}[MAJOR]
    assert fields["Name"] == "cubind"
    extra = {line for line in fields.get_all("Requires-Dist") if line.endswith(f'"{EXTRA}"')}
    wheels = {wheel for library in LIBRARIES.values() for wheel in library.words["wheel"]}
    assert {f"nvidia-cuda-nvrtc{suffix}", f"nvidia-nvfatbin{suffix}"} <= wheels
    assert extra == {f'{wheel}=={MAJOR}.*; extra == "{EXTRA}"' for wheel in wheels}


def test_it_keeps_to_the_stable_abi_of_3_11(wheel):
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        pytest.skip("free-threaded Python has no stable ABI")
    assert "-cp311-abi3-" in wheel.name
    report = run(sys.executable, "-m", "abi3audit", "--strict", "--report", wheel)
    (audit,) = json.loads(report[report.index("{") :])["specs"].values()
    assert {item["result"]["is_abi3_baseline_compatible"] for item in audit["wheel"]} == {True}


@pytest.mark.matrix
def test_make_wheel_gives_both_distributions_for_old_systems(machine):
    made = re.findall(r"-> '(dist/cubind[^']*)'", run("make", "wheel", CC=None))
    assert len(made) == 2
    for name in made:
        assert int(re.search(r"manylinux_2_(\d+)", name)[1]) <= 28
    machine.install(*(f"{ROOT / name}[toolkit-cu12]" for name in made))
    machine.assert_works(12)

    (generator,) = (ROOT / name for name in made if "cubind_gen" in name)
    uvx = (sys.executable, "-m", "uv", "tool", "run", "--no-cache", "--python", machine.python)
    for command in (
        [machine.python.with_name("cubind-gen")],
        [*uvx, "--from", generator, "cubind-gen"],
    ):
        assert "cuCtxCreate" in machine.run(*command, "diff", "12.9", "13.0", status=1)


def test_it_links_only_glibc_and_exports_only_its_entry_point(contents, tmp_path):
    (binary,) = (
        data
        for name, data in contents.items()
        if name.startswith("cubind/_native.") and name.endswith(".so")
    )
    path = tmp_path / "extension.so"
    path.write_bytes(binary)
    needed = set(re.findall(r"\(NEEDED\).*\[(.+)\]", run("readelf", "--dynamic", path)))
    assert {"libc.so.6"} <= {name for name in needed if not name.startswith("ld-linux")} <= GLIBC
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", path)
    assert symbols.split() == ["PyInit__native"]
    # A freezer would not see an import that C makes.
    used = run("nm", "--dynamic", "--undefined-only", path)
    assert "PyModuleDef_Init" in used and "PyImport_Import" not in used
