from collections.abc import Sequence
from types import TracebackType
from typing import Self

from cubind import _typing as _t
from cubind.safe import driver as cu

class capture:
    def __init__(
        self,
        stream: cu.CUstream | _t.Stream | int,
        mode: int = ...,
        *,
        graph: cu.CUgraph | _t.Raw = None,
        dependencies: Sequence[cu.CUgraphNode | _t.Raw] | None = None,
    ) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        exception_type: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    @property
    def graph(self) -> cu.OwnedCUgraph: ...
    def fork(self) -> cu.OwnedCUstream: ...
    def join(self, *forks: cu.OwnedCUstream) -> None: ...
