"""What all safe modules have in common."""

import sys
from types import ModuleType

from .. import _native

Owner, HostMemory = _native.safe_classes()


def populate(name: str, library: str, status_module: ModuleType) -> None:
    """Fills the module `name`."""
    module = sys.modules[name]
    _native.populate_safe(module, library)
    if hasattr(status_module, "sizeof"):
        vars(module)["sizeof"] = status_module.sizeof
