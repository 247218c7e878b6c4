"""`generate` writes the same bytes everywhere, and when it fails the old output stays whole."""

import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from gen import (
    GENERATOR,
    MANIFESTS,
    RELEASES,
    REQUIRED_HEADERS,
    ROOT,
    TOOLKIT,
    assert_refused,
    copy_headers,
    edit_header,
    generated_tree,
    output,
    read_tree,
    run_generate,
    toolkit_of,
)


def test_same_bytes_on_a_second_run(untouched, tmp_path, reference):
    assert len(reference) > 10
    assert generated_tree(untouched, tmp_path) == reference
    assert generated_tree(untouched, tmp_path) == reference


def test_same_bytes_from_another_folder(tmp_path, whole_reference):
    program = shutil.copy(GENERATOR, tmp_path / "a copy")
    name = 'it\'s "a" [|folder|] $x, m4_dnl é'
    copy_headers(tmp_path / name)
    result = run_generate(name, f"{name}/out/", program=program, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert read_tree(tmp_path / name / "out") == whole_reference


@pytest.fixture(scope="module")
def turkish(tmp_path_factory):
    """It has its own order, upper case and decimal mark. Few machines have it installed."""
    folder = tmp_path_factory.mktemp("locales")
    command = ["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", folder / "tr_TR"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("no sources to compile a locale from")
    return {"LOCPATH": str(folder), "LC_ALL": "tr_TR"}


def test_same_bytes_in_another_locale(tmp_path, whole_reference, turkish):
    assert output("decimal_point", program="locale", env=turkish) == ",\n"
    assert generated_tree(TOOLKIT, tmp_path, env=turkish) == whole_reference


def test_same_bytes_in_another_environment(tmp_path, whole_reference):
    environment = {"LC_ALL": "C.UTF-8", "TZ": "Asia/Tokyo", "POSIXLY_CORRECT": "1", "M4PATH": "/"}
    assert generated_tree(TOOLKIT, tmp_path, env=environment) == whole_reference


def test_same_bytes_from_files_saved_on_windows(tmp_path, whole_reference):
    def as_on_windows(content):
        return b"\xef\xbb\xbf" + re.sub(rb"\r?\n", b"\r\n", content)

    rules = tmp_path / "my rules.txt"
    rules.write_bytes(as_on_windows((ROOT / "generator/libraries/nvrtc/nvrtc.rules").read_bytes()))
    headers = copy_headers(tmp_path / "include", as_on_windows)
    assert generated_tree(headers, tmp_path / "out", "--rules", rules) == whole_reference


@pytest.mark.matrix
def test_same_bytes_with_libclang_14_and_19(tmp_path):
    programs = []
    for version in (14, 19):
        if not Path(f"/usr/lib/llvm-{version}/include/clang-c").is_dir():
            pytest.skip(f"libclang {version} is not installed")
        prefix = tmp_path / str(version)
        command = ["make", "install", f"LIBCLANG={version}", f"PREFIX={prefix}"]
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
        programs.append(prefix / "bin/cubind-gen")
        parse = ["env", "LD_DEBUG=libs", programs[-1], "api", "--include", toolkit_of(RELEASES[0])]
        loaded = subprocess.run(parse, capture_output=True, text=True).stderr
        assert re.search(rf"calling init: \S*(llvm|libclang)-{version}\S*", loaded)
    for release in RELEASES:
        root = toolkit_of(release)
        first, second = (generated_tree(root, tmp_path / "out", program=p) for p in programs)
        assert first == second
        for program in programs:
            manifest = output("api", "--include", root, program=program)
            assert manifest == (MANIFESTS / f"{release}.txt").read_text()


def write_previous_output(folder, reference):
    """It differs from any new output in every file, and has a file that would be swept away."""
    previous = {name: content + b"\n" for name, content in reference.items()}
    first = min(previous)
    previous[f"{first}.stale"] = previous[first]
    for name, content in previous.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return previous


@pytest.fixture
def out(tmp_path, reference):
    """A folder with earlier output, which must be untouched at the end of the test."""
    previous = write_previous_output(tmp_path / "out", reference)
    yield tmp_path / "out"
    assert read_tree(tmp_path / "out") == previous


def test_success_replaces_all_earlier_output(untouched, tmp_path, reference):
    write_previous_output(tmp_path, reference)
    (tmp_path / "notes.txt").write_text("mine")
    assert generated_tree(untouched, tmp_path) == {**reference, "notes.txt": b"mine"}


def test_a_second_run_rewrites_only_what_differs(untouched, tmp_path, reference):
    generated_tree(untouched, tmp_path)
    edited = tmp_path / "nvrtc.pyi"
    edited.write_bytes(edited.read_bytes() + b"# by hand\n")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    for path in files:
        os.utime(path, (0, 0))
    assert generated_tree(untouched, tmp_path) == reference
    assert [path for path in files if path.stat().st_mtime] == [edited]


def test_a_missing_header(headers, out):
    (headers / "nvJitLink.h").unlink()
    assert_refused(run_generate(headers, out), "nvJitLink.h", "no such header")


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_truncated_header(headers, out, kept):
    os.truncate(headers / "cuda.h", int(kept * (headers / "cuda.h").stat().st_size))
    assert_refused(run_generate(headers, out), headers / "cuda.h", "")


def test_a_clang_error(headers, out):
    edit_header(headers / "cuda.h", "cuInit(unsigned int Flags);", "cuInit(unheard_of Flags);")
    line = (headers / "cuda.h").read_text().partition("unheard_of")[0].count("\n") + 1
    assert_refused(run_generate(headers, out), f"{headers}/cuda.h:{line}", "unknown type name")


@pytest.mark.parametrize(
    "rule",
    [
        "cuDeviceGet.device sideways",
        "cuDeviceGet.device",
        "cuDeviceGet. out",
        "cuDeviceGet.device out count(",
        "cuDeviceGet.device out count",
        "cuDeviceGet.device out text(x)",
        "cuDeviceGet.device in out",
        "cuDeviceGet.device out since(thirteen)",
        "cuDeviceGetCount.count out",
        "cuDeviceGet.device out \0",
        "format 2",
        "a" * 5000 + " out",
    ],
    ids=lambda rule: rule[:40],
)
def test_a_bad_rule(untouched, tmp_path, out, rule):
    (tmp_path / "rules").write_text(f"format 1\ncuDeviceGetCount.count out\n{rule}\n")
    result = run_generate(untouched, out, "--rules", tmp_path / "rules")
    assert_refused(result, f"{tmp_path}/rules:3", "")


def test_a_missing_rules_file(untouched, tmp_path, out):
    result = run_generate(untouched, out, "--rules", tmp_path / "absent")
    assert_refused(result, tmp_path / "absent", "cannot read")


@pytest.mark.parametrize(
    "script, message",
    [
        (None, "install GNU m4"),
        ("exit 1", "failed"),
        ("kill -9 $$", "failed"),
        ("exit 0", "incomplete"),
        (f'{shutil.which("m4")} "$@" | {shutil.which("sed")} \\$d', "incomplete"),
    ],
    ids=["missing", "failing", "killed", "silent", "cut short"],
)
def test_a_missing_or_broken_m4(untouched, tmp_path, out, script, message):
    if script:
        (tmp_path / "m4").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "m4").chmod(0o755)
    assert_refused(run_generate(untouched, out, env={"PATH": str(tmp_path)}), "m4", message)


def test_no_room_to_write(untouched, out):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    result = run_generate(untouched, out, preexec_fn=limit_files)
    assert_refused(result, "cubind-gen", "cannot write")


def test_a_file_in_the_folders_place(untouched, tmp_path):
    (tmp_path / "out").write_text("mine")
    assert_refused(run_generate(untouched, tmp_path / "out"), tmp_path / "out", "cannot make")
    assert read_tree(tmp_path) == {"out": b"mine"}


def test_an_unwritable_folder(reference):
    # Permissions do not bind root, and another user cannot enter pytest's own folders.
    user = {"user": 65534} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        program, headers = (
            shutil.copy(GENERATOR, root),
            copy_headers(root / "include", names=REQUIRED_HEADERS),
        )
        previous = write_previous_output(root / "out", reference)
        for path in (root, *root.rglob("*")):
            path.chmod(0o777)
        first, *_, last = sorted({(root / "out" / file).parent for file in reference})
        for folder in (first, root / "out" / "safe", last):
            folder.chmod(0o555)
            result = run_generate(headers, root / "out", program=program, **user)
            folder.chmod(0o777)
            assert result.returncode == 2
            assert re.match(rf"{folder}/\S+: error: .*Permission denied", result.stderr)
            assert read_tree(root / "out") == previous
