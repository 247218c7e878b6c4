"""An embedding program that starts a second interpreter, or starts Python again."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

HOST = r"""
#include <Python.h>

static const char script[] = "try:\n"
                             "    from cubind import driver\n"
                             "    print(repr(driver.CUstream(1)), flush=True)\n"
                             "except ImportError as error:\n"
                             "    print('ImportError:', error, flush=True)\n";

static int run(char step) {
    if (step == 'r') {
        Py_FinalizeEx();
        Py_Initialize();
    }
    PyThreadState *main = PyThreadState_Get(), *other = step == 's' ? Py_NewInterpreter() : NULL;
    int result = PyRun_SimpleString(script);
    if (other) {
        Py_EndInterpreter(other);
        PyThreadState_Swap(main);
    }
    return result;
}

int main(int count, char **words) {
    Py_Initialize();
    for (const char *step = words[count - 1]; *step; step++)
        if (run(*step))
            return 1;
    return Py_FinalizeEx();
}
"""
WORKS, SECOND, AGAIN = "<CUstream 0x1>", "ImportError: ", "after Python has been finalized"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    if os.environ.get("CUBIND_SANITIZE"):
        pytest.skip("the host is not instrumented")
    if os.environ.get("CUBIND_PLATFORM"):
        pytest.skip("the host would be a program for this machine, not for the platform")
    folder, setting = tmp_path_factory.mktemp("host"), sysconfig.get_config_var
    (folder / "host.c").write_text(HOST)
    places, name = (setting("LIBDIR"), setting("LIBPL")), f"python{setting('LDVERSION')}"
    if not any(any(Path(place).glob(f"lib{name}.*")) for place in places):
        pytest.skip("this Python comes without a library to embed")
    libraries = [*(f"-L{place}" for place in places), f"-l{name}"]
    system = [*setting("LIBS").split(), *setting("SYSLIBS").split(), "-rdynamic"]
    command = ["cc", "host.c", "-o", "host", f"-I{setting('INCLUDEPY')}", *libraries, *system]
    subprocess.run([*command, f"-Wl,-rpath,{setting('LIBDIR')}"], cwd=folder, check=True)
    return folder / "host"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        pytest.param("msm", [WORKS, SECOND, WORKS], id="a second interpreter"),
        pytest.param("sm", [SECOND, WORKS], id="a second interpreter comes first"),
        pytest.param("mr", [WORKS, AGAIN], id="initialized again"),
    ],
)
def test_only_the_first_main_interpreter_imports_cubind(host, steps, expected):
    paths = {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([host, steps], env=os.environ | paths, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for line, wanted in zip(result.stdout.splitlines(), expected, strict=True):
        assert wanted in line
