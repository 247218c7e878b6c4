"""A library's own class for a handle of another library, such as cudaStream_t for CUstream.

It must be a separate class, because some programs register both classes in one table.
"""


class _Shared(type):
    """Calls return the other library's class, so its instances must count as ours too."""

    def __instancecheck__(cls, instance: object) -> bool:
        return cls.__subclasscheck__(type(instance))

    def __subclasscheck__(cls, subclass: type) -> bool:
        return type.__subclasscheck__(vars(cls).get("_stands_for", cls), subclass)


_classes: dict[tuple[str, str], type] = {}


def class_for(module: str, name: str, base: type) -> type:
    if (module, name) not in _classes:
        body = {"__module__": module, "__doc__": base.__doc__, "__slots__": (), "_stands_for": base}
        _classes.setdefault((module, name), _Shared(name, (base,), body))
    return _classes[module, name]
