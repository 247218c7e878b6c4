"""What a struct's member gives for a long list."""

from collections import UserList
from collections.abc import Callable
from functools import cached_property
from typing import Any


class LongList(UserList[object]):
    """A list that is filled only when all of it is needed.

    So `struct.items[i]` in a loop reads one item each time, and not the whole list.
    """

    def __init__(self, read_item: Callable[[int], object], length: int) -> None:
        self._read_item, self._indices = read_item, range(length)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For isinstance, and so that UserList gives plain lists for slices, sums and copies."""
        return list

    @cached_property
    def data(self) -> list[object]:  # type: ignore[override]
        return [*map(self._read_item, self._indices)]

    def __len__(self) -> int:
        return len(vars(self).get("data", self._indices))

    def __getitem__(self, index: Any) -> Any:
        if "data" in vars(self) or isinstance(index, slice):
            return self.data[index]
        return self._read_item(self._indices[index])

    def __copy__(self) -> Any:
        return list(self.data)

    def __reduce__(self) -> tuple[object, ...]:
        return list, (self.data,)
