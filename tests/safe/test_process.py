"""Callbacks, forks and the end of the interpreter."""

import sysconfig

import pytest

from cubind.safe import driver as cu
from recipes import OWNED, every, is_context, make
from sweeps.processes import succeeds


@every(OWNED)
def test_a_close_or_drop_in_a_callback_waits_for_a_later_call(model, name):
    holder = model.droppable(lambda: make(name))
    cu.cuLaunchHostFunc(0, lambda _: holder.pop().close() if is_context(name) else holder.clear())
    model.called()
    model.finish()
    assert (holder, model.called()) == ([], [])
    cu.cuDriverGetVersion()
    assert OWNED[name].destroy in model.called()


# The stand-in stays in C, since Python may be gone by the time of a call.
OWNERS = """
import gc, os, sys, threading, time
from cubind.safe import driver as cu, nvrtc
from standin import recorder

native = recorder.load().native()
count = native.__enter__()
recorder.load()._set_pointer = lambda *_: None
stream = cu.cuStreamCreate(1)
pool = cu.cuMemPoolImportFromShareableHandle(0, 1, 0)
cycle = [cu.cuMemAllocAsync(8, stream), nvrtc.nvrtcCreateProgram("", ""), cu.cuGraphCreate(0)]
cycle += [cu.cuMemPoolImportPointer(pool, cu.CUmemPoolPtrExportData()), cycle]
"""

ENDINGS = {
    "live owners": "",
    "daemon threads": """
def churn(mine=threading.local()):
    while True:
        mine.stream = cu.cuStreamCreate(1)
        mine.memory = cu.cuMemAllocAsync(8, mine.stream)
        mine.imported = cu.cuMemPoolImportPointer(pool, cu.CUmemPoolPtrExportData())

for _ in range(4):
    threading.Thread(target=churn, daemon=True).start()
while count() < 5000:
    time.sleep(0.01)
""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_interpreter_exits_cleanly_with(ending):
    # Without a GIL, about one exit in thirty finds a daemon thread waiting for a lock.
    for _ in range(40 if sysconfig.get_config_var("Py_GIL_DISABLED") else 1):
        assert succeeds(OWNERS + ENDINGS[ending] + "print('reached')") == "reached\n"


def test_a_forked_child_does_not_wait_for_its_parents_launches():
    code = """
graph, fill = cu.cuGraphCreate(0), cu.CUDA_MEMSET_NODE_PARAMS()
node, executable = cu.cuGraphAddMemsetNode(graph, [], fill, 0), cu.cuGraphInstantiate(graph, 0)
replaced = cu.cuMemAlloc(8)
for fill.dst in replaced, 64:
    cu.cuGraphExecMemsetNodeSetParams(executable, node, fill, 0)
if child := os.fork():
    os.waitpid(child, 0)
before = count()
del replaced
print(count() > before)
"""
    assert succeeds(OWNERS + code) == "False\nTrue\n"


def test_a_forked_child_destroys_only_what_it_made():
    code = """
def calls_to_let_go():
    global pool, cycle
    before = count()
    cu.cuStreamDestroy(stream)
    cycle[2].close()
    del pool, cycle
    gc.collect()
    return count() - before

if (child := os.fork()) == 0:
    inherited, own = calls_to_let_go(), cu.cuEventCreate(0)
    before = count()
    del own
    print(inherited, count() > before)
    sys.exit()
print(os.waitpid(child, 0)[1], calls_to_let_go() > 0)
"""
    assert succeeds(OWNERS + code) == "0 True\n0 True\n"
