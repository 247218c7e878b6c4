"""Binds the libraries of bindings/examples/libraries from their rules, and uses them."""

import gc
import os
from pathlib import Path

import pytest

import cubind
from project import generate

RULES = Path(__file__).parents[2] / "bindings/examples/libraries"
SYSTEM = Path("/usr/include")
TEXT = b"to be or not to be, " * 500


@pytest.fixture(scope="module")
def zstd(builder):
    return builder.package("zstd", RULES / "zstd.rules", SYSTEM)[1]


@pytest.fixture(scope="module")
def sqlite(builder):
    return builder.package("sqlite", RULES / "sqlite.rules", SYSTEM)[1]


@pytest.fixture
def db(sqlite):
    with sqlite.sqlite3_open(":memory:") as db:
        sqlite.sqlite3_exec(db, "create table t (n, x, name unique, data)", None)
        yield db


def test_zstd_gives_back_what_it_packed(zstd):
    packed, unpacked = bytearray(zstd.ZSTD_compressBound(len(TEXT))), bytearray(len(TEXT))
    size = zstd.ZSTD_compress(packed, TEXT, 3)
    assert size < 100 and zstd.ZSTD_getFrameContentSize(packed[:size]) == len(TEXT)
    assert zstd.ZSTD_decompress(unpacked, packed[:size]) == len(TEXT) and unpacked == TEXT


def test_zstd_streams(zstd):
    packed, unpacked = bytearray(200), bytearray(len(TEXT))
    source = zstd.ZSTD_inBuffer(src=TEXT, size=len(TEXT))
    target = zstd.ZSTD_outBuffer(dst=packed, size=len(packed))
    with zstd.ZSTD_createCCtx() as context:
        end = zstd.ZSTD_EndDirective.ZSTD_e_end
        assert zstd.ZSTD_compressStream2(context, target, source, end) == 0
        target.size += 1
        with pytest.raises(cubind.LengthError):
            zstd.ZSTD_compressStream2(context, target, source, end)
    with pytest.raises(cubind.ClosedError):
        zstd.ZSTD_sizeof_CCtx(context)
    zstd.ZSTD_decompress(unpacked, packed[: target.pos])
    assert (source.pos, unpacked) == (len(TEXT), TEXT)


def test_an_error_of_zstd_raises(zstd):
    with pytest.raises(cubind.CUDAError, match="dstSize_tooSmall"):
        zstd.ZSTD_compress(bytearray(3), TEXT, 3)
    with pytest.raises(TypeError):
        zstd.ZSTD_compress(bytes(100), TEXT, 3)


def test_sqlite_gives_back_a_row(sqlite, db):
    with sqlite.sqlite3_prepare_v2(db, "insert into t values (?, ?, ?, ?)") as insert:
        sqlite.sqlite3_bind_int64(insert, 1, -(2**40))
        sqlite.sqlite3_bind_double(insert, 2, 1.5)
        sqlite.sqlite3_bind_text(insert, 3, "héllo")
        data = bytearray(b"a\0b")
        sqlite.sqlite3_bind_blob(insert, 4, data)
        data[0] = 0
        assert sqlite.sqlite3_step(insert) is False
    query = sqlite.sqlite3_prepare_v2(db, "select *, null from t")
    assert sqlite.sqlite3_step(query) is True
    assert sqlite.sqlite3_column_int64(query, 0) == -(2**40)
    assert sqlite.sqlite3_column_double(query, 1) == 1.5
    assert sqlite.sqlite3_column_text(query, 2) == "héllo"
    assert sqlite.sqlite3_column_blob(query, 3) == b"a\0b"
    assert sqlite.sqlite3_column_text(query, 4) is sqlite.sqlite3_column_blob(query, 4) is None
    assert sqlite.sqlite3_step(query) is False


def test_an_error_of_sqlite_has_its_message(sqlite, db):
    with pytest.raises(cubind.CUDAError, match="no such table: missing"):
        sqlite.sqlite3_prepare_v2(db, "select * from missing")
    with pytest.raises(cubind.CUDAError, match="SQLITE_CANTOPEN"):
        sqlite.sqlite3_open("/no/such/folder/file")


def test_sqlite_calls_back(sqlite, db):
    def twice(context, _count, values):
        sqlite.sqlite3_result_int64(context, 2 * sqlite.sqlite3_value_int64(values[0]))

    sqlite.sqlite3_create_function(db, "twice", 1, sqlite.SQLITE_UTF8, None, twice, None, None)
    del twice
    gc.collect()
    rows = []
    sqlite.sqlite3_exec(db, "select twice(21) as a, null as b", lambda *row: rows.append(row) or 0)
    assert [row[1:] for row in rows] == [(2, [b"42", None], [b"a", b"b"])]
    with pytest.raises(ZeroDivisionError):
        sqlite.sqlite3_exec(db, "select 1", lambda *_: 1 / 0)


def test_a_page_of_rules_binds_all_of_cublas(tmp_path):
    """tests/gpu/test_cublas.py uses the package. cuBLAS is too large to fetch for its header."""
    homes = [Path(os.environ.get("CUDA_HOME", "/none")), *Path("/usr/local").glob("cuda-13*")]
    include = next((home / "include" for home in homes if (home / "include/cublas.h").exists()), 0)
    assert len((RULES / "cublas.rules").read_text().splitlines()) <= 150
    if not include:
        pytest.skip("needs a CUDA toolkit with cuBLAS")
    result = generate(tmp_path, include, RULES / "cublas.rules", "cublas", "--strict")
    assert (result.returncode, "warning" in result.stderr) == (0, False), result.stderr
