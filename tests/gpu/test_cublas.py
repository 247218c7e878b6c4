"""The package that bindings/examples/libraries/cublas.rules gives. These run if it is installed."""

import timeit

import pytest

import cubind

torch = pytest.importorskip("torch")
cublas = pytest.importorskip("cublas.safe")
PLAIN, TRANSPOSED = cublas.cublasOperation_t.CUBLAS_OP_N, cublas.cublasOperation_t.CUBLAS_OP_T
M, N, K = 48, 32, 16


@pytest.fixture
def handle():
    with cublas.cublasCreate() as handle:
        cublas.cublasSetStream(handle, torch.cuda.current_stream())
        yield handle
        torch.cuda.synchronize()


def matrices():
    """Whole numbers, so that every order of adding gives the same sum."""
    shapes = (M, K), (K, N), (M, N)
    return [torch.randint(-9, 9, shape, device="cuda").float() for shape in shapes]


def product(a, b, c):
    """The arguments for c = a @ b. cuBLAS reads by columns, so it sees each matrix transposed."""
    return PLAIN, PLAIN, N, M, K, 1.0, b, N, a, K, 0.0, c, N


def test_sgemm_equals_matmul(handle):
    a, b, c = matrices()
    cublas.cublasSgemm(handle, *product(a, b, c))
    assert torch.equal(c, torch.matmul(a, b))
    cublas.cublasSgemm(handle, TRANSPOSED, PLAIN, N, M, K, 2, b.T.contiguous(), K, a, K, 0, c, N)
    assert torch.equal(c, 2 * torch.matmul(a, b))


@pytest.mark.parametrize("which", range(3))
def test_a_matrix_that_is_too_small_is_refused(handle, which):
    given = matrices()
    given[which] = given[which].flatten()[:-1]
    with pytest.raises(cubind.LengthError):
        cublas.cublasSgemm(handle, *product(*given))


def test_a_matrix_of_another_type_is_refused(handle):
    a, b, c = matrices()
    with pytest.raises(TypeError, match="must hold float32"):
        cublas.cublasSgemm(handle, *product(a.double(), b, c))


def test_a_matrix_on_the_host_is_refused(handle):
    a, b, c = matrices()
    with pytest.raises(TypeError, match="must be on the GPU"):
        cublas.cublasSgemm(handle, *product(a.cpu().numpy(), b, c))


def test_a_scalar_is_where_the_pointer_mode_says(handle):
    x = torch.arange(4.0, device="cuda")
    assert cublas.cublasSdot(handle, 4, x, 1, x, 1) == 14
    z = torch.complex(x, x)
    assert cublas.cublasCdotu(handle, 4, z, 1, z, 1) == 28j
    cublas.cublasSetPointerMode(handle, cublas.cublasPointerMode_t.CUBLAS_POINTER_MODE_DEVICE)
    result = torch.zeros(1, device="cuda")
    cublas.cublasSdot(handle, 4, x, 1, x, 1, result)
    assert result.item() == 14
    with pytest.raises(TypeError, match="GPU"):
        cublas.cublasSscal(handle, 4, 2.0, x, 1)


@pytest.mark.parametrize("rows", [M, 0], ids=["launching", "with no rows"])
def test_sgemm_is_timed_beside_nvmath(handle, rows):
    """With `-s` this prints the times. nvmath-python takes only addresses, and checks no size."""
    theirs = pytest.importorskip("nvmath.bindings.cublas")
    a, b, c = matrices()
    scalars = torch.tensor([1.0, 0.0])
    one, zero, raw = scalars.data_ptr(), scalars.data_ptr() + 4, int(handle)
    x, y, z = a.data_ptr(), b.data_ptr(), c.data_ptr()
    calls = {
        "cubind, tensors": "ours(handle, 0, 0, N, rows, K, 1.0, b, N, a, K, 0.0, c, N)",
        "nvmath, data_ptr()": "sgemm(raw, 0, 0, N, rows, K, one, b.data_ptr(), N, a.data_ptr(), K,"
        " zero, c.data_ptr(), N)",
        "cubind, addresses": "ours(handle, 0, 0, N, rows, K, 1.0, y, N, x, K, 0.0, z, N)",
        "nvmath, addresses": "sgemm(raw, 0, 0, N, rows, K, one, y, N, x, K, zero, z, N)",
    }
    names = {"ours": cublas.cublasSgemm, "sgemm": theirs.sgemm, "N": N, "K": K, "rows": rows}
    names |= {"handle": handle, "raw": raw, "one": one, "zero": zero}
    names |= {"a": a, "b": b, "c": c, "x": x, "y": y, "z": z}
    timers = {
        title: timeit.Timer(call, torch.cuda.synchronize, globals=names)
        for title, call in calls.items()
    }
    rounds = [[timer.timeit(200) / 200 for timer in timers.values()] for _ in range(30)]
    for title, seconds in zip(timers, zip(*rounds, strict=True), strict=True):
        print(f"{title}: {min(seconds) * 1e9:.0f} ns")
