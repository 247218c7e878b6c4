/* The name of an extern "C" kernel says nothing of its parameters. So cubind.safe adds a marker to
 * the source: a variable whose mangled name has the kernel's type. These hooks take it from NVRTC
 * to the loaded image. _markers.py has the texts. */
#include "core/loading/library.h"
#include "cuda/kernels/kernels.h"

#include <stdlib.h>

/* Steals `text`, which is bytes or None, and passes it to the library in place of a string. */
static bool replace_string(cb_call *call, const char **place, PyObject *text) {
    bool is_new = text && text != Py_None;
    if (cb_proceed(call, text && cb_keep_for_call(call, text)) && is_new)
        *place = PyBytes_AsString(text);
    Py_XDECREF(text);
    return is_new;
}

static PyObject *ask_python(const char *name, PyObject *arguments) {
    return cb_ask_about_types("_markers", name, arguments);
}

static _Atomic bool has_marked_a_source;

static void mark_source(cb_hook_run *run) {
    const cb_program_created_arguments *given = CB_ARGUMENTS(program_created, run);
    const char *source = *given->source.value;
    if (!source)
        return;
    PyObject *texts = Py_BuildValue("[y]", source);
    for (int i = 0; texts && given->headers.value && i < given->count.value; i++) {
        const char *header = given->headers.value[i];
        PyObject *text = PyBytes_FromString(header ? header : "");
        if (!text || PyList_Append(texts, text) < 0)
            Py_CLEAR(texts);
        Py_XDECREF(text);
    }
    PyObject *marked = ask_python("mark_source", texts ? PyList_AsTuple(texts) : NULL);
    Py_XDECREF(texts);
    if (replace_string(run->call, given->source.value, marked))
        has_marked_a_source = true;
}

const cb_hook cb_hook_program_created = {.is_safe_only = true, .before = mark_source};

static bool log_may_blame_markers(const cb_library *nvrtc, const void *program) {
    int (*get_size)(const void *, size_t *) = cb_optional_symbol(nvrtc, "nvrtcGetProgramLogSize");
    int (*get_log)(const void *, char *) = cb_optional_symbol(nvrtc, "nvrtcGetProgramLog");
    size_t size = 0;
    char *log =
        get_size && get_log && !get_size(program, &size) && size > 1 ? calloc(size + 1, 1) : NULL;
    static const char *const signs[] = {"cubind_", "CUBIND_", "global constant data"};
    bool has_log = log && !get_log(program, log);
    /* NVRTC 12.0 does not quote the line of an error, so that may be any. */
    bool mentions = has_log && strstr(log, ": error: ") && !strchr(log, '^');
    for (size_t i = 0; has_log && i < CB_COUNT(signs); i++)
        mentions |= strstr(log, signs[i]) != NULL;
    free(log);
    return mentions;
}

static bool add_option(cb_hook_run *run, const char *option) {
    const cb_program_compiled_arguments *given = CB_ARGUMENTS(program_compiled, run);
    size_t count = (size_t)*given->count.value;
    const char **options = (const char **)cb_scratch(run->call, count + 1, sizeof *options, 8);
    if (!cb_proceed(run->call, options))
        return false;
    for (size_t i = 0; i < count; i++)
        options[i] = (*given->options.value)[i];
    options[count] = option;
    *given->options.value = options;
    ++*given->count.value;
    return true;
}

/* Tells our lines if the output is PTX, whose limits are checked only after this call. */
static void announce_ptx(cb_hook_run *run) {
    const cb_program_compiled_arguments *given = CB_ARGUMENTS(program_compiled, run);
    for (int i = 0; i < *given->count.value; i++)
        if ((*given->options.value)[i] && strstr((*given->options.value)[i], "sm_"))
            return;
    if (has_marked_a_source)
        add_option(run, "-DCUBIND_FOR_PTX");
}

/* The program must see only its own messages. So if the log may be about our lines, as it is after
 * an unclosed brace, compile again without them. */
