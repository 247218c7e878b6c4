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
    run,
    toolkit_of,
)

FOLDER = Path(__file__).parent / "fixtures" / "0.1.0"
LAST = FOLDER.with_name("ce3d3c3")
ORIGINAL_MODULES = {"driver", "nvrtc", "nvjitlink"}


def unpacked(stored, folder):
    for packed in stored.glob("*.gz"):
        (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return folder


@pytest.fixture
def manifests(tmp_path):
    return unpacked(FOLDER, tmp_path)


@pytest.fixture
def last(tmp_path):
    return unpacked(LAST, tmp_path)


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


def test_a_manifest_of_the_last_release_equals_its_headers_in_every_form(last):
    (last / "own.txt").write_text(output("api", "--include", LAST, "--header", "own.h"))
    assert "constant THROUGH_WRAPPED" in (last / "own.txt").read_text()
    for stored, same in [
        (last / "12.9.txt", toolkit_of("12.9")),
        (last / "13.0.txt", "13.0"),
        (LAST / "own.txt", LAST),
        (LAST / "own.txt", last / "own.txt"),
    ]:
        assert findings(stored, same) == findings(same, stored) == []
        assert "note: it is of format 1" in run("diff", stored, same).stderr


@pytest.mark.parametrize("new", ["13.0.txt", "13.0"])
def test_an_accept_file_of_the_last_release_still_passes(last, new):
    options = "--accept", LAST / "accept.txt", "--fail-on=review"
    assert ": 0 break, 0 review" in output("diff", "12.9.txt", new, *options, cwd=last)


def test_the_last_releases_json_is_part_of_todays(last):
    options = "--format=json", "--accept", LAST / "accept.txt"
    report = json.loads(output("diff", "12.9.txt", "13.0.txt", *options, cwd=last))
    stored = json.loads((last / "report.json").read_text())
    assert len(stored["findings"]) > 100
    assert [one for one in stored["findings"] if one not in report["findings"]] == []
    assert report | {"findings": []} == stored | {"findings": []}


@pytest.mark.parametrize("release", ["12.9", "13.5"])
def test_rules_with_every_word_of_the_last_release_are_accepted(tmp_path, release):
    tree = generated_tree(toolkit_of(release), tmp_path, "--rules", LAST / "own.rules")
    assert modules_of(tree) >= {*ORIGINAL_MODULES, "runtime"}


def test_the_last_releases_rules_for_a_library_of_ones_own_bind_all_of_it(tmp_path):
    tree = generated_tree(LAST, tmp_path, "--rules", LAST / "tally.rules", "--library", "tally")
    assert any(path.endswith(".pyi") and b"def " in text for path, text in tree.items())
