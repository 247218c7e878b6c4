"""The installed wheel beside other packages' libraries, and inside a frozen program."""

import os
import re
import shutil
import sysconfig

import pytest

from checkout import PINS, from_make
from machine import EXTRA, EXTRAS, MAJOR, WITH_HEADERS

pytestmark = pytest.mark.matrix
OTHER_MAJOR = {
    13: ["nvidia-cuda-nvrtc-cu12==12.9.*", "nvidia-cuda-runtime-cu12==12.9.*"],
    12: ["nvidia-cuda-nvrtc==13.0.*", "nvidia-cuda-runtime==13.0.*", "nvidia-cuda-cccl==13.0.*"],
}[MAJOR]
OLDEST_NVRTC = {13: "nvidia-cuda-nvrtc==13.0.*", 12: "nvidia-cuda-nvrtc-cu12==12.9.*"}[MAJOR]


def without_system_toolkit(machine, code):
    """The loader's cache may know a toolkit of this machine, which would hide a failure."""
    headers = machine.run(shutil.which("readelf"), "--program-headers", machine.python.resolve())
    loader = re.search(r"interpreter: (.*)\]", headers)[1]
    return machine.run(loader, "--inhibit-cache", machine.python, "-c", code, CUBIND_CUDA=MAJOR)


def test_nvrtc_compiles_whoever_loaded_it_and_beside_the_other_major(machine):
    # This NVRTC has no run path, so it cannot find its builtins by itself.
    machine.install(f"{from_make('CUBIND_WHEEL')}[{EXTRA}]", OLDEST_NVRTC, *OTHER_MAJOR)
    files = sorted(machine.folder.glob("env/**/nvidia/*/lib/libnvrtc.so.*"))
    assert len(files) == 2
    for loaded in ([], files[:1], files[1:], files):
        load = "".join(f"import ctypes; ctypes.CDLL({str(file)!r})\n" for file in loaded)
        assert without_system_toolkit(machine, load + WITH_HEADERS) == "compiled\n"


def test_headers_of_another_major_are_not_offered(machine):
    machine.install(from_make("CUBIND_WHEEL"), OLDEST_NVRTC, *OTHER_MAJOR)
    output = machine.run(
        machine.python, "-c", "import cubind; cubind.include_dirs()", status=1, CUBIND_CUDA=MAJOR
    )
    assert f"no headers of CUDA {MAJOR}" in output and f"pip install 'cubind[{EXTRA}]'" in output


FROZEN = """
import importlib, pickle
import cubind
from cubind import driver, nvjitlink, safe
from cubind.safe import nvrtc

pickle.dumps(driver.CUoffset3D(x=1))
safe.own(nvjitlink.create(1, ["-arch=sm_80"])).close()
program = nvrtc.nvrtcCreateProgram("__global__ void works() {}", "good.cu")
nvrtc.nvrtcCompileProgram(program, [])
print("works" in nvrtc.nvrtcGetPTX(program))
try:
    nvrtc.nvrtcCompileProgram(nvrtc.nvrtcCreateProgram("nonsense", "bad.cu"), [])
except cubind.CUDAError as error:
    print("bad.cu" in error.log)
cubind.install()
print(importlib.import_module("cuda.bindings.driver") is driver)
print(driver.CUDA_VERSION // 1000, nvrtc.nvrtcVersion()[0])
"""


@pytest.mark.skipif(not sysconfig.get_config_var("Py_ENABLE_SHARED"), reason="needs libpython")
@pytest.mark.parametrize("major", EXTRAS)
def test_a_frozen_program_runs(machine, wheel_of_all, major):
    machine.install(f"{wheel_of_all}[{EXTRAS[major]}]", *PINS["packages"]["freezer"])
    (machine.folder / "program.py").write_text(FROZEN)
    (machine.folder / "bin").rename(machine.folder / "unused")
    (machine.folder / "bin").symlink_to(os.path.dirname(shutil.which("objdump")))
    machine.run(machine.python, "-m", "PyInstaller", "--collect-all=nvidia", "program.py")
    shutil.rmtree(machine.folder / "env")
    assert (
        machine.run(machine.folder / "dist" / "program" / "program")
        == "True\n" * 3 + f"{major} {major}\n"
    )
