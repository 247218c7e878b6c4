"""What all safe modules have in common."""

import sys
from types import ModuleType

from .. import _native

Owner, HostMemory = _native.safe_classes()


def populate(name: str, library: str, status_module: ModuleType) -> list[str]:
    """Fills the module `name`, and gives its `__all__`."""
    module = sys.modules[name]
    _native.populate_safe(module, library)
    if hasattr(status_module, "sizeof"):
        vars(module)["sizeof"] = status_module.sizeof
    return [public for public in vars(module) if not public.startswith("_")]
