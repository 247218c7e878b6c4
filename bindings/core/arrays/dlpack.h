/* What we use of DLPack's binary interface, major version 1. A test compares the layouts with
 * DLPack's own header. */
#pragma once

#include <stdint.h>

enum {
    CB_DLPACK_MAJOR = 1,
    CB_DLPACK_MINOR = 1,

    CB_DL_CPU = 1,
    CB_DL_CUDA = 2,
    CB_DL_CUDA_HOST = 3,
    CB_DL_CUDA_MANAGED = 13,

    CB_DL_INT = 0,
    CB_DL_UINT = 1,
    CB_DL_FLOAT = 2,
    CB_DL_OPAQUE = 3,
    CB_DL_BFLOAT = 4,
    CB_DL_COMPLEX = 5,
    CB_DL_BOOL = 6,
    CB_DL_FLOAT8_E4M3FN = 10,
    CB_DL_FLOAT8_E5M2 = 12,
    CB_DL_FLOAT8_E8M0FNU = 14,

    CB_DL_READ_ONLY = 1 << 0,
    CB_DL_COPIED = 1 << 1, /* so what is written to it is lost */
    CB_DL_PADDED = 1 << 2, /* an item of less than 8 bits fills a byte */
};

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* the latter in items, or null for C's order */
    uint64_t byte_offset;
} cb_dl_tensor;

/* In a capsule named "dltensor". */
typedef struct cb_dl_legacy {
    cb_dl_tensor tensor;
    void *manager;
    void (*deleter)(struct cb_dl_legacy *self);
} cb_dl_legacy;

/* In a capsule named "dltensor_versioned". */
typedef struct cb_dl_managed {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct cb_dl_managed *self);
    uint64_t flags;
    cb_dl_tensor tensor;
} cb_dl_managed;

/* In a capsule named "dlpack_exchange_api". Each function gives 0, or sets a Python exception. */
typedef struct cb_dl_exchange {
    uint32_t major, minor;
    const struct cb_dl_exchange *older;
    void *allocate;
    int (*export_managed)(void *object, cb_dl_managed **out);
    void *import_managed;
    int (*describe)(void *object, cb_dl_tensor *out); /* may be null */
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} cb_dl_exchange;
