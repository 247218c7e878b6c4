"""The CUDA functions with exceptions, and with handles that own their resources."""

from cubind import _major
from cubind.safe._layer import HostMemory, Owner

__path__[:0] = _major.folders("safe")

__all__ = [
    "HostMemory",
    "Kernel",
    "Owner",
    "borrow",
    "capture",
    "compile",
    "own",
    "strided",
    "using",
]


def __getattr__(name: str) -> object:
    """These need cubind.safe.driver. Importing it with this package could deadlock two threads."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cubind.safe._adoption import borrow, own
    from cubind.safe._capture import capture
    from cubind.safe._compile import compile
    from cubind.safe._kernels import Kernel, strided
    from cubind.safe._using import using

    globals().update(borrow=borrow, capture=capture, own=own, using=using)
    globals().update(Kernel=Kernel, compile=compile, strided=strided)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
