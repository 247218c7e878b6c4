/* Functions that set their first output and succeed. Later parameters are left out. */
#pragma once

#include <stdint.h>

enum {
    SUCCESS,
    INVALID_VALUE
};

/* Live handles must differ, since owners are found by value. Threads share no counter. */
static uintptr_t new_handle(void) {
    static _Thread_local uintptr_t offset __attribute__((tls_model("initial-exec")));
    offset += 256;
    return (uintptr_t)&offset + offset;
}

#define SUCCEEDS(name)                                                                             \
    int name(void) {                                                                               \
        return SUCCESS;                                                                            \
    }
#define WRITES(name, type, value)                                                                  \
    int name(type *output) {                                                                       \
        *output = value;                                                                           \
        return SUCCESS;                                                                            \
    }
#define ANSWERS(name, type, value)                                                                 \
    int name(void *handle, type *output) {                                                         \
        (void)handle;                                                                              \
        *output = value;                                                                           \
        return SUCCESS;                                                                            \
    }
#define CREATES(name) WRITES(name, uintptr_t, new_handle())
