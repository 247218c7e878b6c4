/* A library may record each thread's last error, and other packages in the process read the same
 * record. So the error of a failed call moves from there to a record of our own. */
#pragma once

#include "core/tables.h"

/* Records a failure that cubind found before it called the library. */
void cb_set_last_error(const cb_library *library, int status);

/* Call the functions below without the GIL. */

void cb_move_last_error(const cb_library *library, int status);

static inline void cb_take_last_error(const cb_library *library, int status) {
    if (!CB_LIKELY(!status) && library->last_error)
        cb_move_last_error(library, status);
}

/* The last error of our own calls. `recorded` is what the library has on record. */
int cb_last_error(const cb_library *library, int recorded, bool resets);
