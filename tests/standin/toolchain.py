"""Runs the C compiler on the toolkit under test, and names the folder that caches the results."""

import functools
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from described import FOLDER, LIBRARIES, find_header

SOURCES = Path(__file__).parent
REPOSITORY = SOURCES.parent.parent
WINDOWS = sys.platform == "win32"
# The libraries that shapes.py has tables for. plain.py stands in for the others.
HEADERS = {
    name: LIBRARIES[name].words["header"]
    for name in ("driver", "nvrtc", "nvjitlink", "runtime")
    if name in LIBRARIES
}


@functools.cache
def header_path(name):
    if path := find_header(name) or next(FOLDER.glob(f"*/include/{name}"), None):
        return path
    raise FileNotFoundError(
        f"CUBIND_TOOLKIT is {os.environ['CUBIND_TOOLKIT']}, which has no {name}"
    )


@functools.cache
def include_folders():
    """The toolkit's, and then the libraries' own stand-ins for system headers."""
    headers = [name for library in LIBRARIES.values() for name in library.headers]
    folders = [header_path(name).parent for name in headers]
    folders += Path(os.environ["CUBIND_TOOLKIT"]).resolve().glob("nvidia/*/include")
    return [*sorted(set(folders)), *sorted(FOLDER.glob("*/include"))]


def compile_c(*arguments, source=None):
    """Gives the compiler's output. `source` is C text, read after the files in `arguments`."""
    command = [*shlex.split(os.environ.get("CC", "cc")), "-std=c11", "-w"]
    command += [f"-I{folder}" for folder in include_folders()]
    command += [str(argument) for argument in arguments]
    command += ["-x", "c", "-"] if source else []
    # A sanitizer's runtime, preloaded for the tests, would report the compiler's own leaks.
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    done = subprocess.run(
        command,
        input=source or "",
        env=environment,
        capture_output=True,
        encoding="latin-1",
        check=False,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{shlex.join(command)} failed:\n{done.stderr}")
    return done.stdout


@functools.cache
def cache_folder():
    digest = hashlib.sha256(os.environ.get("CUBIND_PLATFORM", "").encode())
    inputs = [header_path(name) for names in HEADERS.values() for name in names]
    inputs += [SOURCES / name for name in ("toolchain.py", "headers.py", "libraries.py", "core.c")]
    for path in inputs:
        digest.update(path.read_bytes())
    folder = REPOSITORY / "build" / "standin" / digest.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def published(path):
    """Gives a scratch path that becomes `path` at the end, so no other run sees half a file."""
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)
