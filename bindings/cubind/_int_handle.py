"""The handles that a status module gives as ints."""


class IntHandle(int):
    """An int that knows when it has been destroyed, through the real handle in its `_handle`."""

    def __copy__(self) -> "IntHandle":
        return self

    def __deepcopy__(self, memo: object) -> "IntHandle":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return int, (int(self),)
