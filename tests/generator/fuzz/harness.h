/* The part that the libFuzzer targets share. Each defines `exercise`. */
#pragma once

#include "support/diagnostic.h"
#include "support/files.h"
#include "support/memory.h"

#include <stddef.h>
#include <stdint.h>

static void exercise(char *text);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    jmp_buf refused;
    failure_target = &refused;
    if (!setjmp(refused))
        exercise(decode_text("input", (const char *)bytes, length));
    failure_target = NULL;
    release_all_memory();
    return 0;
}
