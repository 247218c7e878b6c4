import re
from pathlib import Path

import pytest

from harness import cuda13
from safe_harness import strict

pytestmark = strict
PAGE = Path(__file__).parents[2] / "docs" / "safe.md"


@cuda13
@pytest.mark.isolated
def test_the_code_of_the_manual_runs():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(block, names)
    assert names["values"].tolist() == [7] * 1024
    assert names["nines"].tolist() == [9] * 1024
    assert names["filled"].tolist() == [1] * 512 + [2] * 512
    assert names["count"].tolist() == [10]
    assert names["latest"].tolist() == [9]
    assert names["ends"].tolist() == [1, 2]
