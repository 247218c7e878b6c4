"""libFuzzer on the parsers, under ASan and UBSan."""

import os
import shutil
import subprocess

import pytest

from gen import ROOT, manifest_of
from test_diff_rules import CASES

HERE = ROOT / "tests/generator"
SECONDS = os.environ.get("CUBIND_FUZZ_SECONDS", "40")


def manifest_seeds(folder):
    yield (HERE / "golden/shapes.txt").read_text()
    for old, new, _ in CASES.values():
        yield "\f".join(manifest_of(folder, f"typedef int anchor;\n{text}") for text in (old, new))


def accept_seeds(folder):
    yield 'format 1\n# note\nconst-lost f.p: *one* "é"\nfunction-removed g: two\n'


def rules_seeds(folder):
    for path in (ROOT / "generator").rglob("*.rules"):
        lines = path.read_text().splitlines(keepends=True)
        yield from ("".join(lines[start : start + 8]) for start in range(0, len(lines), 8))


DIFF_SOURCES = ("model/*.c", "manifest/[!h]*.c", "diff/*.c")
# The generator's sources that each target needs, and its first inputs.
TARGETS = {
    "manifest": (DIFF_SOURCES, manifest_seeds),
    "accept": (DIFF_SOURCES, accept_seeds),
    "rules": (("rules/*.c", "model/release.c"), rules_seeds),
}


@pytest.mark.matrix
@pytest.mark.skipif(not shutil.which("clang"), reason="libFuzzer comes with clang")
@pytest.mark.parametrize("target", TARGETS)
def test_fuzz(tmp_path, target):
    patterns, seeds = TARGETS[target]
    sources = [path for p in ("support/*.c", *patterns) for path in (ROOT / "generator").glob(p)]
    flags = "-std=c11 -O1 -g -D_XOPEN_SOURCE=700 -fno-sanitize-recover=all".split()
    flags += ["-fsanitize=fuzzer,address,undefined", f"-I{ROOT}/generator"]
    fuzzer, corpus = tmp_path / "fuzzer", tmp_path / "corpus"
    subprocess.run(["clang", *flags, HERE / f"fuzz/{target}.c", *sources, "-o", fuzzer], check=True)
    corpus.mkdir()
    for number, seed in enumerate(seeds(tmp_path)):
        (corpus / str(number)).write_text(seed)
    options = [f"-max_total_time={SECONDS}", "-timeout=10", "-rss_limit_mb=1500"]
    result = subprocess.run(
        [fuzzer, corpus, *options], cwd=tmp_path, capture_output=True, errors="replace"
    )
    assert result.returncode == 0, result.stderr[-5000:]
    print(result.stderr.splitlines()[-1])
