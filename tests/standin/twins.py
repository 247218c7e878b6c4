"""Lets a thread call the stand-in without running Python, as it would a real driver.

Without a GIL, Python hands a drop back to the thread that made the object, at any bytecode. In the
recorder, that would start one CUDA call inside another. So a twin thread, which has made no owner,
records and answers the calls.
"""

import ctypes
import os
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

_REQUEST = struct.Struct("Pii")  # as in core.c


def _serve(recorder, requests, answers):
    while request := os.read(requests, _REQUEST.size):
        arguments, symbol, gil_held = _REQUEST.unpack(request)
        slots = ctypes.cast(arguments, ctypes.POINTER(ctypes.c_void_p))
        os.write(answers, struct.pack("i", recorder.enter(symbol, slots, gil_held)))


@contextmanager
def on_a_twin(recorder, prepare):
    """Gives the result of `prepare`, which runs on the twin first."""
    (from_caller, to_twin), (from_twin, to_caller) = os.pipe(), os.pipe()
    with ThreadPoolExecutor(1) as twin:
        prepared = twin.submit(prepare).result()
        served = twin.submit(_serve, recorder, from_caller, to_caller)
        recorder.core.standin_use_twin(to_twin, from_twin)
        try:
            yield prepared
        finally:
            recorder.core.standin_use_twin(0, 0)
            os.close(to_twin)
    for end in (from_caller, from_twin, to_caller):
        os.close(end)
    served.result()
