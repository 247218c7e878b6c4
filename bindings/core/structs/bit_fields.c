/* Members that are bit-fields. Their `offset` and `size` are those of the bytes that they touch. */
#include "core/structs/structs.h"

static uint64_t read_bytes(cb_struct *self, const cb_member *member) {
    uint64_t bytes = 0;
    cb_copy_out(self->root, self->data + member->offset, member->size, &bytes);
    return bytes;
}

PyObject *cb_read_bit_field(cb_struct *self, const cb_member *member) {
    int spare = 64 - member->width;
    uint64_t at_top = read_bytes(self, member) << (spare - member->first_bit);
    uint64_t value =
        member->type->is_signed ? (uint64_t)((int64_t)at_top >> spare) : at_top >> spare;
    return cb_load(member->type, &value);
}

bool cb_assign_bit_field(cb_struct *self, const cb_member *member, PyObject *value) {
    uint64_t mask = UINT64_MAX >> (64 - member->width);
    cb_type narrow = {"the bit-field", .kind = CB_INTEGER, CB_LAYOUT(int64_t), .is_signed = true};
    narrow.most = (int64_t)(mask >> member->type->is_signed);
    narrow.least = member->type->is_signed ? -narrow.most - 1 : 0;
    cb_site site = {.container = self->type, .member = member};
    uint64_t bits;
    if (!cb_store_integer(&site, &narrow, value, &bits))
        return false;
    uint64_t bytes = (read_bytes(self, member) & ~(mask << member->first_bit)) |
                     (bits & mask) << member->first_bit;
    return cb_write_struct(&site, self->root, self->data + member->offset, (char *)&bytes,
                           member->size, &(cb_keeps){0});
}
