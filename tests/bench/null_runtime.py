"""Puts every contestant on null_runtime.c, where the environment names it."""

import ctypes
import importlib
import os

VARIABLE = "CUBIND_BENCH_NULL_RUNTIME"


def load_if_in_use():
    return ctypes.CDLL(os.environ[VARIABLE]) if VARIABLE in os.environ else None


def divert_peer_if_in_use(symbols=None):
    """cuda.bindings links the runtime statically, and calls it through capsules.

    Pointing those at the null runtime also spares it two layers of its own.
    """
    if not (library := load_if_in_use()):
        return
    set_pointer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
        ("PyCapsule_SetPointer", ctypes.pythonapi)
    )
    for name, capsule in importlib.import_module("cuda.bindings.cyruntime").__pyx_capi__.items():
        if function := getattr(library, (symbols or {}).get(name, name), None):
            set_pointer(capsule, ctypes.cast(function, ctypes.c_void_p))
