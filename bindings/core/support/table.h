/* A hash table from numbers to non-null pointers. A zeroed cb_table is an empty one.
 *
 * Its functions take no lock, set no exception and need no GIL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    void *value; /* null in an empty slot */
} cb_table_entry;

typedef struct cb_table_slots {
    size_t mask;
    struct cb_table_slots *outgrown;
    cb_table_entry entries[];
} cb_table_slots;

typedef struct {
    cb_table_slots *slots;
    size_t count;
    /* If set, threads may read while one adds. Nothing may then be removed. */
    bool has_unlocked_readers;
} cb_table;

/* The product's top bytes are its best mixed. Lower ones crowd addresses that are 64 bytes apart.
 */
static inline size_t cb_table_home(const cb_table_slots *slots, uint64_t key) {
    return __builtin_bswap64(key * 0x9E3779B97F4A7C15U) & slots->mask;
}

static inline void *cb_table_get(const cb_table *table, uint64_t key) {
    const cb_table_slots *slots = __atomic_load_n(&table->slots, __ATOMIC_ACQUIRE);
    if (!slots)
        return NULL;
    for (size_t i = cb_table_home(slots, key);; i = (i + 1) & slots->mask) {
        void *value = __atomic_load_n(&slots->entries[i].value, __ATOMIC_ACQUIRE);
        if (!value || slots->entries[i].key == key)
            return value;
    }
}

/* Adds or replaces. False if memory ran out, which replacing never does. */
bool cb_table_put(cb_table *table, uint64_t key, void *value);

/* Gives the removed value, or null if the key was absent. */
void *cb_table_remove(cb_table *table, uint64_t key);

/* For a loop over a table that does not change meanwhile. `*position` starts at 0. */
const cb_table_entry *cb_table_next(const cb_table *table, size_t *position);

void cb_table_clear(cb_table *table);
