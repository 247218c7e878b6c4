"""NVRTC. Each function returns `(status, *outputs)`."""

import sys as _sys

from cubind import _native

_native.populate(_sys.modules[__name__], "nvrtc")


def sizeof(objType: type) -> int:
    """The size in bytes of a CUDA type."""
    return _native.sizeof(objType)


__all__ = [name for name in globals() if not name.startswith("_")]
