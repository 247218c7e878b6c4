"""The one wheel in environments of each CUDA major, with clients and launchers."""

import pytest

from checkout import PINS
from machine import EXTRAS

pytestmark = pytest.mark.matrix
each_major = pytest.mark.parametrize("major", EXTRAS)

CLIENTS = """
import re
from cuda import core

source = "__global__ void kernel(int *out) { *out = 42; }"
by_core = core.Program(source, "c++", core.ProgramOptions(arch="sm_90")).compile("cubin").code

from cuda.bindings import nvrtc
from numba import cuda, int32

def kernel(out):
    out[0] = 42

by_numba, _ = cuda.compile_ptx(kernel, (int32[:],), cc=(9, 0))
assert by_core.startswith(b"\\x7fELF") and b"kernel" in by_core
loaded = set(re.findall(r"libnvrtc\\.so\\.(\\d+)", open("/proc/self/maps").read()))
print(nvrtc.__name__, *loaded, nvrtc.nvrtcVersion()[1], *re.findall(r"release (\\d+)\\.", by_numba))
"""


@each_major
def test_cuda_core_and_numba_cuda_compile_under_the_switch(machine, wheel_of_all, major):
    machine.installer = "uv"
    clients = PINS["oracle"][str(major)], *PINS["packages"]["compiling-clients"]
    machine.install(f"{wheel_of_all}[{EXTRAS[major]}]", *clients)
    machine.assert_works(major)
    (machine.folder / "clients.py").write_text(CLIENTS)
    expected = f"cubind.nvrtc {major} {major} {major}\n"
    assert machine.run(machine.python, "-m", "cubind", "run", "clients.py") == expected
    assert machine.run(machine.python, "clients.py", CUBIND_SWITCH=1) == expected

    # Left to itself, NVIDIA's package would now load the newest libraries.
    machine.install(f"{wheel_of_all}[toolkit,toolkit-cu12]")
    assert machine.run(machine.python, "clients.py", CUBIND_SWITCH=1) == expected


NVVM = """
import ctypes, sys
for file in sys.argv[1:]:
    ctypes.CDLL(file)
from cubind import _native
print(_native.library_path("nvvm"))
"""


def test_each_major_gets_its_own_nvvm_whichever_was_loaded(machine, wheel_of_all):
    machine.installer = "uv"
    machine.install(f"{wheel_of_all}[toolkit,toolkit-cu12]")
    (old,), (new,) = (machine.folder.glob(f"env/**/libnvvm.so{end}") for end in ("", ".4"))
    for major, own in ((12, old), (13, new)):
        for loaded in ([], [old], [new], [old, new], [new, old]):
            assert machine.run(machine.python, "-c", NVVM, *loaded, CUBIND_CUDA=major) == f"{own}\n"


def test_a_type_checker_sees_cuda_13_unless_it_is_given_the_stubs_of_12(machine, wheel_of_all):
    machine.installer = "uv"
    machine.install(wheel_of_all, *PINS["packages"]["lint"])
    (machine.folder / "of_12.py").write_text(
        "import cubind.driver, cubind.safe.driver\n"
        "cubind.driver.cuCtxCreate_v3\n"
        "cubind.safe.driver.cuCtxCreate_v3\n"
    )
    check = machine.python, "-m", "mypy", "--strict", "of_12.py"
    assert "Found 2 errors" in machine.run(*check, status=1)
    machine.run(machine.python, "-m", "cubind", "stubs", "typings", CUBIND_CUDA=12)
    machine.run(*check, MYPYPATH="typings")


LAUNCHERS = """
import multiprocessing, socket, sys

def whose():
    from cuda.bindings import driver
    return driver.__name__

if sys.argv[1:] == ["worker"]:
    sys.stdout.write(f"torchrun {whose()}\\n")
elif __name__ == "__main__":
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.apply(whose))
    import joblib
    print("joblib", *joblib.Parallel(2)([joblib.delayed(whose)()]), flush=True)
    from torch.distributed import TCPStore, run
    # torchrun would listen on every address. It takes over a store that is open on its port.
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    store = TCPStore(host, port, 1, True, multi_tenant=True, master_listen_fd=listener.detach())
    places = [f"--master-addr={host}", f"--local-addr={host}", f"--master-port={port}"]
    run.main(["--nproc-per-node=2", *places, __file__, "worker"])
"""


def test_the_workers_of_launchers_are_switched(machine, wheel_of_all):
    machine.installer = "uv"
    machine.install(wheel_of_all, *PINS["packages"]["launchers"])
    (machine.folder / "launch.py").write_text(LAUNCHERS)
    for package, start in (("cuda.bindings", ()), ("cubind", ("-m", "cubind", "run"))):
        lines = machine.run(machine.python, *start, "launch.py").splitlines()
        workers = [line.split()[0] for line in lines if line.endswith(f" {package}.driver")]
        assert sorted(workers) == ["fork", "forkserver", "joblib", "spawn", "torchrun", "torchrun"]
