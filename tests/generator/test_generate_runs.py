"""`generate` beside another run, under a signal, and with the state that a caller hands down."""

import os
import signal
import subprocess
import time

import pytest

from gen import (
    GENERATOR,
    REQUIRED_HEADERS,
    TOOLKIT,
    copy_headers,
    generated_tree,
    read_tree,
)


def start(headers, out):
    command = [GENERATOR, "generate", "--include", headers, "--out", out]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """Headers with another function, and their output."""
    folder = tmp_path_factory.mktemp("other")
    headers = copy_headers(folder / "include", names=REQUIRED_HEADERS)
    with open(headers / "cuda.h", "a") as header:
        header.write("\nCUresult cuNew(int flags);\n")
    return headers, generated_tree(headers, folder / "out")


def test_nothing_stays_of_a_library_that_has_gone(tmp_path, other):
    headers, expected = other
    assert "nvvm/library.c" in generated_tree(TOOLKIT, tmp_path)
    assert generated_tree(headers, tmp_path) == expected
    assert not (tmp_path / "nvvm").exists()


def test_runs_into_one_folder_leave_the_output_of_one(untouched, tmp_path, reference, other):
    out = tmp_path / "new" / "out"
    runs = [start(headers, out) for headers in (untouched, other[0]) * 2]
    assert [run.wait() for run in runs] == [0] * 4
    assert read_tree(out) in (reference, other[1])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_waits_until_the_folder_is_whole(untouched, tmp_path, reference, number):
    run = start(untouched, tmp_path)
    while not os.listdir(tmp_path) and run.poll() is None:
        time.sleep(0)
    run.send_signal(number)
    assert run.wait() in (-number, 0)
    assert read_tree(tmp_path) == reference


def ignore_and_block_signals():
    for number in (signal.SIGCHLD, signal.SIGPIPE, signal.SIGXCPU):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())


@pytest.mark.parametrize("inherit", [ignore_and_block_signals, lambda: os.close(0)])
def test_the_callers_state_does_not_matter(untouched, tmp_path, reference, inherit):
    assert generated_tree(untouched, tmp_path, preexec_fn=inherit) == reference
