"""The last release's manual and examples run on today's build. Each checks its own results."""

from importlib.util import find_spec

import pytest

from compatibility import last_release
from harness import cuda13

NEEDS = {
    "framework_arrays": "torch",
    "migration": "cuda.bindings",
    "tensors": "torch",
    "torch_operator": "torch",
}


@cuda13
@pytest.mark.parametrize("name", sorted(last_release.names()))
def test_a_program_runs(tmp_path, name):
    if name in NEEDS and not find_spec(NEEDS[name]):
        pytest.skip(f"needs {NEEDS[name]}")
    output = last_release.run(last_release.write_programs(tmp_path) / f"{name}.py")
    assert "wrong" not in output.lower() and "No GPU" not in output
