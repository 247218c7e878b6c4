"""Times each function of cubind.nvml and of cuda.bindings.nvml, on an NVML that does nothing."""

import ctypes
import importlib
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
sys.path.append(str(Path(__file__).parents[1] / "nvml"))

import child
import turns
from model import FUNCTIONS
from rows import BINDINGS, CUBIND
from standin import libraries

BATCH = 200
# No real NVML counts so many GPUs.
PROOF = 12345


def _null_function(function):
    """It sets its small outputs, which cuda.bindings would otherwise read as they lay."""
    is_made = function.name.endswith(("Create", "Alloc")) and "System" not in function.name
    body = "".join(
        f"if ({name}) __builtin_memset({name}, {int(is_made)}, sizeof *{name});"
        for name, type_ in function.parameters.items()
        if type_.kind == "pointer" and not type_.target.const and type_.target.size <= 128
    )
    if function.symbol == "nvmlDeviceGetCount_v2":
        body = f"*deviceCount = {PROOF};"
    result = '""' if function.result.kind == "pointer" else "0"
    return f"{function.prototype.replace('@', function.symbol)} {{ {body} return {result}; }}\n"


def _load_null_library():
    source = "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <nvml.h>\n"
    source += "".join(map(_null_function, FUNCTIONS))
    with tempfile.TemporaryDirectory() as folder:
        path = libraries.link(Path(folder, libraries.soname("nvml")), "-O1", source=source)
        ctypes.CDLL(str(path))


def _time(calls, modules, name, rounds):
    timers, alive = {}, []
    for package, module in modules.items():
        names = {
            f"a{position}": calls.argument(module, name, parameter, position, alive)
            for position, parameter in enumerate(calls.parameters(name))
        }
        statement = f"call({', '.join(names)})"
        timers[package] = turns.new_timer(statement, names | {"call": getattr(module, name)})
    return turns.best_ns(timers, rounds, BATCH)


def main(rounds):
    _load_null_library()
    modules = {name: importlib.import_module(f"{name}.nvml") for name in (CUBIND, BINDINGS)}
    # Setters are timed too, and must never reach a GPU.
    if any(module.device_get_count_v2() != PROOF for module in modules.values()):
        sys.exit("a package has loaded the real NVML")
    calls = importlib.import_module("test_differential")
    names = set(calls.CALLS) - set(calls.OTHER_CALLS) - {"check_status", "check_status_size"}
    for name in sorted(names):
        child.send_from_fork(name, _time, calls, modules, name, rounds)


if __name__ == "__main__":
    main(**child.request())
