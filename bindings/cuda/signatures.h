/* The sizes of a kernel's parameters. */
#pragma once

#include "cuda/driver.h"

typedef struct cb_kernel_signature {
    size_t count, sizes[];
} cb_signature;

/* Call these without the GIL. The caller frees the signature, which is null if the driver cannot
 * tell. */
cb_signature *cb_read_signature(void *kernel, bool is_library_kernel);
/* For an address given to the CUDA runtime. It may be a host stub, which the driver cannot read. */
cb_signature *cb_read_signature_of_stub(const cb_library *runtime, void *stub);

/* Whether the kernel has these parameters. An older driver may hide more. */
bool cb_still_has(void *kernel, bool is_library_kernel, const cb_signature *signature);
