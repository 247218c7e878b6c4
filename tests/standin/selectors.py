"""The C type behind a `void *` whose type an enumerator chooses, from CUDA's documentation."""

import functools

from standin.headers import POINTER_SIZE, Type, types
from standin.shapes import matches, upper_case

# The documentation gives no width for "a boolean". One byte is the least that a driver writes.
BOOL = Type("int", "bool", 1)
INT = Type("int", "int", 4, signed=True)
UNSIGNED = Type("int", "unsigned int", 4)
ENUMERATED = Type("int", "enumerator", 4)
UNSIGNED_64 = Type("int", "unsigned long long", 8)
FLOAT = Type("float", "float", 4)
CHAR = Type("int", "char", 1, signed=True)
ADDRESS = Type("pointer", size=POINTER_SIZE, target=Type("void", "void", 1))
STRING = Type("pointer", size=POINTER_SIZE, target=Type("int", "char", 1, signed=True, const=True))
PATH = Type("array", "path", 12, target=CHAR, length=12)
LOG = Type("pointer", "log", POINTER_SIZE, target=CHAR)
STRINGS = Type("pointer", "strings", POINTER_SIZE, target=STRING)
ADDRESSES = Type("pointer", "addresses", POINTER_SIZE, target=ADDRESS)
DEVICE_LIST = Type("array", size=12, target=INT, length=3)

# By enum, then by a list of patterns for its enumerators. The first match counts. A string names a
# type of the headers, and None marks an enumerator that selects nothing.
SELECTED = {
    "CUpointer_attribute": {
        "*_CONTEXT": "CUcontext",
        "*_MEMPOOL_HANDLE": "CUmemoryPool",
        "*_DEVICE_POINTER *_RANGE_START_ADDR *_MAPPING_BASE_ADDR": "CUdeviceptr",
        "*_HOST_POINTER": ADDRESS,
        "*_P2P_TOKENS": "CUDA_POINTER_ATTRIBUTE_P2P_TOKENS",
        "*_RDMA_CAPABLE": ENUMERATED,
        "*_IS_* *_SYNC_MEMOPS *_MAPPED": BOOL,
        "*_ID *_SIZE": UNSIGNED_64,
        "*_ORDINAL": INT,
        "*_MEMORY_TYPE *_ALLOWED_HANDLE_TYPES *_ACCESS_FLAGS": UNSIGNED,
    },
    "CUmemPool_attribute": {
        "*_REUSE_* *_ID *_ENABLED": INT,
        "*_THRESHOLD *_CURRENT *_HIGH *_SIZE": "cuuint64_t",
        "*_TYPE *_TYPES": ENUMERATED,
    },
    "CUgraphMem_attribute": {"*_CURRENT *_HIGH": "cuuint64_t"},
    "CUmem_range_attribute": {
        "*_ACCESSED_BY": DEVICE_LIST,
        "*_TYPE": ENUMERATED,
        "*_READ_MOSTLY *_LOCATION *_ID": INT,
    },
    "CUcoredumpSettings": {
        "*_FILE *_PIPE": PATH,
        "*_ENABLE_* *_TRIGGER_HOST *_LIGHTWEIGHT": BOOL,
        "*_GENERATION_FLAGS": UNSIGNED,
        "*_MAX": None,
    },
    "CUmemAllocationHandleType": {
        "*_POSIX_FILE_DESCRIPTOR": INT,
        "*_WIN32": ADDRESS,
        "*_WIN32_KMT": UNSIGNED,
        "*_FABRIC": "CUmemFabricHandle",
        "*_NONE *_MAX": None,
    },
    "CUmemRangeHandleType": {"*_FD": INT, "*_MAX": None},
    "CUlogicalEndpointIpcHandleType": {"*_FABRIC": "CUlogicalEndpointFabricHandle", "*_NONE": None},
    "CUjit_option": {
        "*_WALL_TIME": FLOAT,
        "*_LOG_BUFFER": LOG,
        "*_NAMES": STRINGS,
        "*_ADDRESSES": ADDRESSES,
        "*_TARGET": "CUjit_target",
        "*_FALLBACK_STRATEGY": "CUjit_fallback",
        "*_CACHE_MODE": "CUjit_cacheMode",
        "*_MAX_REGISTERS CU_JIT_THREADS_* *_BYTES *_LEVEL *_COUNT *_PER_SM *_SPLIT_*": UNSIGNED,
        "*_INFO *_VERBOSE *_LTO *_FTZ *_PREC_* *_FMA *_VARIABLES *_CODE *_BLOCK *_VALUES": INT,
        "*_FROM_CUCONTEXT *_SM3X_OPT *_FAST_COMPILE": INT,
        "*_NUM_OPTIONS": None,
    },
    "CUlibraryOption": {"*_TABLE": ADDRESS, "*_PRESERVED": UNSIGNED, "*_NUM_OPTIONS": None},
}
SELECTED |= {
    "cudaMemPoolAttr": SELECTED["CUmemPool_attribute"],
    "cudaGraphMemAttributeType": SELECTED["CUgraphMem_attribute"],
    "cudaMemRangeAttribute": SELECTED["CUmem_range_attribute"],
    "cudaLibraryOption": SELECTED["CUlibraryOption"],
    "cudaMemAllocationHandleType": SELECTED["CUmemAllocationHandleType"],
    "cudaJitOption": SELECTED["CUjit_option"]
    | {"*_FALLBACK_STRATEGY": "cudaJit_Fallback", "*_CACHE_MODE": "cudaJit_CacheMode"},
}


@functools.cache
def selected_types(enum_name):
    """Maps each enumerator's value to the Type that it selects."""
    found = {}
    for name, value in types()[enum_name].values.items():
        table = SELECTED[enum_name].items()
        rows = [row for patterns, row in table if matches(patterns, upper_case(name))]
        if not rows:
            raise LookupError(f"{__file__} gives no type for {name}")
        if rows[0]:
            found[value] = types()[rows[0]] if isinstance(rows[0], str) else rows[0]
    return found


def selector_enum(function, shape):
    declared = function.parameters[shape.selector]
    return declared.target or declared


def selected_type(function, shape, value):
    """None if `value` selects nothing."""
    return selected_types(selector_enum(function, shape).name).get(value)
