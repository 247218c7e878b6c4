"""Short ways to compile, link and run with the real libraries."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from cubind import nvjitlink, nvrtc


def ok(result):
    """The outputs of a call that must have succeeded: None, one value or a tuple."""
    __tracebackhide__ = True
    status, *outputs = result
    if status != 0:
        raise AssertionError(f"the call gave {status!r}")
    return tuple(outputs) if len(outputs) > 1 else next(iter(outputs), None)


def text(padded):
    return bytes(padded).partition(b"\0")[0].decode()


@contextmanager
def program(source, name="test.cu"):
    handle = ok(nvrtc.nvrtcCreateProgram(source, name, 0, None, None))
    try:
        yield handle
    finally:
        ok(nvrtc.nvrtcDestroyProgram(handle))


def output_of(handle, kind):
    """`kind` is PTX, CUBIN, LTOIR, OptiXIR or ProgramLog."""
    buffer = bytearray(ok(getattr(nvrtc, f"nvrtcGet{kind}Size")(handle)))
    ok(getattr(nvrtc, f"nvrtcGet{kind}")(handle, buffer))
    return bytes(buffer)


def compile_to(kind, source, *options):
    with program(source) as handle:
        (status,) = nvrtc.nvrtcCompileProgram(handle, len(options), options)
        assert status == 0, text(output_of(handle, "ProgramLog"))
        return output_of(handle, kind)


@contextmanager
def linker(*options):
    handle = nvjitlink.create(len(options), options)
    try:
        yield handle
    finally:
        nvjitlink.destroy(handle)


def linker_output(handle, kind):
    """`kind` is linked_cubin, linked_ptx, linked_ltoir, error_log or info_log."""
    buffer = bytearray(getattr(nvjitlink, f"get_{kind}_size")(handle))
    getattr(nvjitlink, f"get_{kind}")(handle, buffer)
    return bytes(buffer)


def link(input_type, inputs, *options, kind="linked_cubin"):
    with linker(*options) as handle:
        for number, data in enumerate(inputs):
            nvjitlink.add_data(handle, input_type, data, len(data), f"input{number}")
        nvjitlink.complete(handle)
        return linker_output(handle, kind)


CALLER = """
extern __device__ int triple(int x);
extern "C" __global__ void apply(int *out, int x) { *out = triple(x) + 1; }
"""
CALLEE = "__device__ int triple(int x) { return 3 * x; }"

EXAMPLES = Path(__file__).parent.parent / "bindings" / "examples"


def run_example(name, **environment):
    child = subprocess.run(
        [sys.executable, EXAMPLES / f"{name}.py"],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout
