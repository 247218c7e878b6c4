#include "core/calls/last_error.h"

#include "core/loading/library.h"

static _Thread_local struct {
    const cb_library *library;
    int status;
} last;

void cb_set_last_error(const cb_library *library, int status) {
    if (library->last_error) {
        last.library = library;
        last.status = status;
    }
}

static void *entry_of(const cb_library *library, struct cb_symbol *symbol) {
    void *entry = CB_READ_SHARED(symbol->entry);
    if (!entry && (entry = cb_optional_symbol(library, symbol->name)))
        CB_WRITE_SHARED(symbol->entry, entry);
    return entry;
}

void cb_move_last_error(const cb_library *library, int status) {
    int (*peek)(void) = entry_of(library, &library->last_error->peek);
    int (*get)(void) = entry_of(library, &library->last_error->get);
    /* The library does not record some statuses, such as "not ready". Its record then has an
     * error of another package, which must stay. */
    if (peek && get && peek() == status) {
        get();
        cb_set_last_error(library, status);
    }
}

static bool cannot_start(const cb_library *library) {
    int (*probe)(void *) = entry_of(library, &library->last_error->probe);
    return probe && probe(&(uint64_t){0}) != 0;
}

int cb_last_error(const cb_library *library, int recorded, bool resets) {
    int status = last.library == library ? last.status : 0;
    if (!status)
        return recorded && cannot_start(library) ? recorded : 0;
    /* If the library still reports the error after we cleared it, the error is sticky. */
    if (resets && status != recorded)
        last.status = 0;
    return status;
}
