"""The shapes that real libraries have, on a small library that has them all."""

import array
import copy
import errno
import gc
import math
import subprocess
import sys
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import cubind
from cubind import driver
from project import FIXTURES, generate

SOURCE = FIXTURES / "forms"
VERSION = 0x0200000C


def package(builder, name):
    builder.library(SOURCE / f"{name}.c")
    return builder.package(name, SOURCE / f"{name}.rules", SOURCE)


@pytest.fixture(scope="module")
def modules(builder):
    return package(builder, "forms")


@pytest.fixture
def forms(modules):
    return modules[0]


@pytest.fixture
def f(modules):
    modules[1].f_set_mode(0)
    return modules[1]


class OnGpu:
    def __init__(self, items, typestr="<f4", read_only=False):
        self.__cuda_array_interface__ = {
            "shape": (items,),
            "typestr": typestr,
            "data": (0x7000, read_only),
            "version": 3,
        }


def test_a_status_that_is_an_int(forms, f):
    assert forms.f_status(0) == (forms.Status.OK,)
    assert forms.f_status(9)[0] is forms.Status.BAD
    assert forms.f_status(-5) == (-5,)
    assert forms.f_value(9) == (forms.Status.OK, 9)
    with pytest.raises(cubind.CUDAError, match="BAD"):
        f.f_status(9)


def test_statuses_that_are_answers(f):
    assert [f.f_step(status) for status in (100, 101, 0)] == [True, False, True]
    with pytest.raises(cubind.CUDAError):
        f.f_step(9)


def test_results_that_tell_of_a_failure(forms, f):
    assert (f.f_read(5, errno.EPERM), f.f_negative(0), f.f_judged(2**63)) == (5, 0, 2**63)
    for module in (forms, f):
        with pytest.raises(FileNotFoundError):
            module.f_read(-1, errno.ENOENT)
    assert forms.f_read(-9, 0) == forms.f_negative(-9) == (forms.Status.BAD, None)
    assert forms.f_judged(2**64 - 7) == (forms.Status.TOO_SMALL, None)
    with pytest.raises(cubind.CUDAError, match="TOO_SMALL"):
        f.f_judged(2**64 - 7)


def test_a_status_that_is_a_member(builder):
    boxed, safe = package(builder, "boxed")
    assert boxed.boxed_open(5001) == (boxed.boxed_code.BOXED_BROKEN, None)
    with safe.boxed_open(0) as file:
        assert safe.boxed_text(file) == "text"
    assert boxed.boxed_read(-5001) == (boxed.boxed_code.BOXED_BROKEN, None)
    with pytest.raises(OSError, match="Bad file"):
        safe.boxed_read(-1)


def test_macros_as_an_enum(forms):
    assert list(forms.Mask) == [1, 2**64 - 1]
    assert forms.Mask(2**64 - 1) is forms.Mask.ALL is forms.Mask.MASK_ALL


def test_a_number_compares_and_computes_as_an_int(f):
    arch = f.f_arch_of(f.f_id_of())
    assert type(f.f_id_of()) is int and type(arch) is f.f_arch
    assert arch == 9 == f.f_arch(9) and arch != 8 and 8.5 < arch <= 9 and {9: "nine"}[arch]
    assert (arch + 1, 20 - arch, arch / 2, arch**2, -arch, arch & 3) == (10, 11, 4.5, 81, -9, 1)
    assert (f"{arch:03x}", bool(f.f_arch(0)), [0] * arch) == ("009", False, [0] * 9)
    assert driver.cuuint64_t(2**64 - 1) in {2**64 - 1} and driver.cuuint32_t(3) > 2
    assert driver.cuuint64_t(3) != driver.CUdeviceptr(3)


def test_void_typedefs_as_handles(f):
    before = f.f_open_count()
    with f.f_open() as file, f.f_begin() as session:
        assert f.f_open_count() == before + 2
        with pytest.raises(TypeError, match="expected f_file"):
            f.f_call_kept(session)
        with pytest.raises(TypeError, match="expected CUstream"):
            driver.cuStreamQuery(file)
    assert f.f_open_count() == before


def test_complex_numbers(f):
    assert f.f_times_i(1 + 2j) == f.f_times_i(np.complex64(1 + 2j)) == -2 + 1j
    assert (f.f_times_i(3), f.f_conjugate(1e300 + 2j)) == (3j, 1e300 - 2j)
    with pytest.raises(OverflowError):
        f.f_times_i(1e300j)
    with pytest.raises(TypeError):
        f.f_times_i("1j")


