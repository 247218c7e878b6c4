"""Finds a CUDAError's cause, log and advice. It is imported when one of them is first needed."""

from contextlib import suppress

from cubind import CUDAError

from . import advice, driver_log, jit_log


def find_cause(error: CUDAError) -> str | None:
    excerpt = error._log_excerpt
    return driver_log.cause_in(excerpt, int(error.status), error.function) if excerpt else None


def find_advice(error: CUDAError) -> str | None:
    return advice.advice_for(error, {})


def examine(error: CUDAError, arguments: dict[str, object], has_reached_cuda: bool) -> None:
    """Finds at once what takes the call's arguments or its context, which may not last.

    A second failure on the way must not hide the first.
    """
    if has_reached_cuda:
        with suppress(Exception):
            error.log = error.log or jit_log.log_of(int(error.status), error.function, arguments)
    with suppress(Exception):
        error.advice = advice.advice_for(error, arguments)
