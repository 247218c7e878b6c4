"""Writes the C file that packs the templates and rules into the generator."""

import argparse
from pathlib import Path

from common import run_script, write_if_changed

BYTES_PER_LINE = 24


def array(name: str, content: bytes) -> str:
    # Numbers, because C11 promises only 4095 characters in a string literal.
    ended = content + b"\0"
    lines = (
        ended[start : start + BYTES_PER_LINE] for start in range(0, len(ended), BYTES_PER_LINE)
    )
    rows = "".join(f"    {','.join(map(str, line))},\n" for line in lines)
    return f"static const unsigned char {name}[] = {{\n{rows}}};\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("files", nargs="*")
    options = parser.parse_args()
    files = list(enumerate(sorted(options.files)))
    parts = [
        '#include "support/embedded.h"\n\n',
        *(array(f"file_{number}", Path(path).read_bytes()) for number, path in files),
        "const EmbeddedFile embedded_files[] = {\n",
        *(f'    {{"{path}", (const char *)file_{number}}},\n' for number, path in files),
        "    {0, 0},\n};\n",
    ]
    write_if_changed(options.out, "".join(parts).encode())


if __name__ == "__main__":
    run_script(main)
