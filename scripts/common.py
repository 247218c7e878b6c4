"""What every script needs: the checkout, the download cache, locks and failures."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("CUBIND_CACHE") or ROOT / "build" / "cache").resolve()


class BuildError(Exception):
    """A failure whose message says all that the user needs."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps parallel jobs, and checkouts that share a cache, out of each other's way."""
    import fcntl  # Windows has none, and tests there import this module.

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def run(*command: str | Path) -> None:
    """Runs a command with its output on stderr, since a script's stdout is its result."""
    subprocess.run([str(word) for word in command], stdout=sys.stderr, check=True)


def write_if_changed(path: Path, content: bytes) -> None:
    """Leaves an unchanged file's time alone, so that make rebuilds nothing for it."""
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def files_under(folder: Path) -> list[Path]:
    """Every file below `folder` but Python's caches, sorted and relative to it."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if "__pycache__" not in path.parts)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Exits with a message and status 2, in place of a traceback, when a step could not run."""
    try:
        yield
        return
    except subprocess.CalledProcessError as error:
        message = f"`{' '.join(map(str, error.cmd))}` failed with status {error.returncode}"
    except (BuildError, OSError) as error:
        message = str(error)
    print(f"{Path(sys.argv[0]).name}: error: {message}", file=sys.stderr)
    sys.exit(2)


def run_script(main: Callable[..., int | None]) -> None:
    """Calls it with the words of the command line."""
    with plain_failures():
        sys.exit(main(*sys.argv[1:]))
