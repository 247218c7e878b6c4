"""The cause of a failure, from the driver's log.

The log has the latest 100 lines of all threads. A failed call ends with "Returning N (NAME) from
FUNCTION", just after its causes. But some calls log a cause and then succeed, and some failures log
nothing, so only lines that were written a moment ago are trusted.
"""

import os
import re
import threading
import time
from typing import NamedTuple

from cubind import available
from cubind import driver as cu

from .jit_log import JIT_STATUSES

_LINE = re.compile(r"^\[(\d+):(\d+):([\d.]+)\]\[(\d+)\]\[CUDA\]\[\w\] ?(.*)$", re.MULTILINE)
_ENDING = re.compile(r"Returning (\d+) \(\w+\) from (\w+)")
_ROOM = 32768
_DAY = 86400
_MOST_SECONDS_BEFORE_ENDING = 0.005
_MOST_SECONDS_SINCE_ENDING = 0.5  # This thread may have waited for the GIL.

_seen = threading.local()
_first_process = os.getpid()


class _Line(NamedTuple):
    time: float
    text: str


def _lines_of_this_thread() -> list[_Line]:
    buffer = bytearray(_ROOM)
    status, _, size = cu.cuLogsDumpToMemory(None, buffer, _ROOM, 0)
    text = "" if status else buffer[:size].decode(errors="replace")
    return [
        _Line(3600 * int(hour) + 60 * int(minute) + float(second), message.strip("\0 "))
        for hour, minute, second, thread, message in _LINE.findall(text)
        if int(thread) in (threading.get_ident(), threading.get_native_id())
    ]


def _is_recent(line: _Line) -> bool:
    now = time.time()
    ages = (now + offset - line.time for offset in (time.localtime(now).tm_gmtoff, 0))
    return any(
        (age + _MOST_SECONDS_BEFORE_ENDING) % _DAY < _MOST_SECONDS_SINCE_ENDING for age in ages
    )


def _causes_before(ending: _Line, earlier: list[_Line], status: int) -> list[str]:
    causes: list[str] = []
    for line in reversed(earlier):
        if (
            _ENDING.match(line.text)
            or (ending.time - line.time) % _DAY > _MOST_SECONDS_BEFORE_ENDING
        ):
            break
        # A library that is loaded lazily logs these, and succeeds.
        if status in JIT_STATUSES or not re.search("JIT compilation|No device code", line.text):
            causes.insert(0, line.text)
    return causes


def _stem(symbol: str) -> str:
    """Without a suffix such as _v2 or _ptsz."""
    return symbol.partition("_")[0]


def cause_of(status: int, function: str) -> str | None:
    # In a forked child, reading a log that the parent has read crashes the driver.
    if status == cu.CUresult.CUDA_ERROR_NOT_INITIALIZED or os.getpid() != _first_process:
        return None
    if not hasattr(cu, "cuLogsDumpToMemory") or not available(cu.cuLogsDumpToMemory):
        return None
    lines = _lines_of_this_thread()
    seen, _seen.lines = getattr(_seen, "lines", None), lines
    if not lines or lines == seen or not _is_recent(lines[-1]):
        return None
    ending, is_of_runtime = _ENDING.match(lines[-1].text), function.startswith("cuda")
    is_same_call = ending and (is_of_runtime or _stem(ending[2]) == _stem(function))
    if ending and is_same_call and int(ending[1]) == status:
        return "\n".join(_causes_before(lines[-1], lines[:-1], status)) or None
    # The CUDA runtime's own checks log a cause with no ending.
    return lines[-1].text if is_of_runtime and not ending else None
