"""What a struct's member gives for a long list."""

import functools
from collections.abc import Callable


class LongList(list[object]):
    """A list that the struct caches, and reuses if the program has dropped it unchanged.

    So `struct.items[i]` in a loop does not make a new list each time.
    """

    is_changed = False

    def __reduce__(self) -> tuple[object, ...]:
        return list, (list(self),)


def _noting_change(name: str) -> Callable[..., object]:
    method: Callable[..., object] = getattr(list, name)

    @functools.wraps(method)
    def change(self: LongList, *args: object, **keywords: object) -> object:
        self.is_changed = True
        return method(self, *args, **keywords)

    return change


for _name in (
    *("__setitem__", "__delitem__", "__iadd__", "__imul__"),
    *("append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"),
):
    setattr(LongList, _name, _noting_change(_name))
