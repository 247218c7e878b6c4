"""The manual of cubind.safe. tests/gpu runs its code on a GPU too."""

import re

import pytest

from cubind.safe import driver as cu
from model.tables import CREATES, DESTROYS
from recipes import OWNED
from resource_table import PAGE, TABLE, table

LAST_RELEASE = PAGE.parents[1] / "tests/compatibility/fixtures/0.1.0/programs"


def test_the_table_of_resources_is_that_of_the_rules():
    assert TABLE.search(PAGE.read_text())[0] == table(), "run tests/safe/resource_table.py"


def test_the_table_agrees_with_the_model():
    pairs = {
        made: row.split("|")[2].strip(" `")
        for row in table().splitlines()[2:]
        for made in re.findall(r"\w+", row.split("|")[1])
    }
    assert {name: pairs[name] for name in OWNED} == {x: OWNED[x].destroy for x in OWNED}
    assert set(CREATES) <= set(pairs) and all(pairs[name] in DESTROYS for name in CREATES)


@pytest.mark.skipif(cu.CUDA_VERSION < 13000, reason="uses the signatures of CUDA 13")
@pytest.mark.parametrize("folder", [PAGE.parent, LAST_RELEASE], ids=["today", "last release"])
def test_the_code_runs(model, folder):
    text, names = (folder / "safe.md").read_text(), {}
    model.standin.handlers["cuMemGetAllocationGranularity"] = lambda x: x.give(granularity=4096)
    model.kernels.declared[b"step"] = [8, 8]
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    assert {"cuGraphLaunch", "cuStreamBeginCaptureToGraph", "cuMemMap"} <= set(model.called())
    names["context"].close()
    names.clear()
    model.enter_context()
