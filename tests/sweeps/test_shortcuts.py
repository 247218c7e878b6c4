"""The shortcuts beyond the stable ABI give the same results as their fallback."""

import pytest

from sweeps.processes import succeeds

LAUNCH = """
    import ctypes
    from cubind import driver
    from standin import recorder

    seen = []

    def launched(call):
        arguments = (ctypes.POINTER(ctypes.c_int) * 4).from_address(call.words["kernelParams"])
        seen.append((call.inputs["gridDimX"], call.inputs["sharedMemBytes"]))
        seen.append([argument[0] for argument in arguments])

    recorder.load().handlers["cuLaunchKernel"] = launched
    for grid in 0, 256, 257:
        arguments = (0, 256, 257, -1), (ctypes.c_int,) * 4
        driver.cuLaunchKernel(
            8, grid, 1, 1, 1, 1, 1, sharedMemBytes=7, hStream=0, kernelParams=arguments, extra=0
        )
    print(seen)
"""


@pytest.mark.parametrize("environment", [{}, {"CUBIND_NO_SHORTCUTS": "1"}], ids=["on", "off"])
def test_small_ints_and_tuple_items(environment):
    expected = [item for grid in (0, 256, 257) for item in ((grid, 7), [0, 256, 257, -1])]
    assert succeeds(LAUNCH, **environment) == f"{expected}\n"
