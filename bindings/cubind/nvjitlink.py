"""nvJitLink. Functions return bare results, and raise `nvJitLinkError`."""

import sys as _sys

from cubind import _native

_native.populate(_sys.modules[__name__], "nvjitlink")


class nvJitLinkError(Exception):
    """A call failed with `status`. `log` is the linker's text where `create` gave one."""

    def __init__(self, status: int, log: str | None = None) -> None:
        known = {int(member): member for member in globals()["Result"]}
        self.status = known.get(status, status)
        self.log = log
        name = getattr(self.status, "name", None) or "unknown status"
        super().__init__(f"{name} ({int(status)})\n{log or ''}".rstrip())

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.status, self.log), vars(self)


__all__ = [name for name in globals() if not name.startswith("_")]
