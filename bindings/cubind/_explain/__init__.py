"""Adds a cause, a log and advice to a CUDAError. It is imported at the first failure."""

from contextlib import suppress

from cubind import CUDAError

from . import advice, driver_log, jit_log


def explain(error: CUDAError, arguments: dict[str, object], has_reached_cuda: bool) -> None:
    """Fills in what can be found out. A second failure on the way must not hide the first."""
    if has_reached_cuda:
        with suppress(Exception):
            error.cause = driver_log.cause_of(int(error.status), error.function)
        with suppress(Exception):
            error.log = error.log or jit_log.log_of(int(error.status), error.function, arguments)
    with suppress(Exception):
        error.advice = advice.advice_for(error, arguments)
