import sys
from types import ModuleType, TracebackType
from typing import Self, SupportsIndex, final

from .. import _typing as _t

class Owner:
    @property
    def is_closed(self) -> bool: ...
    def close(self) -> None: ...
    def detach(self) -> SupportsIndex: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        exception_type: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...

# Before Python 3.12, NumPy's stubs take only a few named classes for a buffer.
if sys.version_info >= (3, 12):
    class _Buffer: ...

else:
    from mmap import mmap as _Buffer

@final
class HostMemory(_t.Handle, Owner, _t.OwnedMemory, _Buffer):  # type: ignore[misc, unused-ignore]
    def detach(self) -> int: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __release_buffer__(self, view: memoryview, /) -> None: ...

def populate(name: str, library: str, status_module: ModuleType) -> None: ...
