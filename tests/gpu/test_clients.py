"""Clients of cuda.bindings give the same results under the switch. Each runs if it is installed."""

from importlib import metadata
from importlib.util import find_spec

import pytest
from cubind.driver import CUDA_VERSION

from clients.both_ways import FOLDER, assert_same_outcomes

USERS = {
    "cuda-core": "cuda_core",
    "lmcache": "lmcache",
    "nemo-toolkit": "nemo",
    "sglang": "sglang",
    "torch": "torch",
    "tritonclient": "tritonclient",
}


def require(*distributions):
    for name in ("cuda-bindings", *distributions):
        try:
            print(name, metadata.version(name))
        except metadata.PackageNotFoundError:
            pytest.skip(f"{name} is not installed")
    if not metadata.version("cuda-bindings").startswith(f"{CUDA_VERSION // 1000}."):
        pytest.skip("cuda-bindings is of another CUDA major")


@pytest.mark.parametrize("client", USERS)
def test_a_client(client):
    require(client, "torch", *(["expecttest"] if client == "torch" else []))
    assert_same_outcomes(FOLDER / f"uses_{USERS[client]}.py")


@pytest.mark.matrix
def test_numba_cudas_own_driver_tests():
    require("numba-cuda", "filecheck", "cffi")
    assert_same_outcomes(
        FOLDER / "uses_numba_cuda.py",
        *(["-n6"] if find_spec("xdist") else []),
        path=[FOLDER / "old_numpy"],
        allowed=("passed", "skipped"),
    )


@pytest.mark.matrix
def test_torch_compile():
    require("torch", "triton")
    assert_same_outcomes(FOLDER / "uses_torch_compile.py")
