/* Structs made with `_ptr`, whose bytes are someone else's. */
#include "core/structs/structs.h"

/* Maps each address that getPtr() has given to its root. The table does not keep the roots
 * alive. */
static cb_table exposed;

/* Does nothing without the GIL, where another thread could free a root while it is looked up. */
void cb_note_exposed(cb_struct *self) {
    cb_struct *root = self->root;
    if (CB_HAS_GIL && !root->raw && !root->is_exposed)
        root->is_exposed = cb_table_put(&exposed, (uintptr_t)root->data, root);
}

void cb_forget_exposed(const cb_struct *root) {
    cb_table_remove(&exposed, (uintptr_t)root->data);
}

void cb_begin_raw_view(cb_struct *view, char *address) {
    view->data = address;
    view->raw = true;
    Py_XINCREF(cb_table_get(&exposed, (uintptr_t)address));
    view->viewed = cb_table_get(&exposed, (uintptr_t)address);
}

void cb_end_raw_view(cb_struct *view) {
    for (uint32_t i = 0; i < view->keeps.count; i++) {
        const cb_keep *keep = &view->keeps.items[i];
        if (cb_as_block(keep->object) && (uintptr_t)cb_read_pointer(keep->at) == keep->bytes)
            cb_write_bits(keep->at, sizeof keep->bytes, 0);
    }
}
