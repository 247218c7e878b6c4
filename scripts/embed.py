"""Writes the C file that packs the templates and rules into the generator: OUT FILE..."""

import sys
from pathlib import Path

from common import write_if_changed


def literal(content: bytes) -> str:
    """Numbers, because C11 promises only 4095 characters in a string literal."""
    return f"(const char *)(const unsigned char[]){{{str(list(content))[1:-1] or 0}, 0}}"


if __name__ == "__main__":
    out, *files = sys.argv[1:]
    rows = "".join(f'{{"{path}", {literal(Path(path).read_bytes())}}},\n' for path in sorted(files))
    table = f"const EmbeddedFile embedded_files[] = {{\n{rows}{{0, 0}}}};\n"
    write_if_changed(Path(out), f'#include "support/embedded.h"\n{table}'.encode())
