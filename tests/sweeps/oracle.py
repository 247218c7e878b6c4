"""cuda.bindings as a black box, running on the stand-in libraries."""

import ctypes
import functools
import importlib
import re
import sys
import tomllib

import pytest

from standin import libraries
from standin.headers import functions, release
from standin.toolchain import HEADERS, REPOSITORY, header_path

PINS = REPOSITORY / "scripts" / "pins.toml"


@functools.cache
def load(standin):
    """Gives the package. It looks up every driver symbol at its first call, which is made here."""
    package, built = importlib.import_module("cuda.bindings"), "{}.{}".format(*release())
    if not package.__version__.startswith(f"{built}."):
        mismatch = f"cuda-bindings {package.__version__} does not match CUDA {built}"
        if built in tomllib.loads(PINS.read_text())["pinned"].values():
            pytest.fail(f"{mismatch}: move [oracle] in {PINS}")
        pytest.skip(f"{mismatch}, which is not a pinned release")
    divert_runtime(standin)
    for name in HEADERS:
        __import__(f"cuda.bindings.{name}")

    def look_up(call):
        symbol = symbol_for(call.inputs["symbol"].decode(), call.inputs["cudaVersion"])
        found = getattr(standin.libraries["driver"], symbol) if symbol else None
        call.give(pfn=ctypes.cast(found, ctypes.c_void_p).value)

    standin.handlers["cuGetProcAddress"] = look_up
    package.driver.cuInit(0)
    standin.reset()
    return package


def divert_runtime(standin):
    """It links the runtime statically, and calls it through the capsules of its Cython layer."""
    assert "cuda.bindings.runtime" not in sys.modules, "it has read the capsules already"
    set_pointer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
        ("PyCapsule_SetPointer", ctypes.pythonapi)
    )
    for name, capsule in importlib.import_module("cuda.bindings.cyruntime").__pyx_capi__.items():
        if name in functions():
            stub = getattr(standin.libraries["runtime"], functions()[name].symbol)
            set_pointer(capsule, ctypes.cast(stub, ctypes.c_void_p))


def symbol_for(name, version):
    """What cuGetProcAddress gives: each later revision in cudaTypedefs.h is one suffix back."""
    later = sum(revision > version for revision in revisions().get(name, ()))
    symbols = [f"{name}_v{suffix}" for suffix in range(9, 1, -1)] + [name]
    exported = [symbol for symbol in symbols if symbol in libraries.exports()]
    return exported[later] if later < len(exported) else None


@functools.cache
def revisions():
    found = {}
    text = header_path("cudaTypedefs.h").read_text(errors="replace")
    for name, version in re.findall(r"\*PFN_(\w+)_v(\d+)\)", text):
        found.setdefault(name, set()).add(int(version))
    return found
