"""The exceptions for a failed call, which the runtime raises."""

from cubind import CUDAError


def _log_among(outputs: tuple[object, ...]) -> str | None:
    for output in outputs:
        if isinstance(output, bytes):
            return output.decode(errors="replace")
        if isinstance(output, str):
            return output
    return None


def cuda_error(status: int, function: str, outputs: tuple[object, ...]) -> Exception:
    details = tuple(output for output in outputs if not isinstance(output, str | bytes | None))
    return CUDAError(status, function, _log_among(outputs), details)


def link_error(status: int, function: str, outputs: tuple[object, ...]) -> Exception:
    from cubind.nvjitlink import nvJitLinkError

    return nvJitLinkError(status, _log_among(outputs))
