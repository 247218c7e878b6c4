#include "core/loading/library.h"

#include "core/calls/errors.h"
#include "core/support/python.h"
#include "core/support/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool cb_per_thread_streams;

/* The choice must not change between two functions of one process. */
static void choose_default_stream(void) {
    static bool chosen;
    static cb_mutex lock;
    cb_lock(&lock);
    const char *setting = cb_environment("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM");
    if (!chosen)
        cb_per_thread_streams = setting && strtol(setting, NULL, 10) != 0;
    chosen = true;
    cb_unlock(&lock);
}

static void *open_without_gil(const char *name, bool only_if_loaded) {
    PyThreadState *thread = PyEval_SaveThread();
    void *loaded = cb_open_library(name, only_if_loaded);
    PyEval_RestoreThread(thread);
    return loaded;
}

/* cubind._libraries knows where to look, and what to say if nothing is found. */
static void *search(const cb_library *library, const char *wanted_by) {
    PyObject *find = cb_import("_libraries", "find");
    PyObject *path = find ? PyObject_CallFunction(find, "ssis", library->name, library->soname,
                                                  library->major, wanted_by)
                          : NULL;
    const char *file = path ? PyBytes_AsString(path) : NULL;
    void *loaded = file ? open_without_gil(file, false) : NULL;
    if (file && !loaded)
        PyErr_Format(cb_exception("UnavailableError"), "%s needs %s, which does not load: %s",
                     wanted_by, library->soname, cb_loader_error());
    Py_XDECREF(path);
    Py_XDECREF(find);
    return loaded;
}

/* The release of a loaded copy, as 1000 * major + 10 * minor. 0 if it is unknown or of another
 * major. */
static int release_of(const cb_library *library, void *copy) {
    int (*get_release)(void *) = copy ? cb_find_symbol(copy, library->get_release) : NULL;
    uint64_t release = 0;
    PyThreadState *thread = PyEval_SaveThread();
    bool is_told = get_release && get_release(&release) == 0;
    PyEval_RestoreThread(thread);
    return is_told && release / 1000 == (uint64_t)library->major ? (int)release : 0;
}

/* Another package may have loaded a release that is older than these bindings. */
static void *newest_copy(const cb_library *library, void *loaded) {
    int release = release_of(library, loaded), wanted = 1000 * library->major + 10 * library->minor;
    if (!release || release >= wanted)
        return loaded;
    PyObject *list = cb_import("_libraries", "copies");
    PyObject *paths =
        list ? PyObject_CallFunction(list, "ss", library->name, library->soname) : NULL;
    Py_XDECREF(list);
    if (!paths)
        return NULL;
    for (Py_ssize_t i = 0; release < wanted && i < PyTuple_Size(paths); i++) {
        void *copy = open_without_gil(PyBytes_AsString(PyTuple_GetItem(paths, i)), false);
        int its_release = release_of(library, copy);
        if (its_release > release) {
            loaded = copy;
            release = its_release;
        }
    }
    Py_DECREF(paths);
    return loaded;
}

void *cb_load_library(cb_library *library, const char *wanted_by) {
    void *loaded = CB_READ_SHARED(library->loaded);
    if (loaded)
        return loaded;
    loaded = search(library, wanted_by);
    if (loaded && library->get_release)
        loaded = newest_copy(library, loaded);
    if (loaded)
        CB_WRITE_SHARED(library->loaded, loaded);
    return loaded;
}

void *cb_optional_symbol(const cb_library *library, const char *symbol) {
    void *loaded = CB_READ_SHARED(library->loaded);
    return loaded ? cb_find_symbol(loaded, symbol) : NULL;
}

/* A library exports each function under the suffix of every minor release up to its own. */
static void *find_with_older_suffix(const cb_library *library, const char *symbol) {
    const char *suffix = strrchr(symbol, '_');
    void *entry = NULL;
    for (int minor = library->minor - 1; suffix && !entry && minor >= 0; minor--) {
        char older[256];
        snprintf(older, sizeof older, "%.*s_%d", (int)(suffix - symbol), symbol, minor);
        entry = cb_optional_symbol(library, older);
    }
    return entry;
}

void *cb_resolve(const cb_function *function) {
    cb_library *library = function->library;
    void *loaded = cb_load_library(library, function->name);
    if (!loaded)
        return NULL;
    const char *symbol = function->symbol;
    if (library->has_per_thread_symbols)
        choose_default_stream();
    if (function->per_thread_symbol && cb_per_thread_streams)
        symbol = function->per_thread_symbol;
    void *entry = cb_find_symbol(loaded, symbol);
    if (!entry && library->minor_in_symbol)
        entry = find_with_older_suffix(library, symbol);
    if (entry)
        CB_WRITE_SHARED(function->cache->entry, entry);
    else if (function->added)
        PyErr_Format(cb_exception("UnavailableError"),
                     "%s needs the symbol %s, which came with %s; %s does not have it",
                     function->name, symbol, function->added, cb_library_file(loaded));
    else
        PyErr_Format(cb_exception("UnavailableError"),
                     "%s needs the symbol %s; %s does not have it", function->name, symbol,
                     cb_library_file(loaded));
    return entry;
}
