#include "parse/libclang.h"

#include "support/diagnostic.h"
#include "support/files.h"
#include "support/text.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define VARIABLE "CUBIND_LIBCLANG"
#define ADVICE                                                                                     \
    "reading headers needs libclang 14 or later: install your system's package (such as "          \
    "libclang1), or run `pip install libclang` where cubind-gen is installed, or set " VARIABLE    \
    " to the library's path"

struct Libclang clang;

/* Tries the matches from the last by name, which is the newest version. */
static void *open_matching(const char *pattern) {
    void *library = NULL;
    glob_t matches = {0};
    if (glob(pattern, 0, NULL, &matches) == 0)
        for (size_t i = matches.gl_pathc; !library && i > 0; i--)
            library = dlopen(matches.gl_pathv[i - 1], RTLD_LAZY);
    globfree(&matches);
    return library;
}

/* In the Python or conda environment that this program is installed in. */
static void *open_beside_program(void) {
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return NULL;
    const char *bin = glob_quoted(copy_bytes(program, (size_t)(strrchr(program, '/') - program)));
    free(program);
    void *library =
        open_matching(format("%s/../lib*/python*/site-packages/clang/native/libclang.so", bin));
    return library ? library : open_matching(format("%s/../lib/libclang.so*", bin));
}

static void *open_library(void) {
    const char *chosen = getenv(VARIABLE);
    if (chosen && *chosen) {
        void *library = dlopen(chosen, RTLD_LAZY);
        if (!library)
            fail(NOWHERE, VARIABLE ": %s; " ADVICE, dlerror());
        return library;
    }
    void *library = NULL;
#ifdef LIBCLANG_FOLDER /* where the libclang of the build machine is */
    library = dlopen(LIBCLANG_FOLDER "/libclang.so", RTLD_LAZY);
#endif
    if (library || (library = open_beside_program()) ||
        (library = open_matching("/usr/lib/*-linux-gnu/libclang-[1-9][0-9].so.*")) ||
        (library = open_matching("/usr/lib64/libclang.so.*")) ||
        (library = dlopen("libclang.so", RTLD_LAZY)))
        return library;
    fail(NOWHERE, ADVICE);
}

static void find_function(void *library, const char *name, void *pointer) {
    void *function = dlsym(library, name);
    if (!function)
        fail(NOWHERE, "%s; " ADVICE, dlerror());
    memcpy(pointer, &function, sizeof function);
}

void load_libclang(void) {
    if (clang.createIndex)
        return;
    void *library = open_library();
#define FIND(name) find_function(library, "clang_" #name, &clang.name);
    LIBCLANG_FUNCTIONS(FIND)
}
