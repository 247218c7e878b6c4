"""What the examples do without a GPU. tests/gpu checks their results."""

import pytest

from toolchain import run_example

EXPECTED = {
    "vector_add": "nvJitLink linked it",
    "compile_on_threads": "NVRTC compiled 16 kernels",
    "link_time_optimization": "nvJitLink linked the kernel with `x * x`",
    "forked_capture": "nothing will be launched",
    "share_memory": "nothing will be launched",
    "pipeline": "nothing will be launched",
    "framework_arrays": "nothing will be launched",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_an_example_does_what_it_can(name):
    output = run_example(name, CUDA_VISIBLE_DEVICES="")
    assert EXPECTED[name] in output
    assert "No GPU" in output and "correct" not in output
