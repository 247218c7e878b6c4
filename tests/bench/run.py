"""Measures the installed cubind beside its peers, and judges the speed targets.

The exit status is 1 if a measurement failed. A missed target is no failure.
"""

import argparse
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import argument_kinds
import busy_thread
import calls
import child
import compile_scaling
import footprint
import free_threading
import null_runtime
import results
import scaling
import tables
import turns
from frameworks import ARRAYS
from rows import BINDINGS, CONTESTANTS, CTYPES, CUBIND, FLOOR, NEED_A_GPU, ROWS, SAFE, V2

HERE = Path(__file__).resolve().parent
BESIDE_THE_PEER = ("functions", "arguments", "nvml", "scaling", "process")
PARTS = (
    *BESIDE_THE_PEER,
    "null",
    "real",
    "queued",
    "import",
    "size",
    "nvrtc",
    "free-threaded",
    "gil",
)
# These have the GPU to themselves, and these all the cores.
ON_THE_GPU, ALONE = ("real", "queued"), ("nvrtc", "free-threaded")
NEED_HEADERS = ("functions", "nvml")
COMPILER = shlex.split(os.environ.get("CC") or "cc")


def _some_of(choices):
    def parse(text):
        if unknown := [name for name in text.split(",") if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {','.join(choices)}")
        return [name for name in choices if name in text.split(",")]

    return parse


def _matching_rows(pattern):
    try:
        rows = [row for row in ROWS if re.search(pattern, row)]
    except re.error as error:
        raise argparse.ArgumentTypeError(f"bad pattern: {error}") from None
    if not rows:
        raise argparse.ArgumentTypeError(f"no row matches; the rows are: {'; '.join(ROWS)}")
    return rows


def _options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", type=_some_of(PARTS), default=PARTS, help=f"some of {','.join(PARTS)}")
    add(
        "--rows",
        type=_matching_rows,
        default=list(ROWS),
        metavar="REGEX",
        help="the rows of the parts null and real",
    )
    add(
        "--contestants",
        type=_some_of(CONTESTANTS),
        default=CONTESTANTS,
        help=f"some of {','.join(CONTESTANTS)}",
    )
    add("--free-threaded", metavar="PYTHON", help="a free-threaded Python with cubind installed")
    quarter = max(1, len(os.sched_getaffinity(0)) // 4)
    add("--jobs", type=int, default=quarter, help="parts at once; default: a quarter of the cores")
    add("--quick", action="store_true", help="few samples: shows that it all runs, and no more")
    add("--json", type=Path, default=Path("build/bench.json"), help="default: %(default)s")
    return parser.parse_args()


def _module_of(contestant):
    if contestant == V2:
        return f"{V2}.driver"
    return re.sub(r"^torch\..*", "torch", contestant.lower())


def is_installed(contestant):
    if contestant in (FLOOR, CTYPES):
        return True
    try:
        return importlib.util.find_spec(_module_of(contestant)) is not None
    except ModuleNotFoundError:
        return False


def _compile(source, output, *flags):
    output.parent.mkdir()
    command = [*COMPILER, "-O2", "-shared", "-fPIC", *flags, HERE / source, "-o", output, "-ldl"]
    try:
        subprocess.run(command, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: cannot compile {source} (set CC, install Python's headers): {error}")


def _leading(environment, variable, folder):
    rest = environment.get(variable)
    return environment | {variable: f"{folder}:{rest}" if rest else str(folder)}


class Benchmark:
    def __init__(self, options, contestants, folder):
        self.options = options
        self.contestants = contestants
        self.folder = folder
        self.null_folder = folder / "null"
        major = importlib.import_module("cubind.driver").CUDA_VERSION // 1000
        floor_flags = f"-I{sysconfig.get_path('include')}", f'-DMAJOR="{major}"'
        _compile("floor.c", folder / "floor/floor.so", *floor_flags)
        runtime = folder / "null-runtime" / f"libcudart.so.{major}"
        _compile("null_runtime.c", runtime, f"-Wl,-soname,{runtime.name}")
        _compile("null_driver.c", self.null_folder / "libcuda.so.1", "-Wl,-soname,libcuda.so.1")
        self.on_real = _leading(dict(os.environ), "PYTHONPATH", folder / "floor")
        self.on_null = _leading(self.on_real, "LD_LIBRARY_PATH", self.null_folder)
        self.on_null[null_runtime.VARIABLE] = str(runtime)

    def _among(self, *names):
        return [name for name in names if name in self.contestants]

    def _effort(self, usual, quick):
        return quick if self.options.quick else usual

    def _calls(self, contestants, environment, frameworks=()):
        rows = [row for row in self.options.rows if ROWS[row].framework in (None, *frameworks)]
        return calls.measure(rows, contestants, self._effort(101, 3), environment)

    def functions(self):
        import every_function

        runtime = self.folder / Path(self.on_null[null_runtime.VARIABLE]).name
        every_function.build("driver", self.folder / "libcuda.so.1")
        every_function.build("runtime", runtime)
        environment = _leading(self.on_real, "LD_LIBRARY_PATH", self.folder)
        environment[null_runtime.VARIABLE] = str(runtime)
        return turns.time_functions(every_function.__file__, self._effort(15, 1), environment)

    def arguments(self):
        return child.answer(argument_kinds.__file__, {"rounds": self._effort(31, 1)}, self.on_null)

    def nvml(self):
        return turns.time_functions(HERE / "every_nvml_function.py", self._effort(15, 1))

    def scaling(self):
        request = {"many": self._effort(100_000, 200), "rounds": self._effort(7, 1)}
        return child.answer(scaling.__file__, request, self.on_null)

    def process(self):
        return footprint.processes(self._effort(20, 1))

    def null(self):
        names = [name for name in self.contestants if name not in NEED_A_GPU]
        return self._calls(names, self.on_null)

    def real(self):
        return self._calls(self.contestants, self.on_real, list(filter(is_installed, ARRAYS)))

    def queued(self):
        if not shutil.which("nvidia-smi"):
            return {"skipped": "it needs a GPU"}
        return child.answer(HERE / "queued_work.py", {"turns": self._effort(61, 3)}, self.on_real)

    def import_(self):
        return footprint.imports(self._among(CUBIND, SAFE, BINDINGS), self._effort(9, 1))

    def size(self):
        return footprint.sizes(self.contestants)

    def nvrtc(self):
        most = max(2, len(os.sched_getaffinity(0)) // 2)
        request = {"compiles": self._effort(2, 1), "rounds": self._effort(3, 1)}
        return {
            f"{package}, {workers} workers": child.answer(
                compile_scaling.__file__, request | {"package": package, "workers": workers}
            )
            for workers in (2, 8)
            if workers <= most
            for package in self._among(CUBIND, BINDINGS)
        }

    def free_threaded(self):
        python = self.options.free_threaded
        environment = _leading(dict(os.environ), "LD_LIBRARY_PATH", self.null_folder)
        if python:
            # It leads to packages that were built for this interpreter.
            environment.pop("PYTHONPATH", None)
        elif not sysconfig.get_config_var("Py_GIL_DISABLED"):
            return {"skipped": "name an interpreter with --free-threaded"}
        request = {"seconds": self._effort(0.08, 0.01), "rounds": self._effort(5, 1)}
        return child.answer(free_threading.__file__, request, environment, python or sys.executable)

    def gil(self):
        names = self._among(CUBIND, BINDINGS, FLOOR)
        request = {"contestants": names, "seconds": self._effort(0.4, 0.02)}
        return child.answer(busy_thread.__file__, request, self.on_null)

    def measure(self, part):
        if part in BESIDE_THE_PEER and BINDINGS not in self.contestants:
            return {"skipped": f"it needs {BINDINGS}"}
        if part in NEED_HEADERS and "CUBIND_TOOLKIT" not in os.environ:
            return {"skipped": "it needs the headers: run make bench"}
        return child.attempt(getattr(self, {"import": "import_"}.get(part, part.replace("-", "_"))))


def _measure_all(benchmark, run, options):
    """Saves after each part, so that a run that is cut short keeps what it has."""
    saving = threading.Lock()

    def measure(parts):
        for part in filter(options.parts.__contains__, parts):
            start = time.monotonic()
            result = benchmark.measure(part)
            with saving:
                run["parts"][part] = result
                results.save(run, options.json)
                print(f"measured {part} in {time.monotonic() - start:.0f} s", flush=True)

    others = [[part] for part in PARTS if part not in ON_THE_GPU + ALONE]
    with ThreadPoolExecutor(max(1, options.jobs)) as pool:
        list(pool.map(measure, [ON_THE_GPU, *others]))
    measure(ALONE)


def main():
    options = _options()
    if not is_installed(CUBIND):
        sys.exit(f"error: cubind is not installed for {sys.executable}")
    installed = list(filter(is_installed, options.contestants))
    run = results.new(COMPILER)
    parts = run["parts"]
    with tempfile.TemporaryDirectory() as folder:
        _measure_all(Benchmark(options, installed, Path(folder)), run, options)
    print("", *tables.figures(parts), tables.machine(run), *tables.verdicts(parts), sep="\n")
    for name in options.contestants:
        if name not in installed:
            print(f"skipped {name}: not installed")
    for note in tables.notes(parts, "skipped"):
        print(f"skipped {note}")
    failures = list(tables.notes(parts, "error"))
    for note in failures:
        print(f"FAILED {note}")
    print(f"wrote {options.json}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
