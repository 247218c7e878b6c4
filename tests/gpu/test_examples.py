import subprocess
import sys
from importlib.util import find_spec

import pytest

from cubind import driver as cu
from toolchain import EXAMPLES, ok, run_example, text

NAMES = sorted(path.stem for path in EXAMPLES.glob("*.py") if path.stem != "helpers")


@pytest.mark.parametrize("name", NAMES)
def test_an_example_finds_its_results_correct(name):
    if name == "framework_arrays" and not (find_spec("torch") or find_spec("cupy")):
        pytest.skip("needs PyTorch or CuPy")
    if name == "torch_operator" and not find_spec("torch"):
        pytest.skip("needs PyTorch")
    assert "correct" in run_example(name)


def test_the_report_names_the_device(gpu):
    report = subprocess.check_output([sys.executable, "-m", "cubind"], text=True)
    assert f"0: {text(ok(cu.cuDeviceGetName(256, gpu.device)))}, sm_" in report
