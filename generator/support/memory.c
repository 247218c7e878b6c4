#include "support/memory.h"

#include "support/diagnostic.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

/* Under AddressSanitizer each allocation is a block of its own, so that overruns are seen. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define BLOCK_SIZE 0
#endif
#endif
#ifndef BLOCK_SIZE
#define BLOCK_SIZE (256 << 10)
#endif

typedef struct Block {
    struct Block *previous;
    size_t used, size;
    alignas(max_align_t) char bytes[];
} Block;

static Block *newest;

void *allocate(size_t size) {
    const size_t alignment = alignof(max_align_t);
    size_t start = newest ? (newest->used + alignment - 1) / alignment * alignment : 0;
    if (!newest || start > newest->size || size > newest->size - start) {
        size_t capacity = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        Block *block = calloc(1, sizeof(Block) + capacity);
        if (!block) { /* `fail` would allocate */
            fputs("cubind-gen: error: out of memory\n", stderr);
            exit(EXIT_COULD_NOT_RUN);
        }
        block->previous = newest;
        block->size = capacity;
        newest = block;
        start = 0;
    }
    newest->used = start + size;
    return newest->bytes + start;
}

void release_all_memory(void) {
    while (newest) {
        Block *previous = newest->previous;
        free(newest);
        newest = previous;
    }
}
