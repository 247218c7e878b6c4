/* A growing array of pointers. A zeroed List is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void **items;
    size_t count, capacity;
} List;

void list_add(List *list, const void *item);
bool list_has(const List *list, const void *item);

/* A stable sort. `compare` gets the items themselves. */
void list_sort(List *list, int (*compare)(const void *, const void *));

/* EACH(Function, function, api->functions) { ... }. Items must not be null. */
#define EACH(type, item, list)                                                                     \
    for (type * item, *item##_once = (type *)1; item##_once; item##_once = NULL)                   \
        for (size_t item##_index = 0;                                                              \
             item##_index < (list).count && (item = (list).items[item##_index]); item##_index++)
