"""The exceptions for a failed call, which the extension raises or warns with."""

import warnings
from _collections_abc import Callable

from cubind import CUDAError, CUDAWarning

# Users' packages have a copy of this file, so it takes nothing private from cubind.
_DRIVER_AND_RUNTIME = ("cubind.driver", "cubind.runtime")
# In the names of the functions that compile, look a name up, or report in a struct.
_EXAMINED = ("Module", "Library", "Link", "ProcAddress", "EntryPoint", "Instantiate", "ExecUpdate")


def _log_among(outputs: tuple[object, ...]) -> str | None:
    for output in outputs:
        if isinstance(output, bytes):
            return output.decode(errors="replace")
        if isinstance(output, str):
            return output
    return None


def name_if_plain(status: int, function: str) -> str | None:
    """None if explaining the function's failures takes its arguments, which may not last."""
    is_of_cuda = type(status).__module__ in _DRIVER_AND_RUNTIME
    return function if is_of_cuda and not any(word in function for word in _EXAMINED) else None


def cuda_error(
    status: int,
    function: str,
    log: str | None,
    outputs: tuple[object, ...],
    arguments: dict[str, object] | None,
    has_reached_cuda: bool,
    log_excerpt: bytes | None,
) -> Exception:
    details = tuple(output for output in outputs if not isinstance(output, str | bytes | None))
    error = CUDAError(status, function, log or _log_among(outputs), details)
    error._log_excerpt = log_excerpt
    module = type(status).__module__
    if arguments is not None and module in _DRIVER_AND_RUNTIME:
        try:
            from cubind._explain import examine
        except ImportError:  # Python is shutting down.
            return error
        examine(error, arguments, has_reached_cuda)
    elif module == "cubind.nvrtc" and "open source file" in (error.log or ""):
        try:
            from cubind._headers import advice_for_missing_header
        except ImportError:
            return error
        error.advice = advice_for_missing_header(error.log or "")
    return error


def library_error(
    error: Callable[[int, str | None], Exception], status: int, outputs: tuple[object, ...]
) -> Exception:
    return error(status, _log_among(outputs))


def note_second_failure(first: BaseException, second: BaseException) -> None:
    first.add_note(f"Clean-up failed too: {second}")
    for note in getattr(second, "__notes__", ()):
        first.add_note(note)


def close_error(
    status: int, function: str, handle: object, first: Exception | None, log_excerpt: bytes | None
) -> Exception:
    if first is None:
        return cuda_error(status, function, None, (), None, True, log_excerpt)
    first.add_note(f"Clean-up of {handle!r} failed too: {CUDAError(status, function)}")
    return first


def warn_of_drop(status: int, function: str, handle: object, *_: None) -> None:
    name = getattr(status, "name", None) or "unknown status"
    warnings.warn(
        f"dropping {handle!r} failed in {function}: {name} ({int(status)})", CUDAWarning, 2
    )


def warn_of_open_capture(failure: BaseException | None = None) -> None:
    if failure is None:
        outcome = ["Only its own thread could have ended it."]
    else:
        outcome = [f"Clean-up failed too: {failure}", *getattr(failure, "__notes__", ())]
    warnings.warn("\n".join(["a capture was dropped while it was open", *outcome]), CUDAWarning, 2)
