"""The manual of cubind.safe. tests/gpu runs its code on a GPU too."""

import re

import pytest

from cubind.safe import driver as cu
from described import RELEASE
from model.tables import CREATES, DESTROYS
from recipes import OWNED
from release.rulebook import rules_in_force
from standin.toolchain import REPOSITORY

LAST_RELEASE = REPOSITORY / "tests/compatibility/fixtures/0.1.0/programs"


def test_the_rules_agree_with_the_model_on_what_destroys_what():
    rules = rules_in_force("{}.{}".format(*RELEASE)).items()
    pairs = {
        made: rule.words["owned"][0]
        for (made, part), rule in rules
        if part and "owned" in rule.words
    }
    assert {name: pairs[name] for name in OWNED} == {x: OWNED[x].destroy for x in OWNED}
    assert set(CREATES) <= set(pairs) and all(pairs[name] in DESTROYS for name in CREATES)


@pytest.mark.skipif(cu.CUDA_VERSION < 13000, reason="uses the signatures of CUDA 13")
@pytest.mark.parametrize(
    "folder", [REPOSITORY / "docs", LAST_RELEASE], ids=["today", "last release"]
)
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
