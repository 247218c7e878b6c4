"""The cause of a failure, from the excerpt of the driver's log that cuda/driver_log.c took.

The log has the latest 100 lines of all threads. A failed call ends with "Returning N (NAME) from
FUNCTION", just after its causes. But some calls log a cause and then succeed, and some failures log
nothing, so only lines that were written a moment before are trusted.
"""

import re
import struct
import time
from typing import NamedTuple

from .jit_log import JIT_STATUSES

_LINE = re.compile(r"^\[(\d+):(\d+):([\d.]+)\]\[(\d+)\]\[CUDA\]\[\w\] ?(.*)$", re.MULTILINE)
_ENDING = re.compile(r"Returning (\d+) \(\w+\) from (\w+)")
_HEADING = struct.Struct("dQQ")  # the time of the failure, and two numbers for its thread
_DAY = 86400
_MOST_SECONDS_BEFORE_ENDING = 0.005
_MOST_SECONDS_SINCE_ENDING = 0.5  # This thread may have waited for a processor.


class _Line(NamedTuple):
    time: float
    text: str


def _lines_of(text: str, threads: list[int]) -> list[_Line]:
    return [
        _Line(3600 * int(hour) + 60 * int(minute) + float(second), message.strip("\0 "))
        for hour, minute, second, thread, message in _LINE.findall(text)
        if int(thread) in threads
    ]


def _is_recent(line: _Line, now: float) -> bool:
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


def cause_in(excerpt: bytes, status: int, function: str) -> str | None:
    when, *threads = _HEADING.unpack_from(excerpt)
    lines = _lines_of(excerpt[_HEADING.size :].decode(errors="replace"), threads)
    if not lines or not _is_recent(lines[-1], when):
        return None
    ending, is_of_runtime = _ENDING.match(lines[-1].text), function.startswith("cuda")
    is_same_call = ending and (is_of_runtime or _stem(ending[2]) == _stem(function))
    if ending and is_same_call and int(ending[1]) == status:
        return "\n".join(_causes_before(lines[-1], lines[:-1], status)) or None
    # The CUDA runtime's own checks log a cause with no ending.
    return lines[-1].text if is_of_runtime and not ending else None
