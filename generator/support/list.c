#include "support/list.h"

#include "support/memory.h"

#include <string.h>

void list_add(List *list, const void *item) {
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 4;
        void **items = allocate(list->capacity * sizeof *items);
        if (list->count)
            memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
    }
    /* A list holds const and mutable items alike. */
    memcpy(&list->items[list->count++], &item, sizeof item);
}

static void merge_sort(void **items, void **scratch, size_t count,
                       int (*compare)(const void *, const void *)) {
    if (count < 2)
        return;
    size_t middle = count / 2;
    merge_sort(items, scratch, middle, compare);
    merge_sort(items + middle, scratch, count - middle, compare);
    if (compare(items[middle], items[middle - 1]) >= 0)
        return;
    memcpy(scratch, items, middle * sizeof *items);
    for (size_t left = 0, right = middle, next = 0; left < middle; next++) {
        if (right < count && compare(items[right], scratch[left]) < 0)
            items[next] = items[right++];
        else
            items[next] = scratch[left++];
    }
}

void list_sort(List *list, int (*compare)(const void *, const void *)) {
    merge_sort(list->items, allocate(list->count / 2 * sizeof(void *)), list->count, compare);
}

bool list_has(const List *list, const void *item) {
    EACH(const void, each, *list) {
        if (each == item)
            return true;
    }
    return false;
}
