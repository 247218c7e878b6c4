"""Hands the extension what it needs from Python.

The extension imports nothing itself, because a freezer such as PyInstaller sees only the imports
that are written in Python.
"""

import atexit
import sys

from cubind import ClosedError, CUDAError, CUDAWarning, LengthError, PostCallError, UnavailableError

from . import _native

_loaded: dict[str, object] = {}


def _import(name: str) -> object:
    module: object
    if name == "_failures":
        from . import _failures as module
    elif name == "_foreign":
        from . import _foreign as module
    elif name == "_frameworks":
        from cubind import _frameworks as module
    elif name == "_int_handle":
        from . import _int_handle as module
    elif name == "_libraries":
        from . import _libraries as module
    elif name == "_long_list":
        from . import _long_list as module
    elif name == "_records":
        from cubind import _records as module
    elif name == "_ipc":
        from cubind.safe import _ipc as module
    elif name == "_kernel_types":
        from cubind.safe import _kernel_types as module
    elif name == "_markers":
        from cubind.safe import _markers as module
    elif name == "safe.driver":
        import cubind.safe.driver as module
    elif name == "atexit":
        module = atexit
    elif name == "copyreg":
        import copyreg as module
    elif name == "ctypes":
        import ctypes as module
    elif name == "gc":
        import gc as module
    else:
        raise ModuleNotFoundError(f"{__name__} does not list the module {name}")
    return module


def _load(name: str) -> object:
    """A module that the extension asks for. Importing them all up front would be slow."""
    return _loaded.get(name) or _loaded.setdefault(name, _import(name))


@atexit.register
def _load_for_finalizers() -> None:
    """A `__del__` can still make calls when Python has stopped importing."""
    for name in ("_failures", "_int_handle", "_libraries"):
        _load(name)
    if "ctypes" in sys.modules:
        _load("ctypes")
    # Python empties the modules that it still lists, before the last objects die.
    for name in (*_loaded, "_bridge"):
        sys.modules.pop(f"{__package__}.{name}", None)


_ERRORS = (ClosedError, CUDAError, CUDAWarning, LengthError, PostCallError, UnavailableError)
_native.connect(_load, {error.__name__: error for error in _ERRORS})
