"""The command line of `python -m cubind`."""

import argparse
import os
import signal
import subprocess
import sys

import cubind

_USAGE = """%(prog)s
       %(prog)s run SCRIPT [ARGUMENT ...]
       %(prog)s run -m MODULE [ARGUMENT ...]
       %(prog)s run -c CODE [ARGUMENT ...]"""
_DESCRIPTION = """With no command, reports what cubind finds on this machine, and compiles and links
a kernel. The exit status is 1 if NVRTC or nvJitLink is missing or fails. Having no GPU is no
failure. `run` starts a Python program with cubind in place of cuda.bindings."""


def _interpreter_options() -> list[str]:
    """The options before `-m cubind`, which may also be written `-mcubind` or `-Bm cubind`."""
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    *options, last = words[:-1] if words[-1] == "cubind" else words
    joined = last.partition("m")[0]
    return options if joined == "-" else [*options, joined]


def _run(parser: argparse.ArgumentParser, program: list[str]) -> int:
    """Uses a new interpreter, so the program has its own arguments, exit status and tracebacks."""
    if not program or program[0].startswith("-") and not program[0].startswith(("-m", "-c")):
        parser.error("run needs a script, -m MODULE or -c CODE")
    if sys.flags.ignore_environment or sys.flags.no_site:
        parser.error("run cannot work under -E, -I or -S: call cubind.install() in the program")
    cubind.install()
    command = [sys.executable, *_interpreter_options(), *program]
    if sys.platform != "win32":
        os.execv(sys.executable, command)
    signal.signal(signal.SIGINT, lambda *_: None)  # The program gets Ctrl-C too.
    status = subprocess.call(command)
    return status - 2**32 if status >= 2**31 else status  # sys.exit takes a signed 32-bit number.


def main() -> int:
    parser = argparse.ArgumentParser("python -m cubind", _USAGE, _DESCRIPTION)
    if sys.argv[1:2] == ["run"] and sys.argv[2:] not in (["-h"], ["--help"]):
        return _run(parser, sys.argv[2:])
    parser.parse_args()
    from cubind import _report

    return _report.main()


if __name__ == "__main__":
    sys.exit(main())
