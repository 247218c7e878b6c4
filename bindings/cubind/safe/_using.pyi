from typing import Self, final

from cubind import _typing as _t
from cubind.driver import CUstream

@final
class using:
    def __new__(cls, stream: CUstream | _t.Stream | int | None, /, *objects: object) -> Self: ...
    def __enter__(self) -> int: ...
    def __exit__(self, *exception: object) -> None: ...