static void compile_without_markers(cb_hook_run *run) {
    const cb_program_compiled_arguments *given = CB_ARGUMENTS(program_compiled, run);
    cb_call *call = run->call;
    int (*compile)(const void *, int, const char *const *) = cb_entry(call, call->function);
    if (!compile || !has_marked_a_source || !add_option(run, "-DCUBIND_WITHOUT_TYPES"))
        return;
    PyThreadState *thread = PyEval_SaveThread();
    if (log_may_blame_markers(call->function->library, given->program.value))
        cb_succeeded(call,
                     compile(given->program.value, *given->count.value, *given->options.value));
    PyEval_RestoreThread(thread);
}

const cb_hook cb_hook_program_compiled = {
    .is_safe_only = true, .before = announce_ptx, .after = compile_without_markers};

static PyObject *view_of(const void *bytes, size_t size) {
    return PyMemoryView_FromMemory((char *)(uintptr_t)bytes, (Py_ssize_t)size, PyBUF_READ);
}

/* A fatbin compresses its images, but not their names. */
static void mark_fatbin_entry(cb_hook_run *run) {
    const cb_fatbin_entry_added_arguments *given = CB_ARGUMENTS(fatbin_entry_added, run);
    cb_check_image(run->call, given->code.index, given->code.value, given->size.value);
    if (run->call->stopped ||
        !cb_size_of_image(run->call->args[given->code.index], given->code.value))
        return;
    PyObject *code = view_of(given->code.value, given->size.value);
    replace_string(run->call, given->name.value,
                   ask_python("mark_name", Py_BuildValue("yN", *given->name.value, code)));
}

const cb_hook cb_hook_fatbin_entry_added = {.is_safe_only = true, .before = mark_fatbin_entry};

/* Steals `markers`. They are the `details` of a module or a library. */
static void keep_markers(cb_call *call, PyObject *markers) {
    const cb_owner *image = cb_as_owner(call->outputs[0]);
    size_t size = markers && markers != Py_None ? (size_t)PyBytes_Size(markers) : 0;
    if (image && size) {
        char *copy = malloc(size + 1);
        cb_cuda(image->resource)->details =
            copy ? memcpy(copy, PyBytes_AsString(markers), size + 1) : PyErr_NoMemory();
        cb_forget_kernels();
    }
    cb_proceed(call, !PyErr_Occurred());
    Py_XDECREF(markers);
}

void cb_keep_markers_of_image(cb_call *call, int index, const void *image) {
    size_t size =
        call->succeeded && !call->stopped ? cb_size_of_image(call->args[index], image) : 0;
    if (size)
        keep_markers(call, ask_python("markers_in", Py_BuildValue("(N)", view_of(image, size))));
}

void cb_keep_markers_of_file(cb_call *call, const char *path) {
    if (call->succeeded && !call->stopped && path)
        keep_markers(call, ask_python("markers_in_file", Py_BuildValue("(y)", path)));
}

static void keep_markers_of_module_file(cb_hook_run *run) {
    cb_keep_markers_of_file(run->call, *CB_ARGUMENTS(module_file_loaded, run)->path.value);
}

const cb_hook cb_hook_module_file_loaded = {.is_safe_only = true,
                                            .after = keep_markers_of_module_file};

static bool is_image(const cb_resource *resource) {
    const cb_type *type = resource->kind ? resource->kind->type : NULL;
    return resource->destroyer && (type == &cb_type_CUmodule || type == &cb_type_CUlibrary);
}

PyObject *cb_markers_of(cb_kernel_origin origin, const cb_owner *owner) {
    const cb_type *type = origin.is_library_kernel ? &cb_type_CUlibrary : &cb_type_CUmodule;
    cb_resource *found = origin.image ? cb_retain_by_value(type, (uintptr_t)origin.image) : NULL;
    cb_resource *image = found ? found : owner ? owner->resource : NULL;
    while (image && !is_image(image))
        image = image->parent_count ? image->parents[0] : NULL;
    PyObject *markers = Py_BuildValue("y", image ? cb_cuda(image)->details : NULL);
    cb_release(found, CB_WARN);
    return markers;
}
