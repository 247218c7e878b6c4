/* One arena for the whole run: nothing is freed on its own. */
#pragma once

#include <stddef.h>

/* Zeroed and aligned for any type. Ends the run if memory is exhausted. */
void *allocate(size_t size);
#define NEW(type) ((type *)allocate(sizeof(type)))

/* Frees every allocation, for the fuzzers, which parse many inputs in one process. */
void release_all_memory(void);
