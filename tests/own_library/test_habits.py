"""What libraries such as LMDB and Jansson do, and CUDA does not."""

import pytest

import cubind

HEADER = """
typedef struct txn txn;
typedef struct cursor cursor;
txn *begin(void);
void cancel(txn *t);
int commit(txn *t);
int commits(void);
cursor *open_cursor(txn *t);
void close_cursor(txn *t, cursor *c);
long adopt(cursor *c, txn *t);
int fail(int code);
const char *explain(int code);
static inline void maybe_cancel(txn *t) { if (!t) cancel(t); }
static inline int fail_twice(int code) { return fail(2 * code); }
static inline int just_fail(int code) { return fail((int)code); }
"""
SOURCE = """
#include "habits.h"
#include <stdlib.h>
static int count;
txn *begin(void) { return malloc(1); }
void cancel(txn *t) { free(t); }
int commit(txn *t) { return free(t), count++, 0; }
int commits(void) { return count; }
cursor *open_cursor(txn *t) { return t ? malloc(1) : NULL; }
void close_cursor(txn *t, cursor *c) { if (t) free(c); }
long adopt(cursor *c, txn *t) { return free(t), c ? 7 : 0; }
int fail(int code) { return code; }
const char *explain(int code) { return code == 2 ? "no such file" : "other"; }
"""
RULES = """
@habits header(habits.h) soname(libhabits.so) status(int) status_text(explain)
begin.return          owned(cancel)
cancel|commit|adopt.t destroys
commit                like(cancel)
commits.return\N{NO-BREAK SPACE}out
open_cursor.return    owned(close_cursor, t, return) parent(t)
open_cursor.t         nullable
close_cursor.c        destroys
"""


@pytest.fixture(scope="module")
def safe(builder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("habits")
    for suffix, text in ("h", HEADER), ("c", SOURCE), ("rules", RULES):
        (folder / f"habits.{suffix}").write_text(text, "utf-8")
    builder.library(folder / "habits.c")
    return builder.package("habits", folder / "habits.rules", folder)[1]


def test_a_commit_is_not_put_off(safe):
    txn, before = safe.begin(), safe.commits()
    cursor = safe.open_cursor(txn)
    with pytest.raises(ValueError, match="close them first"):
        safe.commit(txn)
    safe.close_cursor(txn, cursor)
    safe.commit(txn)
    assert safe.commits() == before + 1


def test_a_function_that_takes_a_handle_over_keeps_its_result(safe):
    taken = safe.begin()
    assert safe.adopt(safe.open_cursor(safe.begin()), taken) == 7
    with pytest.raises(cubind.ClosedError):
        safe.cancel(taken)


def test_only_an_inline_function_that_forwards_is_bound(safe):
    assert not hasattr(safe, "maybe_cancel") and not hasattr(safe, "fail_twice")
    assert safe.just_fail(0) is None


def test_an_integer_status_has_its_text(safe):
    with pytest.raises(cubind.CUDAError, match="no such file"):
        safe.fail(2)
