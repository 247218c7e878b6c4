"""The handles of cubind.nvjitlink."""


class IntHandle(int):
    """An int that knows when it has been destroyed. The runtime keeps that in `_handle`."""

    def __copy__(self) -> "IntHandle":
        return self

    def __deepcopy__(self, memo: object) -> "IntHandle":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return int, (int(self),)
