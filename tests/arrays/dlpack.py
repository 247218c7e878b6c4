"""DLPack's structs and capsules in ctypes, as its specification has them."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, Structure, c_int, c_int32, c_int64, c_void_p, py_object

CPU, CUDA, PINNED, ROCM, MANAGED = 1, 2, 3, 10, 13
INT, UINT, FLOAT, BFLOAT, COMPLEX, FLOAT8, FLOAT4 = 0, 1, 2, 4, 5, 10, 17
READ_ONLY, COPIED, PADDED = 1, 2, 4
LEGACY, VERSIONED, TABLE = b"dltensor", b"dltensor_versioned", b"dlpack_exchange_api"
USED = {LEGACY: b"used_dltensor", VERSIONED: b"used_dltensor_versioned"}

Deleter = CFUNCTYPE(None, c_void_p)


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Legacy(Structure):
    _fields_ = (("tensor", Tensor), ("manager", c_void_p), ("deleter", Deleter))


class Versioned(Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


Export = CFUNCTYPE(c_int, py_object, POINTER(c_void_p))
Describe = CFUNCTYPE(c_int, py_object, POINTER(Tensor))
CurrentStream = CFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))


class Table(Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("older", c_void_p),
        ("allocate", c_void_p),
        ("export_managed", Export),
        ("import_managed", c_void_p),
        ("describe", Describe),
        ("current_stream", CurrentStream),
    )


def _python(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = _python("PyCapsule_New", py_object, c_void_p, ctypes.c_char_p, Deleter)
# These take the capsule's address, so that its destructor can use them.
name_of = _python("PyCapsule_GetName", ctypes.c_char_p, c_void_p)
pointer_of = _python("PyCapsule_GetPointer", c_void_p, c_void_p, ctypes.c_char_p)
rename = _python("PyCapsule_SetName", c_int, c_void_p, ctypes.c_char_p)


def contents(capsule_address):
    name = name_of(capsule_address)
    kind = Versioned if name == VERSIONED else Legacy
    return kind.from_address(pointer_of(capsule_address, name))


def consume(capsule):
    """Takes the export, as a consumer does. The caller then ends it with `delete`."""
    managed = contents(id(capsule))
    rename(id(capsule), USED[name_of(id(capsule))])
    return managed


def delete(managed):
    managed.deleter(ctypes.addressof(managed))
