"""Warns when a program discards the owner that a call returns.

In C, a function such as cuMemHostRegister has no output. In cubind.safe it returns an owner, and
dropping that undoes the call. The caller's byte code shows whether the result will be discarded.
"""

import sys
import warnings
from opcode import opname
from types import FrameType

from cubind import CUDAWarning


def _next_offset(frame: FrameType) -> int:
    code, offset = frame.f_code.co_code, frame.f_lasti
    skipped = ("CACHE", "CALL") if opname[code[offset]] == "PRECALL" else ("CACHE",)
    offset += 2
    while offset < len(code) - 2 and opname[code[offset]] in skipped:
        offset += 2
    return min(offset, len(code) - 2)


def discarding_place(function: str) -> tuple[str, int, int] | None:
    """The frame and the instruction that will drop the result of the running call, if any."""
    frame = sys._getframe().f_back
    while frame:
        offset = _next_offset(frame)
        operation = opname[frame.f_code.co_code[offset]]
        if operation == "POP_TOP":
            return function, id(frame), offset
        frame = frame.f_back if operation == "RETURN_VALUE" else None
    return None


def warn_if_here(function: str, frame_id: int, offset: int) -> None:
    frame = sys._getframe().f_back
    if frame and (id(frame), frame.f_lasti) == (frame_id, offset):
        advice = "keep the result for as long as it is needed, or detach() it"
        warnings.warn(
            f"{function} was undone, since its result was dropped: {advice}", CUDAWarning, 2
        )
