from typing import Self, SupportsIndex, SupportsInt, TypeAlias, final

from cubind import _typing as _t
from cubind.driver import CUfunction, CUkernel, CUstream

_Dimensions: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...]

@final
class Kernel:
    def __new__(cls, function: CUfunction | CUkernel | SupportsInt, /) -> Self: ...
    @property
    def function(self) -> CUfunction | CUkernel: ...
    def __call__(
        self,
        grid: _Dimensions,
        block: _Dimensions,
        /,
        *arguments: object,
        stream: CUstream | _t.Stream | int | None = None,
        shared: SupportsIndex = 0,
        cluster: _Dimensions | None = None,
    ) -> None: ...
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: object, /) -> Self: ...

@final
class strided(_t.Strided):
    def __new__(cls, array: object, /) -> Self: ...
