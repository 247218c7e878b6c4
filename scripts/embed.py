"""Writes a C file for the generator, OUT, that holds each FILE, or with none the manifests."""

import sys
from pathlib import Path

import pins
from common import ROOT, write_if_changed


def literal(content: bytes) -> str:
    """Numbers, because C11 promises only 4095 characters in a string literal."""
    return f"(const char *)(const unsigned char[]){{{str(list(content))[1:-1] or 0}, 0}}"


def merged_manifests() -> bytes:
    """Each line once, after a + or - for each release, as generator/manifest/history.c reads it."""
    paths = [ROOT / f"generated/api/{release}.txt" for release in pins.RELEASES]
    facts = {path.stem: {*path.read_bytes().splitlines()[1:]} for path in paths if path.exists()}
    lines = (
        b"".join(b"+" if line in own else b"-" for own in facts.values()) + line
        for line in sorted(set[bytes]().union(*facts.values()))
    )
    return b"\n".join((" ".join(facts).encode(), *lines, b""))


out, *files = sys.argv[1:]
rows = "".join(f'{{"{path}", {literal(Path(path).read_bytes())}}},\n' for path in sorted(files))
table = f'#include "support/embedded.h"\nconst EmbeddedFile embedded_files[] = {{{rows}{{0, 0}}}};'
text = table if files else f"const char *const merged_manifests = {literal(merged_manifests())};"
write_if_changed(Path(out), f"{text}\n".encode())
