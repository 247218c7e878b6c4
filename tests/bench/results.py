"""The JSON file of a run, and the machine that it describes."""

import datetime
import importlib.metadata
import json
import os
import platform
import subprocess
from pathlib import Path

import targets

FORMAT = 1
_DISTRIBUTIONS = ("cubind", "cuda-bindings", "cuda-core", "cupy", "numpy", "nvidia-cuda-nvrtc")


def _first_line(*command):
    try:
        ended = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return ended.stdout.partition("\n")[0]


def _processor():
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def new(compiler):
    machine = {
        "date": datetime.date.today().isoformat(),
        "processor": _processor(),
        "cores": len(os.sched_getaffinity(0)),
        "GPU and driver": _first_line(
            "nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"
        ),
        "system": platform.platform(),
        "floor's compiler": _first_line(*compiler, "--version"),
    }
    versions = {"Python": platform.python_version()}
    for distribution in importlib.metadata.distributions():
        name = (distribution.name or "").lower().replace("_", "-")
        if any(f"{name}-".startswith(f"{known}-") for known in _DISTRIBUTIONS):
            # The first on the path is the one that is imported.
            versions.setdefault(name, distribution.version)
    return {
        "format": FORMAT,
        "machine": {key: value for key, value in machine.items() if value},
        "versions": dict(sorted(versions.items())),
        "parts": {},
    }


def save(results, path):
    judged = [
        vars(target) | {"result": target.verdict()} for target in targets.evaluate(results["parts"])
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results | {"targets": judged}, indent=1) + "\n")


def load(path):
    try:
        results = json.loads(path.read_text())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(results, dict) or results.get("format") != FORMAT:
        raise ValueError(f"{path} holds no benchmark results of format {FORMAT}")
    return results
