"""Runs `generate` on the real headers with additions, as if they were a new release."""

import re
from dataclasses import dataclass
from pathlib import Path

from generator.gen import REQUIRED_HEADERS, copy_headers, real_header, run

VERSION = int(re.search(r"#define CUDA_VERSION (\d+)", real_header("cuda.h").read_text())[1])
RELEASE = f"{VERSION // 1000}.{VERSION % 1000 // 10}"
NEXT_RELEASE = f"{VERSION // 1000}.{VERSION % 1000 // 10 + 1}"


def next_release(folder, additions="", replacements=()):
    """`additions` go at the end of cuda.h. Each (pattern, text) must match in it."""
    header = copy_headers(folder / "include", names=REQUIRED_HEADERS) / "cuda.h"
    text = header.read_text()
    for pattern, replacement in ((r"(?<=#define CUDA_VERSION )\d+", VERSION + 10), *replacements):
        text, count = re.subn(pattern, str(replacement), text)
        assert count, pattern
    header.write_text(f"{text}\n{additions}\n")
    return header.parent


@dataclass
class Generation:
    status: int
    summary: str
    messages: list
    printed: list  # the suggested lines, as a user would paste them
    out: Path

    def about(self, text):
        (message,) = (message for message in self.messages if text in message.split("\n")[0])
        return message

    @property
    def suggestions(self):
        """The same with the guesses uncommented."""
        return [line.removeprefix("# ").partition("  # ")[0] for line in self.printed]

    @property
    def stub(self):
        return (self.out / "driver.pyi").read_text()

    def binds(self, function):
        wrappers = "".join(path.read_text() for path in self.out.glob("*/functions*.c"))
        return re.search(rf"\bcb_function_{function} =", wrappers) is not None


def generate(include, folder, *options, rules=None):
    if rules is not None:
        (folder / "own.rules").write_text(rules)
        options += ("--rules", folder / "own.rules")
    result = run("generate", "--include", include, "--out", folder / "out", *options)
    text, _, note = result.stderr.partition("cubind-gen: note: suggested rules.")
    messages = re.findall(r"^\S.*(?:\n    .*)*", text, re.MULTILINE)
    printed = re.findall(r"^    (.*)", note, re.MULTILINE)
    return Generation(result.returncode, result.stdout, messages, printed, folder / "out")
