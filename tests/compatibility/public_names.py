"""Lists the public names of the installed cubind, to record them at a release:

    python tests/compatibility/public_names.py > tests/compatibility/fixtures/VERSION/names.txt

Each line is `MODULES NAME`, then a function's `(parameters)`, a class's `: attributes` or a
constant's `= value`. Once one major is recorded, the other lists only what differs: give the first
file as the argument. There `MODULES NAME -` stands for a name that this major lacks.
"""

import importlib
import inspect
import pkgutil
import re
import sys
from collections import defaultdict
from pathlib import Path

import cubind


def public(thing):
    return [name for name in dir(thing) if not name.startswith("_")]


def parameters(function):
    """Names in order; `=` follows one that has a default."""
    found = inspect.signature(function).parameters.values()
    marks = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return [marks.get(p.kind, "") + p.name + "=" * (p.default is not p.empty) for p in found]


def attributes(class_):
    if hasattr(class_, "__members__"):
        return [f"{name}={int(member)}" for name, member in class_.__members__.items()]
    return [name for name in public(class_) if not hasattr(BaseException, name)]


def describe(thing):
    if isinstance(thing, type):
        return " ".join([":", *attributes(thing)])
    if callable(thing):
        return f"({' '.join(parameters(thing))})"
    return f"= {thing!r}"


def installed():
    """Maps (module, name) to its description."""
    modules = [found.name for found in pkgutil.walk_packages(cubind.__path__, "cubind.")]
    return {
        (module.__name__, name): describe(getattr(module, name))
        for module in map(importlib.import_module, ["cubind", *modules])
        if "._" not in module.__name__
        for name in module.__all__
    }


def read(*paths):
    found = {}
    for line in (line for path in paths for line in path.read_text().splitlines()):
        modules, name, description = re.fullmatch(r"(\S+) (\w+) (.*)", line).groups()
        found |= {(full_name(module), name): description for module in modules.split(",")}
    return {key: description for key, description in found.items() if description != "-"}


def full_name(module):
    return module if module == "cubind" else f"cubind.{module}"


def lines(names):
    modules = defaultdict(list)
    for (module, name), description in sorted(names.items()):
        modules[name, description].append(module.removeprefix("cubind."))
    return [f"{','.join(found)} {name} {text}" for (name, text), found in sorted(modules.items())]


if __name__ == "__main__":
    base, names = read(*map(Path, sys.argv[1:])), installed()
    changed = {key: text for key, text in names.items() if base.get(key) != text}
    print(*lines(changed | dict.fromkeys(base.keys() - names.keys(), "-")), sep="\n")
