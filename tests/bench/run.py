"""Measures the installed cubind beside its peers, and judges the speed targets.

The exit status is 1 if a measurement failed. A missed target is no failure.
"""

import argparse
import importlib.util
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import busy_thread
import calls
import child
import compile_scaling
import footprint
import free_threading
import null_runtime
import results
import tables
from frameworks import ARRAYS
from rows import BINDINGS, CONTESTANTS, CTYPES, CUBIND, FLOOR, NEED_A_GPU, ROWS, SAFE

HERE = Path(__file__).resolve().parent
PARTS = ("null", "real", "import", "size", "nvrtc", "free-threaded", "gil")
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
    add("--quick", action="store_true", help="few samples: shows that it all runs, and no more")
    add("--json", type=Path, default=Path("build/bench.json"), help="default: %(default)s")
    return parser.parse_args()


def _is_installed(contestant):
    if contestant in (FLOOR, CTYPES):
        return True
    try:
        return (
            importlib.util.find_spec(re.sub(r"^torch\..*", "torch", contestant.lower())) is not None
        )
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

    def null(self):
        names = [name for name in self.contestants if name not in NEED_A_GPU]
        return self._calls(names, self.on_null)

    def real(self):
        return self._calls(self.contestants, self.on_real, list(filter(_is_installed, ARRAYS)))

    def import_(self):
        return footprint.imports(self._among(CUBIND, SAFE, BINDINGS), self._effort(9, 1))

    def size(self):
        return footprint.sizes(self.contestants)

    def nvrtc(self):
        most = max(2, len(os.sched_getaffinity(0)) // 2)
        request = {"compiles": self._effort(3, 1), "rounds": self._effort(5, 1)}
        return {
            f"{package}, {workers} workers": child.answer(
                compile_scaling.__file__, request | {"package": package, "workers": workers}
            )
            for workers in (2, 4, 8)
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
        return getattr(self, {"import": "import_"}.get(part, part.replace("-", "_")))()


def main():
    options = _options()
    if not _is_installed(CUBIND):
        sys.exit(f"error: cubind is not installed for {sys.executable}")
    installed = list(filter(_is_installed, options.contestants))
    run = results.new(COMPILER)
    parts = run["parts"]
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(options, installed, Path(folder))
        for part in options.parts:
            parts[part] = benchmark.measure(part)
            results.save(run, options.json)
            for table in tables.figures({part: parts[part]}):
                print(table, flush=True)
    print(tables.machine(run), *tables.verdicts(parts), sep="\n")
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
