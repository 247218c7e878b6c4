"""Times every function of cuda.bindings.nvml and of cubind.nvml, on an NVML that does nothing."""

import ctypes
import statistics
import sys
import tempfile
import time
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from model import FUNCTIONS
from standin import libraries


def null_function(function):
    """It sets its small outputs, which cuda.bindings would otherwise read as they lay."""
    cleared = [
        f"if ({name}) __builtin_memset({name}, {int(is_made)}, sizeof *{name});"
        for name, type_ in function.parameters.items()
        if type_.kind == "pointer" and not type_.target.const and type_.target.size <= 128
        for is_made in [
            function.name.endswith(("Create", "Alloc")) and "System" not in function.name
        ]
    ]
    result = '""' if function.result.kind == "pointer" else "0"
    prototype = function.prototype.replace("@", function.symbol)
    return f"{prototype} {{ {''.join(cleared)} return {result}; }}\n"


def nanoseconds(function, arguments):
    names = {f"a{index}": argument for index, argument in enumerate(arguments)}
    timer = timeit.Timer(
        f"f({', '.join(names)})", timer=time.thread_time, globals=names | {"f": function}
    )
    return timer.timeit(1000) * 1e6


def main():
    source = "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <nvml.h>\n"
    source += "".join(map(null_function, FUNCTIONS))
    with tempfile.TemporaryDirectory() as folder:
        ctypes.CDLL(
            str(libraries.link(Path(folder, libraries.soname("nvml")), "-O2", source=source))
        )
    from test_differential import CALLS, OTHER_CALLS, argument, ours, parameters, theirs

    rows, alive = [], []
    for name in sorted(set(CALLS) - set(OTHER_CALLS) - {"check_status", "check_status_size"}):
        pairs = [
            (
                getattr(module, name),
                [
                    argument(module, name, *each[::-1], alive)
                    for each in enumerate(parameters(name))
                ],
            )
            for module in (theirs, ours)
        ]
        try:
            times = [[nanoseconds(*pair) for pair in pairs] for _ in range(9)]
        except (SystemError, ValueError) as error:
            print(f"{name} is left out: {error}")
            continue
        their_time, our_time = map(min, zip(*times, strict=True))
        rows.append((our_time / their_time, name, our_time, their_time))
    rows.sort(reverse=True)
    mean = statistics.geometric_mean(row[0] for row in rows)
    print(f"{len(rows)} functions take {mean:.2f} of the time of cuda.bindings.")
    for excess in (5, 30, 100):
        print(f"{sum(row[2] > row[3] + excess for row in rows)} are slower by over {excess} ns.")
    for ratio, name, our_time, their_time in rows[:20]:
        print(f"{ratio:5.2f}  {name}: {our_time:.0f} ns against {their_time:.0f}")


if __name__ == "__main__":
    main()