@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("brain", ml_dtypes.bfloat16)])
def test_every_16_bit_float_and_every_tie_between_two(f, name, dtype):
    to_bits, of_bits = getattr(f, f"f_{name}_bits"), getattr(f, f"f_{name}_of")
    with np.errstate(invalid="ignore"):
        values = np.arange(1 << 16, dtype=np.uint16).view(dtype).astype(np.float64)
    assert np.array_equal([of_bits(bits) for bits in range(1 << 16)], values, equal_nan=True)
    numbers = np.flatnonzero(~np.isnan(values))
    assert [to_bits(values[bits]) for bits in numbers] == list(numbers)
    finite = values[: np.flatnonzero(np.isinf(values))[0]]
    ties = (finite[:-1] + finite[1:]) / 2
    assert [to_bits(tie) for tie in ties] == [bits + bits % 2 for bits in range(len(ties))]
    assert math.isnan(of_bits(to_bits(math.nan)))
    with pytest.raises(OverflowError):
        to_bits(finite[-1] * 1.01)


def test_a_struct_of_a_header_that_is_not_listed(f):
    turned = f.f_turn(f.outside_size(width=1, height=2))
    assert (turned.width, turned.height) == (2, 1)


@pytest.mark.parametrize(("count", "growth", "calls"), [(0, 0, 1), (3, 0, 2), (2000, 2, 4)])
def test_a_count_that_comes_back(forms, f, count, growth, calls):
    pids = list(range(count + sum(range(growth + 1))))
    f.f_set_processes(count, growth)
    assert [item.pid for item in f.f_processes()] == pids and f.f_calls() == calls
    f.f_set_processes(count, growth)
    status, listing = forms.f_list(first=5)
    assert status == 0 and [item.pid - 5 for item in listing.items] == pids


def test_other_ways_to_ask_for_room(f):
    f.f_set_processes(3, 0)
    assert (f.f_pids(), f.f_title()) == ([100, 101], "a title of some length")
    assert f.f_get_blob() == b"a\0b"


def test_a_count_that_never_settles(f):
    f.f_set_processes(1, 100)
    with pytest.raises(cubind.CUDAError, match="TOO_SMALL"):
        f.f_processes()


def test_structs_start_as_their_macros_say(f):
    nest, config = f.f_nest(), f.f_config(threads=3)
    assert [info.version for info in (nest.info, *nest.others, f.f_get_info())] == [VERSION] * 4
    assert (config.threads, config.name, config.ratio) == (3, b"default", 2.5)
    assert f.f_info(version=1).version == 1


def test_members_as_arguments_and_results(forms, f):
    assert f.f_get_double(21) == 42 and forms.f_get_double(process=4) == (0, 8)
    f.f_set_pid(7, spare=8)
    assert (f.f_get_info().pid, f.f_get_info().spare) == (7, 8)
    with pytest.raises(OverflowError, match="argument 'spare'"):
        f.f_set_pid(1, -1)


def test_several_members_as_results_and_an_array_that_sets_its_count(forms, f):
    assert f.f_reverse(b"abc", 0) == (b"cba", 3, b"cba")
    assert forms.f_reverse(sent=[1, 2], pid=10) == (0, b"\x0c\x0b", 2, b"\x0c\x0b")
    words = array.array("H", [0x0201, 0x0403])
    assert f.f_reverse(words, 0)[:2] == (b"\4\3\2\1", 4) and f.f_exchange(sent=words).size == 4
    with pytest.raises(cubind.LengthError, match="'sent'.*at most 8"):
        f.f_reverse(bytes(9), 0)


def test_a_member_that_is_a_result_may_have_a_parameters_name(f):
    assert f.f_receive(b"0123456789") == (b"01234567", 8)


def test_rows_that_name_a_slice_but_no_depth(f):
    rows = {"width": 4, "pitch": 8, "height": 2, "slice": 1}
    f.f_read_slice(f.f_slice(data=bytes(16 + 8 + 4), **rows))
    with pytest.raises(cubind.LengthError):
        f.f_read_slice(f.f_slice(data=bytes(16 + 8 + 3), **rows))


def test_lengths_that_are_macros(f):
    assert (f.f_name(), f.f_serial()) == ("forms", b"12345678")


def test_lengths_that_are_formulas(f):
    buffer = bytearray(5)
    f.f_fill(buffer, 3, 2)
    assert buffer == b"\0\0\1\1\1"
    f.f_packed(3, [1.0] * 6)
    for call in (lambda: f.f_fill(buffer, 3, 3), lambda: f.f_fill(buffer, 3, -1)):
        with pytest.raises(cubind.LengthError):
            call()
    with pytest.raises(cubind.LengthError, match="needs 6"):
        f.f_packed(3, [1.0] * 5)


@pytest.mark.parametrize(("op", "step", "needed"), [(0, 4, 10), (1, 4, 7), (0, -4, 10), (0, 0, 2)])
def test_a_matrix_must_have_every_item(f, op, step, needed):
    matrix = np.zeros(needed, np.float32)
    f.f_matrix(op, 2, 3, matrix, step)
    assert matrix.sum() == 6 and matrix[-1]
    with pytest.raises(cubind.LengthError):
        f.f_matrix(op, 2, 3, matrix[1:], step)
    f.f_matrix(op, 0, 3, matrix[:0], step)


