"""Times each driver and runtime function on null libraries that are made from the headers.

The calls are the valid ones that the tests make up, with three items in each list.
"""

import importlib
import inspect
import sys
import warnings
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import child
import null_runtime
import turns
from rows import BINDINGS, CUBIND, SAFE
from standin import headers, memory
from standin.shapes import Role, shapes
from standin.toolchain import compile_c
from sweeps.examples import Example, keyword

HERE = Path(__file__).parent
LIBRARIES = ("driver", "runtime")
BATCH = 200


def _first_value(declared):
    if declared.kind == "enum":
        return next(iter(declared.values.values()))
    if declared.kind == "pointer" and declared.target.name == "char":
        return '"text"'
    is_handle = declared.kind in ("handle", "pointer") or declared.name in headers.types()
    return "new_handle()" if is_handle and declared.size == headers.POINTER_SIZE else 0


def _null_function(function):
    """It is weak, so that the hand-written function of its name takes its place."""
    body = "".join(
        f"if ({name}) *{name} = (__typeof__(*{name})){_first_value(declared.target)};"
        for name, declared in function.parameters.items()
        if shapes(function)[name].role is Role.OUT and not shapes(function)[name].count
        if declared.target.kind in ("int", "enum", "handle", "pointer")
    )
    result = {"pointer": '"text"', "record": f"(struct {function.result.name}){{0}}"}
    prototype = function.prototype.replace("@", f"null_{function.symbol}")
    return (
        f'__attribute__((weak)) {prototype} __asm__("{function.symbol}");\n'
        f"{prototype} {{ {body} return {result.get(function.result.kind, 0)}; }}\n"
    )


def build(library, path):
    source = headers.include_line(library) + f'#include "{HERE / "null_library.h"}"\n'
    functions = {each.symbol: each for each in headers.header(library).functions.values()}
    source += "".join(map(_null_function, functions.values()))
    options = "-O1", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path
    compile_c(*options, HERE / f"null_{library}.c", source=source)


def _safe_arguments(function, example):
    """cubind.safe leaves out the counts of lists."""
    accepted = inspect.signature(function).parameters
    given = {keyword(example.function, name): value for name, value in example.arguments.items()}
    given |= example.arguments
    by_position = (name for name, each in accepted.items() if each.kind != each.KEYWORD_ONLY)
    return [given[name] for name in by_position if name in given]


def _calls(function):
    ours, theirs = (Example(importlib.import_module(name), function) for name in (CUBIND, BINDINGS))
    safe = getattr(importlib.import_module(f"{SAFE}.{function.library}"), function.name)
    calls = {
        CUBIND: (ours.callable, list(ours.arguments.values())),
        SAFE: (safe, _safe_arguments(safe, Example(ours.package, function))),
        BINDINGS: (theirs.callable, list(theirs.arguments.values())),
    }
    # cubind remembers that a handle object was destroyed, so such calls get the plain number.
    before = [repr(value) for value in ours.arguments.values()]
    if not ours()[0] and (ours()[0] or before != list(map(repr, ours.arguments.values()))):
        numbers = list(ours.values.values())
        if all(isinstance(number, int) for number in numbers):
            numbers = [ours.values[name] for name in ours.arguments]
            return {name: (call, numbers) for name, (call, _) in calls.items()}
    return calls


def _timer(call, arguments, keeps):
    names = {f"a{index}": argument for index, argument in enumerate(arguments)}
    statement = f"call({', '.join(names)})"
    if keeps:
        return turns.new_timer(f"kept.append({statement})", names | {"call": call}, "kept = []")
    return turns.new_timer(statement, names | {"call": call})


def _time(function, rounds):
    """Where cubind.safe gives an owner, all keep their results, so that no destroy is timed."""
    calls, owner = _calls(function), importlib.import_module(SAFE).Owner
    for name in CUBIND, BINDINGS:
        if status := calls[name][0](*calls[name][1])[0]:
            raise RuntimeError(f"{name} gave {status!r}")
    try:
        result = calls[SAFE][0](*calls[SAFE][1])
        keeps = isinstance(result[0] if isinstance(result, tuple) else result, owner)
    except (RuntimeError, TypeError, ValueError):
        keeps = not calls.pop(SAFE)
    timers = {name: _timer(*call, keeps) for name, call in calls.items()}
    return turns.best_ns(timers, rounds, BATCH)


def main(rounds):
    warnings.simplefilter("ignore")
    null_runtime.divert_peer_if_in_use(
        {name: function.symbol for name, function in headers.header("runtime").functions.items()}
    )
    # The tests use a type's whole width, but no real size or address has more than 47 bits.
    limits = memory.limits
    memory.limits = lambda declared: [max(-(2**47), min(2**47, end)) for end in limits(declared)]
    for library in LIBRARIES:
        for package in CUBIND, SAFE, BINDINGS:
            importlib.import_module(f"{package}.{library}")
    for package in CUBIND, BINDINGS:
        name = importlib.import_module(f"{package}.driver").cuDeviceGetName(99, 0)[1]
        if not name or not name.startswith(b"null driver"):
            sys.exit(f"{package} has loaded the real driver")
    for library in LIBRARIES:
        for function in headers.header(library).functions.values():
            child.send_from_fork(function.name, _time, function, rounds)


if __name__ == "__main__":
    main(**child.request())
