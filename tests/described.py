"""The built-in libraries, as their descriptions state them for the toolkit under test."""

import os
import re
import sys
from collections import defaultdict
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "generator" / "libraries"
LAYOUTS = ("nvidia/*/include", "include", "targets/*/include", "nvvm/include", ".")


def find_header(name):
    root = Path(os.environ["CUBIND_TOOLKIT"]).resolve()
    return next((path for layout in LAYOUTS for path in root.glob(f"{layout}/{name}")), None)


def toolkit_release():
    version = int(re.search(rb"#define CUDA_VERSION (\d+)", find_header("cuda.h").read_bytes())[1])
    return version // 1000, version % 1000 // 10


RELEASE = toolkit_release()


class Library:
    """`words` maps each word to its arguments, and `rules` is the text of all its rules."""

    def __init__(self, folder):
        self.name, self.words = folder.name, defaultdict(list)
        self.rules = "".join(path.read_text() for path in sorted(folder.glob("*.rules")))
        for line in re.findall(r"^@[^#\n]*", self.rules, re.MULTILINE):
            words = dict(re.findall(r"(\w+)\((.*?)\)", line))
            since, before = words.get("since", "0.0"), words.get("before", "99.0")
            if numbers(since) <= RELEASE < numbers(before):
                for word, arguments in words.items():
                    self.words[word] += re.findall(r'[^\s,"]+', arguments)

    def file_name(self):
        word = "dll" if sys.platform == "win32" else "soname"
        return self.words[word][0].replace("MAJOR", str(RELEASE[0]))

    @property
    def headers(self):
        return [name for name in self.words["header"] if find_header(name)]


def numbers(release):
    return tuple(map(int, release.split(".")))


LIBRARIES = {
    library.name: library
    for library in (Library(path.parent) for path in sorted(FOLDER.glob("*/library.rules")))
    if library.words["header"] and find_header(library.words["header"][0])
}