def test_a_batch_of_matrices(f):
    f.f_batch(2, np.ones(25, np.float32), 3, 10, 3)
    for stride, items in ((10, 24), (-10, 100), (2**62, 100)):
        with pytest.raises(cubind.LengthError):
            f.f_batch(2, np.ones(items, np.float32), 3, stride, 3)


def test_numbers_that_are_updated_in_place(forms, f):
    for values in ([1, 2], array.array("i", [1, 2]), np.array([1, 2], np.int32)):
        f.f_double_all(values)
        assert list(values) == [2, 4]
    values = [1, 2, 3]
    forms.f_double_all(values, 2)
    assert values == [2, 4, 3]
    frozen = np.frombuffer(bytes(8), np.int32)
    for wrong in ((1, 2), np.array([1, 2], np.int64), np.zeros(2, np.float32), frozen):
        with pytest.raises(TypeError):
            f.f_double_all(wrong)
    with pytest.raises(cubind.LengthError):
        forms.f_double_all(np.zeros(2, np.int32), 3)


def test_a_scalar_is_where_the_library_expects_it(forms, f):
    assert f.f_scale(1.5) == f.f_scale(np.float32(1.5)) == 3 and forms.f_scale(2) == (0, 4)
    with pytest.raises(TypeError, match="must be a host buffer"):
        f.f_scale(OnGpu(1))
    with pytest.raises(TypeError, match="must be a host buffer"):
        f.f_scale(1.5, OnGpu(1))
    f.f_set_mode(1)
    assert f.f_scale(OnGpu(1), OnGpu(1)) is None and f.f_last_address() == 0x7000
    for alpha, result in ((1.5, OnGpu(1)), (2, OnGpu(1)), (OnGpu(1), None)):
        with pytest.raises(TypeError, match="GPU"):
            f.f_scale(alpha, result)
    with pytest.raises(cubind.LengthError):
        f.f_scale(OnGpu(1), OnGpu(0))
    with pytest.raises(TypeError, match="read-only"):
        f.f_scale(OnGpu(1), OnGpu(1, read_only=True))


def test_memory_that_may_or_must_be_on_the_gpu(f):
    f.f_either(2.5)
    assert f.f_last_address() != 0x7000
    f.f_either(OnGpu(1, "<f8"))
    assert f.f_last_address() == 0x7000
    f.f_on_gpu(OnGpu(3), 3)
    with pytest.raises(cubind.LengthError):
        f.f_on_gpu(OnGpu(3), 4)
    for host in (np.zeros(3, np.float32), bytearray(12)):
        with pytest.raises(TypeError, match="must be on the GPU"):
            f.f_on_gpu(host, 3)


def test_a_string_member(f):
    config = f.f_config(name="a name" * 9)
    gc.collect()
    assert (config.name, f.f_config_length(copy.copy(config))) == (b"a name" * 9, 54)
    config.name = None
    assert (config.name, f.f_config_length(config)) == (None, -1)
    first, second = f.f_default_config(), f.f_default_config()
    assert first.name != second.name


def test_an_array_of_unnamed_structs_with_a_count(f):
    fans = f.f_get_fans()
    assert [(fan.speed, fan.label) for fan in fans.fans] == [(10, b"left"), (20, None)]
    assert (f.f_sum_fans(fans), fans._ptr_) == (30, 5)
    assert f.f_sum_fans(f.f_fans(fans=fans.fans[1:])) == 20
    fans.count = 4
    with pytest.raises(cubind.LengthError, match="has 3 items"):
        f.f_sum_fans(fans)


def test_the_structs_of_an_array_are_read_as_copies(f):
    nest = f.f_nest()
    nest.others[0].pid = 5
    assert nest.others[0].pid == 0


def test_a_flexible_array(f):
    message = f.f_get_message()
    assert message.items == copy.copy(message).items == list(range(300))
    assert f.f_sum_message(message) == sum(range(300))
    message = f.f_message(items=[1, 2, 3])
    assert (message.length, f.f_sum_message(message)) == (3, 6)
    with pytest.raises(cubind.LengthError):
        message.items = [1] * 4
    message.length = 4
    with pytest.raises(cubind.LengthError):
        f.f_sum_message(message)


