/* Open addressing with linear probing. At most half of the slots are in use. */
#include "core/support/table.h"

#include <stdlib.h>

/* The entry that has the key, or the empty one where it belongs. */
static cb_table_entry *entry_for(cb_table_slots *slots, uint64_t key) {
    size_t i = cb_table_home(slots, key);
    while (slots->entries[i].value && slots->entries[i].key != key)
        i = (i + 1) & slots->mask;
    return &slots->entries[i];
}

static bool grow(cb_table *table) {
    cb_table_slots *old = table->slots;
    size_t capacity = old ? 2 * (old->mask + 1) : 8;
    cb_table_slots *larger = calloc(1, sizeof *larger + capacity * sizeof(cb_table_entry));
    if (!larger)
        return false;
    larger->mask = capacity - 1;
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(table, &position));)
        *entry_for(larger, entry->key) = *entry;
    if (table->has_unlocked_readers)
        larger->outgrown = old;
    else
        free(old);
    __atomic_store_n(&table->slots, larger, __ATOMIC_RELEASE);
    return true;
}

bool cb_table_put(cb_table *table, uint64_t key, void *value) {
    cb_table_entry *entry = table->slots ? entry_for(table->slots, key) : NULL;
    if (!entry || !entry->value) {
        if (!entry || 2 * table->count > table->slots->mask) {
            if (!grow(table))
                return false;
            entry = entry_for(table->slots, key);
        }
        entry->key = key;
        table->count++;
    }
    __atomic_store_n(&entry->value, value, __ATOMIC_RELEASE);
    return true;
}

void *cb_table_remove(cb_table *table, uint64_t key) {
    cb_table_slots *slots = table->slots;
    cb_table_entry *hole = slots ? entry_for(slots, key) : NULL;
    void *value = hole ? hole->value : NULL;
    if (!value)
        return NULL;
    /* A search stops at an empty slot, so later entries that were pushed past the hole move back.
     */
    size_t at = (size_t)(hole - slots->entries), mask = slots->mask;
    for (size_t i = (at + 1) & mask; slots->entries[i].value; i = (i + 1) & mask) {
        size_t pushed = (i - cb_table_home(slots, slots->entries[i].key)) & mask;
        if (pushed >= ((i - at) & mask)) {
            slots->entries[at] = slots->entries[i];
            at = i;
        }
    }
    slots->entries[at].value = NULL;
    table->count--;
    return value;
}

const cb_table_entry *cb_table_next(const cb_table *table, size_t *position) {
    while (table->slots && *position <= table->slots->mask) {
        const cb_table_entry *entry = &table->slots->entries[(*position)++];
        if (entry->value)
            return entry;
    }
    return NULL;
}

void cb_table_clear(cb_table *table) {
    for (cb_table_slots *slots = table->slots, *next; slots; slots = next) {
        next = slots->outgrown;
        free(slots);
    }
    table->slots = NULL;
    table->count = 0;
}
