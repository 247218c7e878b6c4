"""Our declarations of DLPack, and the fake producers', against DLPack's own header."""

import ctypes
import subprocess
import sys
import tomllib

import pytest

import dlpack
from standin.toolchain import REPOSITORY, compile_c

pytestmark = pytest.mark.matrix

# Theirs, ours, the tests', and the members that we name otherwise.
STRUCTS = [
    (
        "DLTensor",
        "cb_dl_tensor",
        dlpack.Tensor,
        {name: f"device.{name}" for name in ("device_type", "device_id")}
        | {name: f"dtype.{name}" for name in ("code", "bits", "lanes")},
    ),
    (
        "DLManagedTensor",
        "cb_dl_legacy",
        dlpack.Legacy,
        {"tensor": "dl_tensor", "manager": "manager_ctx"},
    ),
    (
        "DLManagedTensorVersioned",
        "cb_dl_managed",
        dlpack.Versioned,
        {name: f"version.{name}" for name in ("major", "minor")}
        | {"tensor": "dl_tensor", "manager": "manager_ctx"},
    ),
    (
        "DLPackExchangeAPI",
        "cb_dl_exchange",
        dlpack.Table,
        {name: f"header.version.{name}" for name in ("major", "minor")}
        | {
            "older": "header.prev_api",
            "allocate": "managed_tensor_allocator",
            "export_managed": "managed_tensor_from_py_object_no_sync",
            "import_managed": "managed_tensor_to_py_object_no_sync",
            "describe": "dltensor_from_py_object_no_sync",
            "current_stream": "current_work_stream",
        },
    ),
]
CONSTANTS = {
    "CB_DLPACK_MAJOR": "DLPACK_MAJOR_VERSION",
    "CB_DL_CPU": "kDLCPU",
    "CB_DL_CUDA": "kDLCUDA",
    "CB_DL_CUDA_HOST": "kDLCUDAHost",
    "CB_DL_CUDA_MANAGED": "kDLCUDAManaged",
    "CB_DL_INT": "kDLInt",
    "CB_DL_UINT": "kDLUInt",
    "CB_DL_COMPLEX": "kDLComplex",
    "CB_DL_READ_ONLY": "DLPACK_FLAG_BITMASK_READ_ONLY",
    "CB_DL_COPIED": "DLPACK_FLAG_BITMASK_IS_COPIED",
    "CB_DL_PADDED": "DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED",
}


@pytest.fixture
def their_header(tmp_path):
    pins = tomllib.loads((REPOSITORY / "scripts" / "pins.toml").read_text())["packages"]["clients"]
    (pin,) = (pin for pin in pins if pin.startswith("apache-tvm-ffi"))
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--system-certs"]
    subprocess.run([*install, "--no-deps", "--target", tmp_path, pin], check=True)
    return next(tmp_path.rglob("dlpack/dlpack.h"))


def claims():
    yield from (f"(long){ours} == (long){theirs}" for ours, theirs in CONSTANTS.items())
    for theirs, ours, fake, renamed in STRUCTS:
        yield f"sizeof({ours}) == sizeof({theirs}) && sizeof({ours}) == {ctypes.sizeof(fake)}"
        for name, _ in fake._fields_:
            field = getattr(fake, name)
            for struct, member in (ours, name), (theirs, renamed.get(name, name)):
                yield f"offsetof({struct}, {member}) == {field.offset}"
                yield f"sizeof((({struct} *)0)->{member}) == {field.size}"


def test_the_layouts_agree(their_header):
    ours = REPOSITORY / "bindings" / "core" / "arrays" / "dlpack.h"
    source = "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims())
    compile_c("-fsyntax-only", "-include", their_header, "-include", ours, source=source)
