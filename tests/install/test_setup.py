"""Finding toolkits, and installing system packages through a package manager of our own."""

import shutil

import pytest

from checkout import run, script

LAYOUTS = {
    "include folder": ["", "", ""],
    "toolkit": ["include"] * 3,
    "conda": ["targets/x86_64-linux/include"] * 3,
    "wheels": [f"nvidia/{part}/include" for part in ("cuda_runtime", "cuda_nvrtc", "nvjitlink")],
}
HEADERS = ("cuda.h", "nvrtc.h", "nvJitLink.h")


def toolkit(root, layout):
    for folder, header in zip(LAYOUTS[layout], HEADERS, strict=True):
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / header).write_bytes(b"#define CUDA_VERSION 12040\r\n")
    return root


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_toolkit_on_disk_is_found_in_any_layout(tmp_path, layout):
    root = toolkit(tmp_path / "my toolkit", layout)
    assert "build/generated/12.4-" in run("make", "--dry-run", "extension", f"TOOLKIT={root}")
    script("toolkit", "--folder", root, "--link", tmp_path / "view")
    found = tmp_path.glob("view/nvidia/*/include/*.h")
    assert sorted(path.name for path in found) == sorted(HEADERS)


def test_a_toolkit_that_lacks_a_header_is_refused(tmp_path):
    (toolkit(tmp_path, "toolkit") / "include" / "nvrtc.h").unlink()
    assert f"no nvrtc.h in {tmp_path}" in run("make", f"TOOLKIT={tmp_path}", status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["CUDA=11"], "no release of CUDA '11' is pinned"),
        (["RELEASE=13"], "expected MAJOR.MINOR"),
        (["CUDA=12", "RELEASE=13.0"], "CUDA=12 does not fit"),
        (["PLATFORM=macos"], "no platform is called 'macos'"),
        (["LIBRARIES=12.9"], "LIBRARIES=12.9 does not fit"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    assert message in run("make", *options, status=2)


def machine_without_m4(folder, installer):
    """Its PATH holds only `apt-get`, with this body, and what is needed to reach it."""
    (folder / "env").symlink_to(shutil.which("env"))
    for name, body in (("sudo", 'exec "$@"'), ("apt-get", installer)):
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    return folder


def test_a_missing_tool_is_announced_and_installed_once(tmp_path):
    body = f'echo "apt-get $*"; [ $1 = update ] || {shutil.which("cp")} "$0" "{tmp_path}/m4"'
    output = script("system", "m4", PATH=machine_without_m4(tmp_path, body))
    assert output.splitlines() == [
        "missing m4; installing m4",
        "apt-get update -qq",
        "apt-get install --yes --quiet --no-install-recommends m4",
    ]
    assert script("system", "m4", PATH=tmp_path) == ""


def test_a_failed_install_prints_the_command_to_run(tmp_path):
    output = script("system", "m4", PATH=machine_without_m4(tmp_path, "exit 100"), status=2)
    assert output.endswith("\n    apt-get install --yes --quiet --no-install-recommends m4\n")


def test_without_a_package_manager_it_names_what_is_missing(tmp_path):
    assert "then run make again: m4" in script("system", "m4", PATH=tmp_path, status=2)


@pytest.mark.parametrize("folder", ["nvvm/include", "nvidia/cuda_nvcc/nvvm/include"])
def test_a_header_in_a_folder_of_its_own_is_found(tmp_path, folder):
    root = toolkit(tmp_path / "root", "wheels" if folder.startswith("nvidia") else "toolkit")
    (root / folder).mkdir(parents=True)
    (root / folder / "nvvm.h").touch()
    script("toolkit", "--folder", root, "--link", tmp_path / "view")
    assert len(list(tmp_path.glob("view/nvidia/*/include/nvvm.h"))) == 1
