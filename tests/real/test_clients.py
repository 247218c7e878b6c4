"""Clients of cuda.bindings that need no GPU give the same results under the switch."""

import subprocess
import sys
import tomllib

import pytest

from clients.both_ways import FOLDER, assert_same_outcomes

pytestmark = pytest.mark.matrix
PINS = tomllib.loads((FOLDER.parents[1] / "scripts" / "pins.toml").read_text())


@pytest.fixture(scope="module")
def installed():
    """Apart from the environment, in which they would replace the pinned cuda-bindings."""
    folder = FOLDER.parents[1] / "build" / "clients" / sys.implementation.cache_tag
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--system-certs"]
    subprocess.run(
        [*install, "--no-deps", "--target", folder, *PINS["packages"]["clients"]], check=True
    )
    return [folder, folder / "nvidia_cutlass_dsl" / "dsl_packages"]


@pytest.mark.parametrize("client", ["cute_dsl", "tvm_ffi"])
def test_a_client(installed, client):
    assert_same_outcomes(FOLDER / f"uses_{client}.py", path=installed)
