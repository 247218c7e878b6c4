import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from cubind.nvjitlink import InputType, Result, nvJitLinkError

import cubind
from cubind import driver, nvjitlink
from toolchain import CALLEE, CALLER, compile_to, link, linker, linker_output, text

TARGET = "-arch=sm_80"
TRIPLE = b"_Z6triplei"


def compiled(kind, *options):
    return [compile_to(kind, source, TARGET, "-rdc=true", *options) for source in (CALLER, CALLEE)]


@pytest.fixture(scope="module")
def ptx():
    return compiled("PTX")


@pytest.fixture(scope="module")
def ltoir():
    return compiled("LTOIR", "-dlto")


def test_the_library_is_of_the_bindings_major():
    if not cubind.available(nvjitlink.version):
        pytest.skip("this nvJitLink does not tell its version")
    assert nvjitlink.version()[0] == driver.CUDA_VERSION // 1000


def test_ptx_and_cubins_link(ptx):
    for kind, inputs in ((InputType.PTX, ptx), (InputType.CUBIN, compiled("CUBIN"))):
        cubin = link(kind, inputs, TARGET)
        assert cubin.startswith(b"\x7fELF") and b"apply" in cubin and TRIPLE in cubin


def test_link_time_optimisation_inlines_across_inputs(ltoir):
    result = text(link(InputType.LTOIR, ltoir, TARGET, "-lto", "-ptx", kind="linked_ptx"))
    kernel = result[result.index(".entry apply") :].partition("\n}")[0]
    assert "mad.lo.s32" in kernel and "call" not in kernel


@pytest.mark.parametrize("spell", [str, bytes, lambda path: path], ids=["str", "bytes", "path"])
def test_inputs_come_from_files(ptx, tmp_path, spell):
    with linker(TARGET.encode()) as handle:
        for number, code in enumerate(ptx):
            path = tmp_path / f"input {number}.ptx"
            path.write_text(text(code))
            nvjitlink.add_file(handle, InputType.PTX, spell(path))
        nvjitlink.complete(handle)
        assert linker_output(handle, "linked_cubin") == link(InputType.PTX, ptx, TARGET)


def test_logs_tell_what_happened(ptx):
    if not cubind.available(nvjitlink.version):
        pytest.skip("the first releases of nvJitLink print to stderr instead")
    with linker(TARGET, "-verbose") as handle:
        nvjitlink.add_data(handle, InputType.PTX, ptx[0], len(ptx[0]), "caller")
        with pytest.raises(nvJitLinkError):
            nvjitlink.complete(handle)
        assert TRIPLE in linker_output(handle, "error_log")
        assert b"apply" in linker_output(handle, "info_log")


def test_an_error_has_a_status_and_pickles():
    with pytest.raises(nvJitLinkError, match=r"^ERROR_UNRECOGNIZED_OPTION \(1\)") as caught:
        nvjitlink.create(2, [TARGET, "-no-such-option"])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, str(copy)) == (Result.ERROR_UNRECOGNIZED_OPTION, str(caught.value))


def test_lengths_are_checked(ptx):
    with pytest.raises(cubind.LengthError):
        nvjitlink.create(4, [TARGET])
    with linker(TARGET) as handle:
        with pytest.raises(cubind.LengthError):
            nvjitlink.add_data(handle, InputType.PTX, ptx[1], len(ptx[1]) + 100, "callee")
        nvjitlink.add_data(handle, InputType.PTX, ptx[1], len(ptx[1]), "callee")
        nvjitlink.complete(handle)
        size = nvjitlink.get_linked_cubin_size(handle)
        with pytest.raises(cubind.LengthError):
            nvjitlink.get_linked_cubin(handle, bytearray(size - 1))
        with pytest.raises(TypeError):
            nvjitlink.get_linked_cubin(handle, bytes(size))


def test_a_destroyed_handle_is_refused_though_its_address_is_reused():
    with linker(TARGET) as dead:
        pass
    with linker(TARGET):
        for function in (nvjitlink.destroy, nvjitlink.complete):
            with pytest.raises(nvJitLinkError):
                function(dead)


def test_threads_link_the_same_bytes(ltoir):
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(link, InputType.LTOIR, ltoir, TARGET, "-lto") for _ in range(4)]
    assert {job.result() for job in jobs} == {link(InputType.LTOIR, ltoir, TARGET, "-lto")}


def test_an_empty_log_stays_inside_an_empty_buffer():
    around = bytearray(b"AAAA")
    with linker(TARGET) as handle:
        size = nvjitlink.get_error_log_size(handle)
        nvjitlink.get_error_log(handle, memoryview(around)[1 : 1 + size])
    assert around[1 + size :] == b"AAA"[size:]


def test_a_log_ends_in_a_nul_whatever_the_buffer_held(ptx):
    with linker(TARGET, "-verbose") as handle:
        for data in ptx:
            nvjitlink.add_data(handle, InputType.PTX, data, len(data), "input")
        nvjitlink.complete(handle)
        log = bytearray(b" " * nvjitlink.get_info_log_size(handle))
        nvjitlink.get_info_log(handle, log)
    assert not log or b"\0" in log
