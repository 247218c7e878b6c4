"""The command line of `python -m cubind`. `run` imports little, since a program waits for it."""

import os
import sys

_USAGE = """usage: python -m cubind
       python -m cubind run SCRIPT [ARGUMENT ...]
       python -m cubind run -m MODULE [ARGUMENT ...]
       python -m cubind run -c CODE [ARGUMENT ...]
       python -m cubind stubs FOLDER"""
_DESCRIPTION = """With no command, reports what cubind finds on this machine, and compiles and links
a kernel. The exit status is 1 if NVRTC or nvJitLink is missing or fails. Having no
GPU is no failure.

run     starts a Python program with cubind in place of cuda.bindings
stubs   writes the type stubs of the CUDA major in use to FOLDER/cubind"""


def _refuse(reason: object) -> int:
    print(f"python -m cubind: error: {reason}", file=sys.stderr)
    return 2


def _interpreter_options() -> list[str]:
    """The options before `-m cubind`, which may also be written `-mcubind` or `-Bm cubind`."""
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    *options, last = words[:-1] if words[-1] == "cubind" else words
    joined = last.partition("m")[0]
    return options if joined == "-" else [*options, joined]


def _run(program: list[str]) -> int:
    """Uses a new interpreter, so the program has its own arguments, exit status and tracebacks."""
    from cubind import _switch

    if not program or program[0].startswith("-") and not program[0].startswith(("-m", "-c")):
        return _refuse(f"run needs a script, -m MODULE or -c CODE\n{_USAGE}")
    if (sys.flags.ignore_environment or sys.flags.no_site) and not _switch.has_start_up_file():
        options = "-S" if sys.flags.no_site else "-E or -I in this kind of install"
        return _refuse(f"run cannot work under {options}: call cubind.install() in the program")
    try:
        _switch.check_nvidias_package()
    except RuntimeError as error:
        return _refuse(error)
    _switch.pass_on_to_children()
    command = [sys.executable, *_interpreter_options(), *program]
    if sys.platform != "win32":
        os.execv(sys.executable, command)
    import signal
    import subprocess

    signal.signal(signal.SIGINT, lambda *_: None)  # The program gets Ctrl-C too.
    status = subprocess.call(command)
    return status - 2**32 if status >= 2**31 else status  # sys.exit takes a signed 32-bit number.


def main() -> int:
    match sys.argv[1:]:
        case []:
            import signal

            from cubind import _report

            if sys.platform != "win32":
                signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as after `| head`
            return _report.main()
        case ["-h" | "--help"] | ["run" | "stubs", "-h" | "--help"]:
            print(_USAGE, _DESCRIPTION, sep="\n\n")
            return 0
        case ["run", *program]:
            return _run(program)
        case ["stubs", folder]:
            from cubind import _stubs

            try:
                print(_stubs.write(folder))
            except OSError as error:
                return _refuse(error)
            return 0
        case words:
            return _refuse(f"cannot make sense of `{' '.join(words)}`\n{_USAGE}")


if __name__ == "__main__":
    sys.exit(main())
