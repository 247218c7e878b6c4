#include "support/map.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdint.h>
#include <string.h>

typedef struct MapSlot {
    const char *key;
    void *value;
} MapSlot;

/* The key's slot, or the empty one where it belongs. The hash is FNV-1a. */
static MapSlot *find_slot(const Map *map, const char *key) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *byte = key; *byte; byte++)
        hash = (hash ^ (unsigned char)*byte) * 0x100000001b3;
    for (size_t index = hash ^ (hash >> 32);; index++) {
        MapSlot *slot = &map->slots[index & (map->capacity - 1)];
        if (!slot->key || equal(slot->key, key))
            return slot;
    }
}

static void grow(Map *map) {
    Map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 8;
    map->slots = allocate(map->capacity * sizeof(MapSlot));
    for (size_t index = 0; index < old.capacity; index++)
        if (old.slots[index].key)
            *find_slot(map, old.slots[index].key) = old.slots[index];
}

void *map_get(const Map *map, const char *key) {
    return map->count ? find_slot(map, key)->value : NULL;
}

void map_put(Map *map, const char *key, const void *value) {
    if (2 * map->count >= map->capacity)
        grow(map);
    MapSlot *slot = find_slot(map, key);
    map->count += !slot->key;
    slot->key = key;
    /* A map holds const and mutable values alike. */
    memcpy(&slot->value, &value, sizeof value);
}

const char *address_key(const void *object) {
    return format("%p", object);
}
