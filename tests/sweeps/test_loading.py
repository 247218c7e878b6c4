"""Importing loads no library, and what is missing gives a clear error at the call."""

import ctypes
import sys
import sysconfig

import pytest

from examples import FUNCTIONS
from processes import succeeds
from standin import libraries
from standin.headers import release

MAJOR, MINOR = release()

# Calls every function. What is left out must raise, and everything else must work.
SWEEP = """
    import cubind
    from examples import FUNCTIONS, Example, python_name
    from standin import recorder

    standin = recorder.load({without!r})
    for function in FUNCTIONS.values():
        example = Example(cubind, function)
        standin.reset()
        try:
            assert example()[0] == 0
        except cubind.UnavailableError as error:
            assert not cubind.available(example.callable)
            assert not standin.calls, standin.calls
            print(function.name, "raised", str(error).replace("\\n", " "))
        else:
            assert cubind.available(example.callable)
            print(function.name, "reached", standin.calls[-1].symbol)
"""


def sweep_without(symbols):
    lines = succeeds(SWEEP.format(without=tuple(symbols))).splitlines()
    return dict(line.split(" ", 1) for line in lines)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_import_loads_no_library_and_no_other_package():
    folder = libraries.build("driver").parent
    code = """
        import sys
        sys.modules.pop("cuda", None)  # A .pth file of cuda-bindings 12 imports it.
        from cubind import driver, nvjitlink, nvrtc

        def mapped():
            text = open("/proc/self/maps").read()
            return [name for name in ("libcuda.", "libnvrtc", "libnvJitLink") if name in text]

        driver.CUDA_MEMCPY2D(), driver.CUstream(1), nvrtc.nvrtcResult(0), nvjitlink.InputType(1)
        print(mapped(), sorted({"cuda", "numpy", "torch", "cupy"} & set(sys.modules)))
        print(int(driver.cuInit(0)[0]), mapped())
    """
    assert succeeds(code, LD_LIBRARY_PATH=str(folder)) == "[] []\n0 ['libcuda.']\n"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="CPython has the GIL")
def test_import_leaves_the_gil_off():
    code = "import sys; from cubind import driver, nvjitlink, nvrtc; print(sys._is_gil_enabled())"
    assert succeeds(code) == "False\n"


def test_a_missing_driver_is_a_clear_error(tmp_path):
    # The loader stops at a file that is no library, so this holds where a driver is installed too.
    (tmp_path / libraries.soname("driver")).write_bytes(b"")
    code = """
        import cubind.driver
        assert issubclass(cubind.UnavailableError, RuntimeError)
        assert not cubind.available(cubind.driver.cuInit)
        for attempt in range(2):
            try:
                cubind.driver.cuInit(0)
            except cubind.UnavailableError as error:
                print(repr(str(error)))
    """
    first, second = succeeds(code, LD_LIBRARY_PATH=str(tmp_path)).splitlines()
    assert libraries.soname("driver") in first and "cuInit" in first
    assert ("add_dll_directory" if sys.platform == "win32" else "LD_LIBRARY_PATH") in first
    assert first == second


@pytest.mark.parametrize(("library", "call"), [("nvrtc", "nvrtcVersion"), ("nvjitlink", "version")])
def test_a_missing_toolkit_library_is_a_clear_error_until_it_is_loaded(tmp_path, library, call):
    (tmp_path / libraries.soname(library)).write_bytes(b"")
    code = f"""
        import sys, cubind.{library}, cuda.pathfinder

        def find_nothing(name):
            raise cuda.pathfinder.DynamicLibNotFoundError("searched high and low")

        cuda.pathfinder.load_nvidia_dynamic_lib = find_nothing
        function = cubind.{library}.{call}
        folders, sys.path[:] = sys.path[:], []  # hides NVIDIA's wheels
        assert not cubind.available(function)
        try:
            function()
        except cubind.UnavailableError as error:
            print(error)
        sys.path[:] = folders
        from standin import recorder
        standin = recorder.load()
        function()
        assert len(standin.calls) == 1
    """
    no_toolkit = dict.fromkeys(("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"), "")
    message = succeeds(code, LD_LIBRARY_PATH=str(tmp_path), **no_toolkit)
    assert libraries.soname(library) in message
    assert "searched high and low" in message


def test_a_missing_symbol_never_falls_back_to_an_older_one():
    exports = libraries.exports()
    versioned = {f.symbol for f in FUNCTIONS.values() if f.library == "driver" and "_v" in f.symbol}
    assert {"cuMemAlloc_v2", "cuMemAlloc"} <= set(exports)
    missing = versioned | {"cuCtxRecordEvent", "nvrtcGetPCHHeapSize"}
    outcomes = sweep_without(sorted(missing))
    for function in FUNCTIONS.values():
        outcome = outcomes[function.name]
        if function.symbol in missing:
            assert outcome.startswith("raised") and function.symbol in outcome
            assert libraries.soname(function.library) in outcome
        elif function.name != "cudaGetLastError":
            assert outcome == f"reached {function.symbol}"
    assert "12.5" in outcomes["cuCtxRecordEvent"]
    assert "12.8" in outcomes["nvrtcGetPCHHeapSize"]


@pytest.mark.parametrize("minor", sorted({0, MINOR - 1} - {-1}))
def test_nvjitlink_of_an_older_minor_release(minor):
    kept = tuple(f"_{MAJOR}_{older}" for older in range(minor + 1))
    wrapped = [found for found in FUNCTIONS.values() if found.symbol.startswith("__nvJitLink")]
    symbols = [symbol for symbol, found in libraries.exports().items() if found in wrapped]
    outcomes = sweep_without(symbol for symbol in symbols if not symbol.endswith(kept))
    for function in wrapped:
        assert outcomes[function.name] in [f"reached __{function.name}{end}" for end in kept]


def test_available_takes_only_our_functions():
    import cubind

    for other in (len, "cuInit", None, ctypes.c_int, sys.exit):
        with pytest.raises(TypeError):
            cubind.available(other)
