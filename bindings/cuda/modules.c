/* With CU_LIBRARY_BINARY_IS_PRESERVED, CUDA goes on reading a library's image, so it is kept. */
#include "cuda/lifetimes.h"

static void keep_preserved_image(cb_hook_run *run) {
    cb_call *call = run->call;
    const CUlibraryOption *options = cb_hook_pointer(run, 1);
    cb_keep_library_input(run, false);
    bool is_preserved = false;
    for (uint64_t i = 0; call->succeeded && !call->stopped && i < run->arguments[2].value; i++)
        is_preserved |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED;
    if (!is_preserved)
        return;
    cb_resource *library = cb_as_owner(call->outputs[0])->resource;
    PyObject *image = cb_hook_object(run, 0);
    if (PyUnicode_Check(image))
        library->keep = Py_NewRef(image);
    else
        cb_proceed(call, cb_keep_input(library, image));
}

/* Hook arguments: (image, library options, their count). */
const cb_hook cb_hook_library_loaded = {.is_safe_only = true, .after = keep_preserved_image};
