"""The built-in libraries, as their descriptions state them for the toolkit under test."""

import os
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))

from libraries import FOLDER, words_in_force


def find_header(name):
    """make lays every toolkit out as NVIDIA's wheels do."""
    root = Path(os.environ["CUBIND_TOOLKIT"]).resolve()
    return min(root.glob(f"nvidia/*/include/{name}"), default=None)


def toolkit_release():
    version = int(re.search(rb"#define CUDA_VERSION (\d+)", find_header("cuda.h").read_bytes())[1])
    return version // 1000, version % 1000 // 10


RELEASE = toolkit_release()


class Library:
    """`words` maps each word of its description to its arguments, and `rules` is all their text."""

    def __init__(self, folder):
        self.name = folder.name
        self.rules = "".join(path.read_text() for path in sorted(folder.glob("*.rules")))
        self.words = words_in_force(folder / "library.rules", "{}.{}".format(*RELEASE))

    def file_name(self):
        word = "dll" if sys.platform == "win32" else "soname"
        return self.words[word][0].replace("MAJOR", str(RELEASE[0]))

    @property
    def headers(self):
        return [name for name in self.words["header"] if find_header(name)]


LIBRARIES = {
    library.name: library
    for library in (Library(path.parent) for path in sorted(FOLDER.glob("*/library.rules")))
    if library.words["header"] and find_header(library.words["header"][0])
}
