"""What the modules cost before the first call: import time, memory and disk space."""

import importlib.util
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import child
from rows import BINDINGS, CUBIND, SAFE

MODULES = ("driver", "nvrtc", "nvjitlink")
OTHER_MODULES = ("runtime", "nvvm", "nvfatbin")
# It imports nothing beforehand that a package might otherwise pay for.
_IMPORT = """
import time
def resident_kib():
    with open("/proc/self/status", "rb") as status:
        return int(status.read().partition(b"VmRSS:")[2].split()[0])
before, start = resident_kib(), time.perf_counter()
from {package} import {modules}
print(time.perf_counter() - start, resident_kib() - before)
"""


def _import(package, modules):
    code = _IMPORT.format(package=package, modules=", ".join(modules))
    command = [sys.executable, "-P", "-c", code]
    caching = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    ended = subprocess.run(command, capture_output=True, timeout=child.TIME_LIMIT, env=caching)
    if ended.returncode:
        raise RuntimeError(child.reason_for(ended))
    seconds, kib = ended.stdout.split()[-2:]
    return {"ms": 1e3 * float(seconds), "MB": int(kib) * 1024 / 1e6}


def _import_once(package):
    return _import(package, MODULES) | {"runtime ms": _import(package, ("driver", "runtime"))["ms"]}


def _medians(samples):
    if failures := [sample for sample in samples if "error" in sample]:
        return failures[0]
    # The first import fills the caches of the disk and of the byte code.
    return {key: statistics.median(sample[key] for sample in samples[1:]) for key in samples[0]}


def imports(packages, rounds):
    samples = {package: [] for package in packages}
    for _ in range(1 + rounds):
        for package in packages:
            samples[package].append(child.attempt(_import_once, package))
    return {package: _medians(taken) for package, taken in samples.items()}


_FIRST_CALL = "from {} import nvrtc; nvrtc.nvrtcVersion()"
_ON_PEER = "-c", _FIRST_CALL.format(BINDINGS)
SWITCHED = ("under CUBIND_SWITCH=1", "under python -m cubind run")
_PROCESSES = {
    "Python alone": (("-c", "pass"), {}),
    CUBIND: (("-c", _FIRST_CALL.format(CUBIND)), {}),
    SAFE: (("-c", _FIRST_CALL.format(SAFE)), {}),
    SWITCHED[0]: (_ON_PEER, {"CUBIND_SWITCH": "1"}),
    SWITCHED[1]: (("-m", "cubind", "run", *_ON_PEER), {}),
    BINDINGS: (_ON_PEER, {}),
}


def _process_ms(arguments, variables):
    environment = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, check=True)
    return 1e3 * (time.perf_counter() - start)


def processes(rounds):
    """From a process's start to its exit, with one call of NVRTC. The best of the rounds."""
    turns = [{name: _process_ms(*how) for name, how in _PROCESSES.items()} for _ in range(rounds)]
    return {name: {"ms": min(turn[name] for turn in turns)} for name in _PROCESSES}


def _megabytes(files):
    return {"MB": sum(file.stat().st_size for file in files) / 1e6}


def _cubind_size():
    folder = Path(importlib.util.find_spec(CUBIND).origin).parent
    return _megabytes(
        file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc"
    )


def _bindings_size():
    """The own files of the modules that cubind has too, without the others that they load."""
    specs = (importlib.util.find_spec(f"{BINDINGS}.{name}") for name in MODULES + OTHER_MODULES)
    return _megabytes(Path(spec.origin) for spec in specs)


def sizes(packages):
    measures = {CUBIND: _cubind_size, BINDINGS: _bindings_size}
    return {name: child.attempt(size) for name, size in measures.items() if name in packages}
