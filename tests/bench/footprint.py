"""What the modules cost before the first call: import time, memory and disk space."""

import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

import child
from rows import BINDINGS, CUBIND, SAFE

MODULES = ("driver", "nvrtc", "nvjitlink")
OTHER_MODULES = ("runtime", "nvvm", "nvfatbin", "nvml")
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


_FIRST_CALL = "from {} import nvrtc; nvrtc.nvrtcVersion(); assert {!r} in nvrtc.__file__"
_ON_PEER = "-c", _FIRST_CALL.format(BINDINGS, "/cubind/")
SWITCHED = ("under CUBIND_SWITCH=1", "under python -m cubind run")
_PROCESSES = {
    "Python alone": (("-c", "pass"), {}),
    CUBIND: (("-c", _FIRST_CALL.format(CUBIND, "/cubind/")), {}),
    SAFE: (("-c", _FIRST_CALL.format(SAFE, "/cubind/")), {}),
    SWITCHED[0]: (_ON_PEER, {"CUBIND_SWITCH": "1"}),
    SWITCHED[1]: (("-m", "cubind", "run", *_ON_PEER), {}),
    BINDINGS: (("-c", _FIRST_CALL.format(BINDINGS, "/cuda/")), {}),
}


def _quiet_python(folder):
    """A Python with our packages, but without the start-up hooks (.pth files) of other ones."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    ours = Path(importlib.util.find_spec(CUBIND).origin).parents[1]
    places = [Path(each) for each in sys.path if any(Path(each).glob("*.dist-info"))]
    (site / "0.pth").write_text("".join(f"{each}\n" for each in places))
    shutil.copy(ours / "_cubind_switch.pth", site)
    # cuda-pathfinder looks for libraries only in site-packages itself.
    if wheels := next((each / "nvidia" for each in places if (each / "nvidia").exists()), None):
        (site / "nvidia").symlink_to(wheels)
    return Path(folder, "bin/python")


def _process_ms(python, arguments, variables):
    environment = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    subprocess.run([python, *arguments], env=environment, check=True)
    return 1e3 * (time.perf_counter() - start)


def processes(rounds):
    """From a process's start to its exit, with one call of NVRTC. The best of the rounds."""
    with tempfile.TemporaryDirectory() as folder:
        python = _quiet_python(folder)
        turns = [
            {name: _process_ms(python, *how) for name, how in _PROCESSES.items()}
            for _ in range(rounds)
        ]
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
