/* A hash table from text to pointers. A zeroed Map is empty. It has no order to iterate in. */
#pragma once

#include <stddef.h>

typedef struct {
    struct MapSlot *slots;
    size_t count, capacity;
} Map;

/* Null if absent. */
void *map_get(const Map *map, const char *key);

/* Replaces an earlier value. The key is not copied. */
void map_put(Map *map, const char *key, const void *value);

/* A key that stands for an object's identity. */
const char *address_key(const void *object);
