"""Runs a measurement in a process of its own, which a crash or a hang cannot take the rest with."""

import json
import os
import subprocess
import sys

TIME_LIMIT = 120
# Libraries print to standard output too.
_MARK = "bench: "


def run(script, request, environment=None, python=sys.executable):
    """Gives the messages that the script sent, and why it ended early or None."""
    command = [python, script, json.dumps(request)]
    try:
        ended = subprocess.run(command, env=environment, capture_output=True, timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired as late:
        return _messages(late.stdout or b""), f"no answer in {TIME_LIMIT} s"
    except OSError as error:
        return [], describe(error)
    return _messages(ended.stdout), reason_for(ended) if ended.returncode else None


def reason_for(ended):
    last_line = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    how = f"signal {-ended.returncode}" if ended.returncode < 0 else f"status {ended.returncode}"
    return f"the process ended with {how}" + (f": {last_line}" if last_line else "")


def _messages(output):
    lines = output.decode(errors="replace").splitlines()
    return [json.loads(line.removeprefix(_MARK)) for line in lines if line.startswith(_MARK)]


def answer(script, request, environment=None, python=sys.executable):
    """For a script that sends one message."""
    messages, reason = run(script, request, environment, python)
    return {"error": reason or "no answer"} if reason or not messages else messages[0]


def send_from_fork(name, measure, *arguments):
    """What one measurement leaves behind, such as an open capture, must not touch the next."""
    if not (process := os.fork()):
        send([name, attempt(measure, *arguments)])
        os._exit(0)
    if os.waitpid(process, 0)[1]:
        send([name, {"error": "the process crashed"}])


def request():
    return json.loads(sys.argv[1])


def send(message):
    os.write(sys.stdout.fileno(), f"\n{_MARK}{json.dumps(message)}\n".encode())


def describe(error):
    return f"{type(error).__name__}: {error}".partition("\n")[0]


def attempt(measure, *arguments):
    """The measurement, or a record of its failure."""
    try:
        return measure(*arguments)
    except Exception as error:
        return {"error": describe(error)}
