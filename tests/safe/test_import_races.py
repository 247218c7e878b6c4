"""The two races of IPC imports. The model stops one thread inside the driver to force each."""

import faulthandler
import gc
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from cubind.safe import driver as cu
from mutants import run_mutated
from recipes import export_data, make

# How long a thread gets to show that it does not wait. Too little only hides a fault.
MOMENT = 0.3


def importer():
    pool, exported = make("cuMemPoolImportFromShareableHandle"), export_data()
    return lambda: cu.cuMemPoolImportPointer(pool, exported)


def contend_for_the_lock(model, second, moment=MOMENT):
    """A has the import lock and needs the GIL to go on, while B wants the lock."""
    load = importer()
    earlier = load()
    with ThreadPoolExecutor(1, initializer=model.enter_context) as thread:
        with model.paused("cuMemPoolImportPointer", load) as first:
            waiting = thread.submit(load if second == "import" else earlier.close)
            deadline = time.monotonic() + moment
            while time.monotonic() < deadline:
                gc.collect(0)  # which every thread must let happen, also without a GIL
                time.sleep(0.01)
            assert not waiting.done()
        waiting.result()
    cu.cuMemsetD8(first.result(), 0, 1)


def import_during_the_last_free(model, moment=MOMENT):
    """A has dropped the last import but not yet freed it, while B imports again."""
    load = importer()
    holder = model.droppable(load)
    with ThreadPoolExecutor(1, initializer=model.enter_context) as thread:
        with model.paused("cuMemFree", holder.clear):
            again = thread.submit(load)
            wait([again], moment)
    try:
        cu.cuMemsetD8(again.result(), 0, 1)
    finally:
        assert model.ledger.faults == [], model.ledger.faults


@pytest.mark.parametrize("second", ["import", "close"])
def test_a_thread_waits_for_the_import_lock_without_the_gil(model, second):
    faulthandler.dump_traceback_later(60, exit=True)
    try:
        contend_for_the_lock(model, second)
    finally:
        faulthandler.cancel_dump_traceback_later()


def test_taking_the_lock_with_the_gil_deadlocks(tmp_path):
    code = """
import faulthandler, test_import_races as races
pause = model.paused
model.paused = lambda *call: faulthandler.dump_traceback_later(4, exit=True) or pause(*call)
races.contend_for_the_lock(model, "import", moment=1.5)
"""
    done = run_mutated("LOCK_WITH_GIL", tmp_path, code)
    assert done.returncode == 1 and done.stderr.startswith("Timeout (0:00:04)!"), done.stderr


def test_an_import_waits_until_a_dying_one_has_been_freed(model):
    import_during_the_last_free(model)


def test_without_the_lock_a_dying_import_unmaps_the_new_one(tmp_path):
    code = "import test_import_races as races; races.import_during_the_last_free(model, 60)"
    done = run_mutated("NO_IMPORT_LOCK", tmp_path, code)
    assert "cuMemsetD8 was given <memory" in done.stderr and "after its destruction" in done.stderr
