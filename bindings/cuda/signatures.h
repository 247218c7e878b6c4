/* The sizes of a kernel's parameters. */
#pragma once

#include "cuda/driver.h"

typedef struct cb_kernel_signature {
    size_t count, sizes[];
} cb_signature;

/* Without the GIL. From malloc, or null if the driver cannot tell. */
cb_signature *cb_read_signature(void *kernel, bool is_library_kernel);
/* The same for an address given to the runtime. It may be host code, which the driver cannot read.
 */
cb_signature *cb_read_signature_of_stub(const cb_library *runtime, void *stub);

/* Without the GIL. Whether the kernel has these parameters, though it may have more. */
bool cb_begins_with(void *kernel, bool is_library_kernel, const cb_signature *signature);
