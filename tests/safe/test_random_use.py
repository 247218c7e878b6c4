import sys

import pytest

from mutants import run_mutated
from random_use import WEIGHTS, use_at_random

SEEDS = [*range(10), *(pytest.param(seed, marks=pytest.mark.matrix) for seed in range(10, 200))]


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_use_shows_no_fault_and_leaves_nothing(model, seed):
    faults, left, happened = use_at_random(model, seed)
    assert (faults, left) == ([], [])
    assert set(happened) == {action.__name__ for action in WEIGHTS} | {
        "injected failure",
        "warning",
    }


@pytest.mark.parametrize(
    ("mutation", "fault"),
    [("NO_PARENTS", "was destroyed before its child"), ("NO_CONTEXT", ", not <")],
)
def test_random_use_finds(mutation, fault, tmp_path):
    code = """
from random_use import use_at_random
try:
    use_at_random(model, 0)
finally:
    print(model.ledger.faults)
"""
    assert fault in run_mutated(mutation, tmp_path, code).stdout
