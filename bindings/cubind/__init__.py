"""Python bindings for CUDA's libraries, generated from their headers."""

# Python has loaded this already; collections.abc and typing would slow the import.
from _collections_abc import Callable as _Callable

from . import _major

__path__[:0] = _major.folders()

__version__ = "0.2.0"
__all__ = [
    "CUDAError",
    "CUDAWarning",
    "ClosedError",
    "LengthError",
    "PostCallError",
    "UnavailableError",
    "available",
    "device_runtime_path",
    "include_dirs",
    "install",
    "libdevice_path",
]
_DRIVER_AND_RUNTIME = ("cubind.driver", "cubind.runtime")


class UnavailableError(RuntimeError):
    """A CUDA library, or a function of it, is missing on this machine."""


class PostCallError(RuntimeError):
    """CUDA reported success, but its outputs break what the call promises."""


class LengthError(RuntimeError, ValueError):
    """A list or buffer is shorter than the call needs."""


class ClosedError(RuntimeError):
    """A closed object of cubind.safe was used."""


class CUDAWarning(RuntimeWarning):
    """A resource of cubind.safe could not be destroyed when it was dropped."""


class _FoundWhenRead:
    """An attribute of a CUDAError that _explain.find_NAME works out, once."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, error: "CUDAError | None", _: type | None = None) -> str | None:
        if error is None or type(error.status).__module__ not in _DRIVER_AND_RUNTIME:
            return None
        try:
            from . import _explain

            found: str | None = getattr(_explain, f"find_{self._name}")(error)
        except Exception:  # A second failure must not hide the first.
            return None
        vars(error)[self._name] = found
        return found


class CUDAError(RuntimeError):
    """A call through cubind.safe failed.

    `status` is the library's enumerator, `function` the name of the call, `log` the compiler's or
    linker's text if there is one, and `outputs` what the call reports in spite of the failure.
    `description` is the library's text for the status, `cause` what the driver has logged about
    this failure, and `advice` what may help. Each of those three can be None.
    """

    log: str | None = None
    outputs: tuple[object, ...] = ()
    cause: str | None = _FoundWhenRead()  # type: ignore[assignment]
    advice: str | None = _FoundWhenRead()  # type: ignore[assignment]
    _log_excerpt: bytes | None = None

    def __init__(
        self, status: int, function: str, log: str | None = None, outputs: tuple[object, ...] = ()
    ) -> None:
        super().__init__(status, function)
        self.status = status
        self.function = function
        self.log = log
        self.outputs = outputs

    @property
    def description(self) -> str | None:
        text = self.status.__doc__
        return None if text == type(self.status).__doc__ else text

    def __str__(self) -> str:
        name = getattr(self.status, "name", None) or "unknown status"
        summary = f"{self.function}: {name} ({int(self.status)})"
        text = self.description
        parts = (summary, None if text == name else text, self.cause, self.log, self.advice)
        return "\n".join(part.rstrip() for part in parts if part)

    def __reduce__(self) -> tuple[object, ...]:
        # Outputs can hold handles, which mean nothing in another process.
        state = {"cause": self.cause, "advice": self.advice, "outputs": (), "_log_excerpt": None}
        return type(self), self.args, vars(self) | state


def available(function: _Callable[..., object]) -> bool:
    """Whether this machine's CUDA libraries have `function`, such as `driver.cuInit`."""
    package, _, library = (getattr(function, "__module__", None) or "").rpartition(".")
    if package not in ("cubind", "cubind.safe") or not hasattr(function, "__self__"):
        raise TypeError(f"available(): {function!r} is not a CUDA function of cubind")
    return _native.available(library, function.__name__)


def include_dirs() -> list[str]:
    """The folders of the headers that kernels include, to suit the NVRTC in use.

    Pass each to NVRTC as `-I` and the folder.
    """
    from . import _headers

    return _headers.include_dirs()


def libdevice_path() -> str:
    """The file of libdevice, the math functions that NVVM links into a kernel as bitcode."""
    from . import _headers

    return _headers.libdevice_path()


def device_runtime_path() -> str:
    """The file of the device runtime, which a kernel that launches kernels is linked with."""
    from . import _headers

    return _headers.device_runtime_path()


def install() -> None:
    """Makes `cuda.bindings.driver` and the like be cubind's, here and in child processes.

    Raises RuntimeError, and changes nothing, if NVIDIA's modules are already imported, or if its
    package is of another CUDA major.
    """
    from . import _switch

    _switch.install()


# Last, because the bridge hands the exceptions above to the extension.
from . import _bridge as _bridge  # noqa: E402
from . import _native as _native  # noqa: E402
