"""Runs a Linux command for a Windows program under Wine, which could not wait for it by itself.

The tests compile their stand-in libraries this way. Paths on drive Z: become Linux paths.
"""

import ctypes
import shlex
import sys
import tempfile
from pathlib import Path


def for_linux(word: str) -> str:
    return word.replace("Z:", "").replace("\\", "/")


def main() -> int:
    with tempfile.TemporaryDirectory(dir="Z:/tmp") as folder:
        files = [Path(folder, name) for name in ("input", "output", "errors")]
        files[0].write_bytes(sys.stdin.buffer.read() if "-" in sys.argv else b"")
        words = [shlex.quote(for_linux(str(word))) for word in (*sys.argv[1:], *files)]
        line = "{} < {} > {} 2> {}".format(" ".join(words[:-3]), *words[-3:])
        arguments = (ctypes.c_char_p * 4)(b"/bin/sh", b"-c", line.encode())
        status: int = ctypes.CDLL("ntdll")["__wine_unix_spawnvp"](arguments, True)
        sys.stdout.buffer.write(files[1].read_bytes())
        sys.stderr.buffer.write(files[2].read_bytes())
    return status


if __name__ == "__main__":
    sys.exit(main())
