"""The CUDA driver API, with bare results, exceptions and owners."""

from cubind import driver as _status
from cubind.safe import _layer

__all__ = list(_layer.populate(__name__, _status))
