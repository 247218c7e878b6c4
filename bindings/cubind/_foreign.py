"""How the package of a user's own library takes cubind's handles. cubind itself never runs this.

Only cubind's public functions are used, so that the package outlasts an upgrade of cubind.
"""

from cubind.safe import HostMemory, borrow, using

__all__ = ["take", "using"]


def take(argument: object, class_name: str) -> object:
    """Borrows a handle of cubind for one call, and refuses a closed one. Others pass through."""
    classes = type(argument).__mro__
    names = {class_.__name__ for class_ in classes if class_.__module__.startswith("cubind.")}
    if not names:
        return argument
    is_address = class_name == "CUdeviceptr" and isinstance(argument, HostMemory)
    if class_name not in names and not is_address:
        raise TypeError(f"expected {class_name}, not {type(argument).__name__}")
    return borrow(argument)  # type: ignore[call-overload]
