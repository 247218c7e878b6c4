/* Checks that the memory behind a struct's pointer is as large as the struct's sizes say. */
#include "core/arrays/arrays.h"
#include "core/calls/errors.h"
#include "core/calls/memory_notes.h"
#include "core/handles/handles.h"
#include "core/hooks.h"
#include "core/structs/structs.h"
#include "core/values/buffers.h"

static size_t times_plus(size_t a, size_t b, size_t c) {
    size_t result;
    return __builtin_add_overflow(cb_times(a, b), c, &result) ? SIZE_MAX : result;
}

/* The last row needs no padding. */
size_t cb_describe_rows(cb_site *site, cb_rows rows) {
    if (!rows.width || !rows.height || !rows.depth)
        return 0;
    size_t last_slice = times_plus(rows.z, 1, rows.depth - 1);
    size_t pitch = rows.pitch ? rows.pitch : rows.width;
    site->rows = (cb_stretch){times_plus(rows.x, 1, rows.width), pitch};
    site->planes =
        (cb_stretch){times_plus(times_plus(rows.y, 1, rows.height - 1), pitch, site->rows.end),
                     cb_times(rows.slice_height ? rows.slice_height : rows.height, pitch)};
    return times_plus(last_slice, site->planes.step, site->planes.end);
}

size_t cb_touched_size(cb_site *site, const cb_member *member, const char *data) {
    const cb_field *term = member->extent;
    if (member->extent_count <= 1)
        return member->extent_count ? cb_read_field(term[0], data) : 0;
    cb_rows rows = {cb_read_field(term[0], data), cb_read_field(term[1], data),
                    cb_read_field(term[2], data), cb_read_field(term[3], data),
                    cb_read_field(term[4], data), .depth = 1};
    if (member->extent_count > 5) {
        rows.z = cb_read_field(term[5], data);
        rows.slice_height = member->extent_count > 6 ? cb_read_field(term[6], data) : 0;
        rows.depth = member->extent_count > 7 ? cb_read_field(term[7], data) : 1;
    }
    if (cb_extras(member)->rows_in_bytes)
        cb_extras(member)->rows_in_bytes(data + cb_extras(member)->item_size.offset, &rows);
    else if (cb_extras(member)->item_size.size)
        rows.width = cb_times(rows.width, cb_read_field(cb_extras(member)->item_size, data));
    return cb_describe_rows(site, rows);
}

static bool check(const cb_site *site, cb_keep keep, size_t size, unsigned usage) {
    if (!keep.lock || !cb_is_buffer_lock(keep.lock))
        return !keep.object || cb_check_kept_memory(site, keep, size, usage);
    cb_locked buffer = cb_what_is_locked(keep.lock);
    if (usage & CB_WRITTEN && buffer.is_read_only)
        return cb_raise(site, PyExc_TypeError, "CUDA writes to this buffer, but it is read-only");
    if (buffer.length < size)
        return cb_raise_short(site, "byte", buffer.length, size);
    return cb_as_handle(keep.object) || (cb_check_copy_end(site, keep.object, NULL, size, usage) &&
                                         cb_note_buffer(site->call, keep.object));
}

/* The root is pinned, so its keeps do not change. */
static bool check_first_in(const cb_site *site, cb_struct *root, const char *at, size_t length,
                           size_t size, unsigned usage) {
    const cb_keep *first = cb_first_keep_in(&root->keeps, at, length);
    if (!first)
        return true;
    cb_keep keep = cb_find_keep(root, first->at);
    bool ok = check(site, keep, size, usage);
    cb_drop_keep(keep);
    return ok;
}

bool cb_check_extent(const cb_site *site, cb_struct *root, const cb_member *member,
                     const char *data) {
    if (!cb_first_keep_in(&root->keeps, data + member->offset, member->size))
        return true; /* a plain address, whose size is unknown */
    cb_site own = *site;
    own.record = data;
    size_t size = cb_touched_size(&own, member, data);
    return check_first_in(&own, root, data + member->offset, member->size, size,
                          member->usage | (member->extent ? CB_TOUCHED : 0));
}

bool cb_check_each_extent(const cb_site *site, cb_struct *root, const cb_member *member,
                          const char *data, cb_struct *block, size_t count) {
    cb_keep keep = cb_find_keep(root, data + member->extent[1].offset);
    const cb_struct *sizes = cb_as_block(keep.object);
    cb_site own = *site;
    own.record = data;
    bool ok = true;
    for (size_t i = 0; ok && sizes && i < count && i < sizes->count; i++) {
        own.item = i + 1;
        ok = check_first_in(&own, block, block->data + i * sizeof(void *), sizeof(void *),
                            ((const size_t *)sizes->data)[i], member->usage | CB_TOUCHED);
    }
    cb_drop_keep(keep);
    return ok;
}

void cb_check_pointer_in(cb_call *call, int index, cb_rows rows, unsigned usage) {
    cb_struct *given = call->stopped ? NULL : cb_as_struct(call->args[index]);
    cb_site site = {.call = call, .index = (int16_t)index};
    size_t size = cb_describe_rows(&site, rows);
    if (given)
        cb_proceed(call, check_first_in(&site, given->root, given->data, given->type->size, size,
                                        usage | CB_TOUCHED));
}
