"""cubind.safe.using, for work that another library queues."""

import cubind.safe.driver  # noqa: F401  (it makes the classes of streams and owners)
from cubind import _native

using = _native.using_class()
