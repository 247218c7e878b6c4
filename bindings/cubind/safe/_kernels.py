"""cubind.safe.Kernel and cubind.safe.strided."""

import cubind.safe.driver  # noqa: F401  (it makes the classes of functions and owners)
from cubind import _native

Kernel = _native.kernel_class()
strided = _native.strided_class()
