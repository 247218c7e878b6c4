"""What libraries such as LMDB and Jansson do, and CUDA does not."""

import array

import numpy as np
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
typedef struct { unsigned long size; void *data; } value;
typedef struct { unsigned char size; const void *data; } key;
typedef struct { float _Complex z; } point;
txn *find(int exists);
txn *parse(int is_valid);
int swap(value *v);
int last(const key *k, int *byte);
double _Complex turn(float _Complex z, const double _Complex *terms, int n, point *p);
int add(float *sums, const int *terms, int n);
enum { MALFORMED = 2 };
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
txn *find(int exists) { return exists ? (txn *)&count : NULL; }
txn *parse(int is_valid) { return is_valid ? begin() : NULL; }
int swap(value *v) {
    static char stored[8];
    for (unsigned long i = 0; i < v->size; i++) stored[i] = ((char *)v->data)[v->size - 1 - i];
    return v->data = stored, 0;
}
int last(const key *k, int *byte) { return *byte = ((const char *)k->data)[k->size - 1], 0; }
double _Complex turn(float _Complex z, const double _Complex *terms, int n, point *p) {
    return p->z = -z, z * terms[n - 1];
}
int add(float *sums, const int *terms, int n) { return sums[n - 1] += terms[n - 1], 0; }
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
find.return           borrowed
parse.return          owned(cancel) fails(MALFORMED)
value.data            out bytes(size)
key.data              in bytes(size)
swap.v                inout
last.k                in
last.byte             out
turn.terms            in count(n)
turn.p                out
add.sums              inout matrix(1, n, 1)
add.terms             in count(n) device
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


def test_a_null_handle_is_false(safe):
    assert safe.find(1) and safe.begin() and not safe.find(0) and not safe.txn()


def test_a_null_result_can_stand_for_a_status(safe):
    assert safe.parse(1)
    with pytest.raises(cubind.CUDAError, match="no such file"):
        safe.parse(0)


def test_bytes_that_the_library_points_a_struct_at_are_copied(safe):
    first, second = safe.value(data=b"abc"), safe.value(data=np.frombuffer(b"wxyz", "u2"))
    safe.swap(first)
    safe.swap(second)
    assert (first.data, first.size, second.data, safe.value().data) == (b"cba", 3, b"zyxw", b"")
    first.size = 4
    with pytest.raises(cubind.LengthError):
        safe.swap(first)


def test_a_new_struct_gets_the_size_of_its_buffer(safe):
    assert safe.last(safe.key(data=b"abc")) == ord("c")
    assert safe.last(safe.key(data=b"abc", size=2)) == ord("b")
    with pytest.raises(OverflowError):
        safe.key(data=bytes(256))


def test_the_complex_types_of_c(safe):
    product, point = safe.turn(1 + 2j, [0, 3j])
    assert (product, point.z) == (-6 + 3j, -1 - 2j)


class OnGpu:
    def __init__(self, host):
        self.host, self.__cuda_array_interface__ = host, host.__array_interface__


def test_an_array_must_hold_the_numbers_that_its_pointer_declares(safe):
    sums, terms = np.zeros(2, "f4"), np.ones(2, "i4")
    for given in terms, OnGpu(terms), terms.view("u4"), terms.tobytes(), array.array("i", terms):
        safe.add(sums, given, 2)
    assert sums[1] == 5
    with pytest.raises(TypeError, match="holds float64, but must hold float32"):
        safe.add(np.zeros(2), terms, 2)
    for wrong in sums, OnGpu(sums), OnGpu(np.ones(2, "i8")), np.ones(2, ">i4"):
        with pytest.raises(TypeError, match="must hold int32"):
            safe.add(sums, wrong, 2)
