#include "support/map.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdint.h>
#include <string.h>

typedef struct MapSlot {
    const char *key;
    void *value;
    uint64_t hash; /* spares a look at other keys, which are seldom in the cache */
} MapSlot;

/* FNV-1a */
static uint64_t hash_of(const char *key) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * 0x100000001b3;
    return hash ^ (hash >> 32);
}

/* The key's slot, or the empty one where it belongs. */
static MapSlot *find_slot(const Map *map, const char *key, uint64_t hash) {
    for (size_t index = hash;; index++) {
        MapSlot *slot = &map->slots[index & (map->capacity - 1)];
        if (!slot->key || (slot->hash == hash && equal(slot->key, key)))
            return slot;
    }
}

static void grow(Map *map) {
    Map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 8;
    map->slots = allocate(map->capacity * sizeof(MapSlot));
    for (size_t index = 0; index < old.capacity; index++)
        if (old.slots[index].key)
            *find_slot(map, old.slots[index].key, old.slots[index].hash) = old.slots[index];
}

void *map_get(const Map *map, const char *key) {
    return map->count ? find_slot(map, key, hash_of(key))->value : NULL;
}

void map_put(Map *map, const char *key, const void *value) {
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    uint64_t hash = hash_of(key);
    MapSlot *slot = find_slot(map, key, hash);
    map->count += !slot->key;
    slot->key = key;
    slot->hash = hash;
    /* A map holds const and mutable values alike. */
    memcpy(&slot->value, &value, sizeof value);
}

const char *address_key(const void *object) {
    return format("%p", object);
}