def test_pointers_as_results(forms, f):
    assert (f.f_copy("text"), f.f_word(1), f.f_word(0)) == ("text", "word", None)
    assert (f.f_bytes(4), f.f_bytes(0), f.f_primes(3)) == (b"a\0bc", b"", [2, 3, 5])
    f.f_set_pid(7, 8)
    found = f.f_find(7)
    f.f_set_pid(9, 10)
    assert (found.spare, f.f_find(7)) == (8, None)
    with pytest.raises(cubind.CUDAError, match="it went wrong"):
        f.f_check(9)
    assert forms.f_check(9) == (9, b"it went wrong")
    assert f.f_allocations() == 0 and not hasattr(f, "f_free")
    for call in (lambda: f.f_primes(5), lambda: f.f_bytes(-1)):
        with pytest.raises(cubind.PostCallError):
            call()


def test_many_parameters_and_outputs(forms, f):
    expected = tuple(sum(range(40)) + 7 + index for index in range(10))
    assert f.f_many(*range(40), [7]) == forms.f_many(*range(40), [7], 1)[1:] == expected
    seen = []
    f.f_call_wide(lambda *arguments: seen.extend(arguments), "data")
    assert seen == ["data", *range(10), 2, [b"one", None]]


def test_callbacks_that_share_a_context(f):
    def first(data, value):
        return data[0] * value

    def second(data, value):
        return data[1] * value

    for one, other, total in ((first, second, 210), (None, second, 200), (first, None, 10)):
        assert f.f_call_both(one, other, [10, 100]) == total
        assert f.f_call_table(f.f_table(first=one, second=other, context=[10, 100])) == total
    assert f.f_call_both(None, None, object()) == 0
    with pytest.raises(ZeroDivisionError):
        f.f_call_both(first, lambda data, value: 1 // 0, [1])
    with pytest.raises(TypeError, match="a callable or None"):
        f.f_call_both(first, 0x1000, None)


def test_both_callbacks_live_as_long_as_their_handle(f):
    callables = [lambda data, value: 1, lambda data, value: 20]
    watched = [weakref.ref(each) for each in callables]
    with f.f_open() as file:
        f.f_keep_both(file, *callables)
        del callables
        gc.collect()
        assert f.f_call_kept(file) == 21
    gc.collect()
    assert [each() for each in watched] == [None, None]


def test_the_stubs_match_the_modules(forms, tmp_path):
    site = Path(forms.__file__).parents[1]
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--cache-dir",
        tmp_path,
        "-p",
        "forms.safe",
        "-m",
        "forms",
    ]
    result = subprocess.run(command, cwd=site, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("f_fill.base out bytes(size + missing)", "no parameter 'missing'"),
        ("f_fill.base out bytes(size +)", "is no formula"),
        ("f_batch.a in matrix(n, n, lda, count)", "both their number and their stride"),
        ("f_name.length preset(F_MISSING)", "no macro"),
        ("f_processes.items out count(4) grows", "has no rule"),
        ("f_processes.items out count(count) grows(F_MISSING)", "no status F_MISSING"),
        ("f_get_double.info out gives(missing)", "no member 'missing'"),
        ("f_get_double.info out gives(pid, missing)", "no member 'missing'"),
        ("f_reverse.exchange out takes(info.missing)", "no member 'info.missing'"),
        ("f_reverse.exchange out takes(size.pid)", "no member 'size.pid'"),
        ("f_reverse.exchange out takes(size, sent)", "'size' is the length of 'sent'"),
        ("f_copy.return text", "neither 'owned' nor 'borrowed'"),
        ("f_copy.return text owned(f_value)", "takes just a pointer"),
        ("f_word.return borrowed", "how much it points at"),
        ("f_judged.return fails(negative)", "cannot be negative"),
        ("f_judged.return fails(f_value)", "gives the status"),
        ("f_message.items hex", "must give its 'count'"),
        ("half_t type(float32)", "does not have the size"),
        ("f_arch handle", "neither void nor a struct"),
        ("@forms status(short)", "no function that returns such an integer"),
    ],
)
def test_a_rule_that_does_not_fit(tmp_path, rule, reason):
    (tmp_path / "more.rules").write_text(rule)
    more = ("--rules", "more.rules", "--strict")
    result = generate(tmp_path, SOURCE, SOURCE / "forms.rules", "forms", *more)
    assert result.returncode in (1, 2) and reason in result.stderr


@pytest.mark.parametrize("words", ["gives(x, y)", "takes(n)"])
def test_a_request_in_which_two_members_grow(tmp_path, words):
    (tmp_path / "two.h").write_text(
        "typedef struct { int n, m, *x, *y; } two; void get(two *both);"
    )
    (tmp_path / "two.rules").write_text(
        "@two header(two.h) soname(libtwo.so)\n"
        f"two.x out count(n) grows\ntwo.y out count(m) grows\nget.both out {words}\n"
    )
    result = generate(tmp_path, tmp_path, tmp_path / "two.rules", "two", "--strict")
    assert result.returncode == 1 and "only one member of a struct can grow" in result.stderr
