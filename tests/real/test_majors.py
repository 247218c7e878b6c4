"""Which CUDA major cubind picks. tests/install runs a real build of both."""

import os
import shlex
import subprocess
import sys

import pytest

from described import RELEASE

LIBRARY = "bin/cudart64_{}.dll" if sys.platform == "win32" else "lib64/libcudart.so.{}"
WHEELS_12 = ["nvidia_cuda_nvrtc_cu12-12.8.93", "nvidia_cuda_runtime_cu12-12.8.90"]
WHEELS_13 = ["nvidia_cuda_nvrtc-13.0.88", "nvidia_cuda_runtime-13.0.96"]


@pytest.fixture
def picked(python):
    python.keep_only_cubind()
    python.write("site/cubind/_built.py", "MINORS = {13: 5, 12: 9}")
    python.environment |= dict.fromkeys(("CONDA_PREFIX", "CUBIND_CUDA", "LD_LIBRARY_PATH"), "")

    def pick():
        code = "from cubind._major import MAJOR, REASON; print(MAJOR, REASON)"
        major, *reason = python.prints("-c", code)
        return int(major), " ".join(reason)

    return pick


@pytest.mark.parametrize(
    ("installed", "major", "reason"),
    [
        (["cuda_bindings-12.9.4", *WHEELS_13], 12, "cuda-bindings is 12.9.4"),
        (["cuda_bindings-13.0.3", "cupy_cuda12x-14.2.0", *WHEELS_12], 13, "cuda-bindings"),
        (["cuda_python-12.6.2.post1"], 12, "cuda-python"),
        (["cuda_bindings-11.8.7", *WHEELS_12], 12, "wheels"),
        (["cupy_cuda12x-14.2.0", *WHEELS_13], 12, "cupy-cuda12x"),
        (["jax_cuda12_plugin-0.11.2"], 12, "jax-cuda12-plugin"),
        ([*WHEELS_12, "nvidia_nvvm-13.0.88"], 12, "2 of NVIDIA's 3 wheels"),
        ([*WHEELS_12, *WHEELS_13], 13, "wheels"),
    ],
)
def test_the_installed_packages_decide(python, picked, installed, major, reason):
    python.pretend_installed(*installed)
    found, why = picked()
    assert found == major and reason in why


@pytest.mark.parametrize(
    ("line", "major"),
    [("cuda: Optional[str] = '12.8'", 12), ('cuda = "12.1"\r', 12), ("cuda = None", 13)],
)
def test_pytorch_decides_before_nvidias_wheels(python, picked, line, major):
    python.pretend_installed(*WHEELS_13)
    python.write("site/torch/version.py", f"__version__ = '2.8.0'\n{line}\nhip = None\n")
    assert picked()[0] == major


@pytest.mark.parametrize("major", [12, 13])
def test_a_toolkit_decides_where_no_package_does(python, picked, major):
    python.write(f"toolkit/{LIBRARY.format(major)}")
    python.environment["CUDA_HOME"] = str(python.folder / "toolkit")
    found, why = picked()
    assert found == major and "toolkit" in why


def test_the_variable_decides_over_all(python, picked):
    python.pretend_installed("cuda_bindings-13.0.3")
    python.environment["CUBIND_CUDA"] = "12"
    assert picked() == (12, "CUBIND_CUDA is 12")


@pytest.mark.parametrize("value", ["11", "12.9", "cu12"])
def test_a_major_that_cubind_lacks_is_refused(python, value):
    python.environment["CUBIND_CUDA"] = value
    status, _, errors = python("-c", "import cubind")
    assert status == 1 and f"CUBIND_CUDA is '{value}': set it to " in errors


def test_the_report_says_which_and_why(python):
    python.environment["CUBIND_CUDA"] = str(RELEASE[0])
    assert f"CUDA {RELEASE[0]}, because CUBIND_CUDA is" in python("-m", "cubind")[1]


def test_writing_stubs_replaces_only_its_own(python):
    for _ in range(2):
        assert python("-m", "cubind", "stubs", "typings")[0] == 0
        assert not (python.folder / "typings/cubind/stale.pyi").exists()
        python.write("typings/cubind/stale.pyi")
    python.write("mine/cubind/driver.pyi", "mine")
    assert python("-m", "cubind", "stubs", "mine")[0] == 2
    assert (python.folder / "mine/cubind/driver.pyi").read_text() == "mine"


def nvvm_of(folder, major):
    """A library with NVVM's name and its way to state a release. Its version is (major, 0)."""
    folder.mkdir(parents=True)
    source = f"""const char stamp[] = "Cuda compilation tools, release {major}.1, V{major}.1.7";
        int nvvmVersion(int *major, int *minor) {{ *major = {major}; return *minor = 0; }}"""
    options = ["-shared", "-fPIC", "-Wl,-soname,libnvvm.so.4", "-xc", "-"]
    command = [*shlex.split(os.environ.get("CC", "cc")), *options, "-o", folder / "libnvvm.so.4"]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / "libnvvm.so.4"


NVVM = "from cubind import nvvm; print(nvvm.version()[0])"
OTHER = 25 - RELEASE[0]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="builds an ELF library")


@linux_only
@pytest.mark.parametrize(("major", "version"), [(OTHER, 2), (RELEASE[0], RELEASE[0])])
def test_a_loaded_nvvm_is_used_only_if_it_is_of_our_major(python, major, version):
    load = f"import ctypes; ctypes.CDLL({str(nvvm_of(python.folder / 'lib', major))!r})\n"
    assert python.prints("-c", load + NVVM) == [str(version)]


@linux_only
def test_an_installed_nvvm_of_the_other_major_is_passed_over(python):
    nvvm_of(python.folder / "site" / "nvidia" / f"cu{OTHER}" / "lib", OTHER)
    python.environment["PYTHONPATH"] = str(python.folder / "site")
    assert python.prints("-c", NVVM) == ["2"]


@linux_only
def test_the_systems_nvvm_of_the_other_major_is_refused(python):
    python.keep_only_cubind()
    python.environment |= dict.fromkeys(("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"), "")
    python.environment["LD_LIBRARY_PATH"] = str(nvvm_of(python.folder / "lib", OTHER).parent)
    status, _, errors = python("-c", NVVM)
    assert status == 1 and f"is of CUDA {OTHER}, not {RELEASE[0]}" in errors
    python.environment["CUDA_HOME"] = str(python.folder / "home")
    nvvm_of(python.folder / "home" / "nvvm" / "lib64", RELEASE[0])
    assert python.prints("-c", NVVM) == [str(RELEASE[0])]
