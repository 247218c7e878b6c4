"""What users stored with an earlier release of cubind still opens, and means the same."""

import gzip
import json
import re
from pathlib import Path

import pytest

from generator.gen import (
    REQUIRED_HEADERS,
    binds,
    copy_headers,
    findings,
    generated_tree,
    output,
    toolkit_of,
)

FOLDER = Path(__file__).parent / "fixtures" / "0.1.0"
ORIGINAL_MODULES = {"driver", "nvrtc", "nvjitlink"}


@pytest.fixture
def manifests(tmp_path):
    for packed in FOLDER.glob("*.txt.gz"):
        (tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return tmp_path


def modules_of(tree):
    return {path[: -len(".pyi")] for path in tree if re.fullmatch(r"[a-z]\w*\.pyi", path)}


def test_the_three_original_headers_give_their_three_modules(tmp_path):
    tree = generated_tree(
        copy_headers(tmp_path / "include", names=REQUIRED_HEADERS), tmp_path / "out"
    )
    assert modules_of(tree) == ORIGINAL_MODULES
    assert all(binds(tree, name) for name in ("cuInit", "nvrtcVersion", "get_linked_cubin"))


@pytest.mark.parametrize("release", ["12.9", "13.5"])
def test_a_stored_rules_file_is_accepted(tmp_path, release):
    tree = generated_tree(toolkit_of(release), tmp_path, "--rules", FOLDER / "own.rules")
    assert modules_of(tree) >= ORIGINAL_MODULES
    assert b"my_keyword" in tree["driver.pyi"]
    assert not binds(tree, "cuCtxResetPersistingL2Cache")


@pytest.mark.parametrize("release", ["12.9", "13.5"])
def test_a_stored_manifest_equals_its_headers(manifests, release):
    assert findings(manifests / f"{release}.txt", toolkit_of(release)) == []


def test_an_accept_file_and_the_json_report_keep_their_meaning(manifests):
    """The stored report has only the accepted findings. A finding's `detail` may change."""
    options = "--format=json", "--fail-on=never", "--accept", FOLDER / "accept.txt"
    report = json.loads(output("diff", "12.9.txt", "13.5.txt", *options, cwd=manifests))
    stored = json.loads((FOLDER / "report.json").read_text())
    accepted = [finding for finding in report["findings"] if finding["accepted"]]
    assert len(accepted) == len(stored["findings"]) > 0
    for now, then in zip(accepted, stored["findings"], strict=True):
        assert (now | {"detail": then["detail"]}).items() >= then.items()
    assert (report | {"findings": stored["findings"]}).items() >= stored.items()
