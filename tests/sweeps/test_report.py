"""What cubind says about a driver that is too old, or that loads but fails."""

import warnings

import pytest

from cubind import _report, utils
from examples import MAJOR
from standin import libraries


def driver_line(capsys):
    _report._try_library("driver", "driver", _report._describe_driver)
    line = capsys.readouterr().out
    assert str(libraries.build("driver")) in line
    return line


def test_the_report_gives_the_file_of_a_library_that_fails(standin, capsys):
    standin.fail("cuDriverGetVersion", 34)
    assert "CUDA_ERROR_STUB_LIBRARY" in driver_line(capsys)


def test_the_report_says_that_a_driver_is_too_old(standin, capsys):
    standin.give("cuDriverGetVersion", driverVersion=11080)
    assert "CUDA 11.8 (too old" in driver_line(capsys)


@pytest.mark.parametrize(
    ("major", "silence", "count"), [(11, "0", 1), (11, "1", 0), (MAJOR, "", 0), (MAJOR + 1, "", 0)]
)
def test_an_older_driver_is_warned_of_once(standin, monkeypatch, major, silence, count):
    monkeypatch.setattr(utils, "_has_checked_the_driver", False)
    monkeypatch.setenv("CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING", silence)
    standin.give("cuDriverGetVersion", driverVersion=1000 * major)
    with warnings.catch_warnings(record=True, action="always") as caught:
        utils.warn_if_cuda_major_version_mismatch()
        utils.warn_if_cuda_major_version_mismatch()
    assert [warning.category for warning in caught] == [UserWarning] * count
