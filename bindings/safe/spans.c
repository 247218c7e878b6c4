/* A span is the range of values that a resource such as a mapping covers. This file finds the
 * resource from any value in its span. */
#include "safe/owners.h"

#include <search.h>
#include <stdlib.h>

/* The spans that one destroy function ends. They never overlap each other. */
typedef struct family {
    const cb_destroyer *destroyer;
    void *tree;
    struct family *next;
} family;

/* Under the registry's lock. */
static family *families;

void cb_forget_spans(void) {
    families = NULL;
}

/* Spans that overlap count as equal, so that a search finds one of them. */
static int compare(const void *left, const void *right) {
    const cb_span *a = left, *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

static family *family_of(const cb_destroyer *destroyer) {
    family **link = &families;
    while (*link && (*link)->destroyer != cb_family(destroyer))
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link)))
        (*link)->destroyer = cb_family(destroyer);
    return *link;
}

void cb_index_span(cb_resource *resource) {
    family *own = family_of(resource->destroyer);
    cb_span *const *entry = own ? (cb_span **)tsearch(&resource->span, &own->tree, compare) : NULL;
    resource->span.tree = entry && *entry == &resource->span ? &own->tree : NULL;
}

void cb_unindex_span(cb_resource *resource) {
    tdelete(&resource->span, resource->span.tree, compare);
    resource->span.tree = NULL;
}

cb_resource *cb_retain_first_span(const cb_destroyer *destroyer, uint64_t start, uint64_t end) {
    cb_resource *lowest = NULL;
    cb_lock_registry();
    const family *own = family_of(destroyer);
    cb_span *const *entry;
    while (
        own && start < end &&
        (entry = (cb_span **)tfind(&(cb_span){.start = start, .end = end}, &own->tree, compare))) {
        lowest = (cb_resource *)((char *)*entry - offsetof(cb_resource, span));
        end = lowest->span.start;
    }
    if (lowest)
        lowest->references++;
    cb_unlock_registry();
    return lowest;
}

static const family *family_after(const family *previous) {
    cb_lock_registry();
    const family *next = previous ? previous->next : families;
    cb_unlock_registry();
    return next;
}

bool cb_keep_spans_around(cb_resource *resource) {
    uint64_t end = resource->span.end ? resource->span.end : resource->value + 1;
    for (const family *other = NULL; (other = family_after(other));) {
        if (other->destroyer == cb_family(resource->destroyer) ||
            other->destroyer->type != resource->kind->type)
            continue;
        cb_resource *around;
        for (uint64_t start = resource->value;
             (around = cb_retain_first_span(other->destroyer, start, end));) {
            start = around->span.end;
            if (!cb_add_parent(resource, around))
                return false;
        }
    }
    return true;
}

uint64_t cb_end_of_spans(const cb_type *type, uint64_t start) {
    cb_lock_registry();
    for (const family *each = families; each;) {
        cb_span *const *entry =
            each->destroyer->type == type
                ? (cb_span **)tfind(&(cb_span){.start = start, .end = start + 1}, &each->tree,
                                    compare)
                : NULL;
        start = entry ? (*entry)->end : start;
        each = entry ? families : each->next;
    }
    cb_unlock_registry();
    return start;
}
