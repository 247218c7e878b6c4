#include "scan/sources.h"

#include "support/diagnostic.h"
#include "support/files.h"
#include "support/map.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_SOURCE = 512 << 20
};

typedef struct {
    const List *excluded;
    SourceReader *reader;
    void *context;
    Map visited; /* by device and inode, since links can lead to a file twice or in a circle */
    size_t file_count;
} Walk;

static const char python_suffixes[] = " .py .pyi .pyw .pyx .pxd .pxi ";
static const char c_suffixes[] =
    " .c .h .cc .hh .cpp .hpp .cxx .hxx .c++ .h++ .cppm .ixx .cu .cuh .inc .inl .ipp .tcc .tpp ";

/* The suffix in lower case between spaces, or "". A template such as x.pyx.in counts as x.pyx. */
static const char *suffix_of(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    size_t length = strlen(name) - (ends_with(name, ".in") ? strlen(".in") : 0);
    const char *stem = in_lower_case(copy_bytes(name, length));
    return strchr(stem, '.') ? format(" %s ", strrchr(stem, '.')) : "";
}

static bool is_python_script(FILE *file) {
    char line[128];
    bool found =
        fgets(line, sizeof line, file) && starts_with(line, "#!") && strstr(line, "python");
    return fseek(file, 0, SEEK_SET) == 0 && found;
}

static void warn_unread(const char *path, const char *reason) {
    report(IN_FILE(path), "warning", "this is not searched: %s", reason);
}

static void read_open_file(Walk *walk, const char *path, FILE *file, size_t size,
                           Language language) {
    char *bytes = malloc(size + 1);
    if (!bytes)
        fail(IN_FILE(path), "out of memory");
    clean_text(bytes, fread(bytes, 1, size, file));
    if (ferror(file))
        warn_unread(path, strerror(errno));
    walk->reader(walk->context, path, bytes, language);
    walk->file_count++;
    free(bytes);
}

static bool is_first_visit(Walk *walk, const struct stat *status) {
    const char *key = format("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    bool is_first = !map_get(&walk->visited, key);
    map_put(&walk->visited, key, key);
    return is_first;
}

/* A file that the user named is read whatever its suffix. */
static void visit_file(Walk *walk, const char *path, const struct stat *status, bool is_named) {
    const char *suffix = suffix_of(path);
    bool is_python = *suffix && strstr(python_suffixes, suffix);
    bool is_source = is_named || is_python || (*suffix && strstr(c_suffixes, suffix));
    if (!is_source && *suffix)
        return;
    FILE *file = fopen(path, "rb");
    if (!file) {
        if (is_source)
            warn_unread(path, strerror(errno));
        return;
    }
    is_python |= is_python_script(file);
    if (is_source && status->st_size > LARGEST_SOURCE)
        warn_unread(path, format("it is larger than %d MiB", LARGEST_SOURCE >> 20));
    else if ((is_source || is_python) && status->st_size <= LARGEST_SOURCE &&
             is_first_visit(walk, status))
        read_open_file(walk, path, file, (size_t)status->st_size,
                       is_python ? LANGUAGE_PYTHON : LANGUAGE_C);
    fclose(file);
}

static bool is_excluded(const Walk *walk, const char *path, const char *name) {
    EACH(char, pattern, *walk->excluded) {
        const char *bare = copy_bytes(pattern, strlen(pattern) - ends_with(pattern, "/"));
        if (fnmatch(bare, path, 0) == 0 || fnmatch(bare, name, 0) == 0)
            return true;
    }
    return strstr("/./../.git/.hg/.svn/", format("/%s/", name));
}

/* What is installed in an environment is not the project's code. */
static bool is_environment(const char *folder) {
    return access(format("%s/pyvenv.cfg", folder), F_OK) == 0 ||
           access(format("%s/conda-meta", folder), F_OK) == 0;
}

static void visit(Walk *walk, const char *path, bool is_named);

static void visit_folder(Walk *walk, const char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) {
        warn_unread(folder, strerror(errno));
        return;
    }
    const char *prefix =
        equal(folder, ".") ? "" : format("%s%s", folder, ends_with(folder, "/") ? "" : "/");
    for (int i = 0; i < count; i++) {
        const char *path = format("%s%s", prefix, entries[i]->d_name);
        if (!is_excluded(walk, path, entries[i]->d_name))
            visit(walk, path, false);
        free(entries[i]);
    }
    free(entries);
}

static void visit(Walk *walk, const char *path, bool is_named) {
    struct stat status;
    if (stat(path, &status) != 0) {
        if (is_named)
            fail(IN_FILE(path), "cannot read: %s", strerror(errno));
        if (errno != ENOENT && errno != ELOOP)
            warn_unread(path, strerror(errno));
    } else if (S_ISREG(status.st_mode)) {
        visit_file(walk, path, &status, is_named);
    } else if (S_ISDIR(status.st_mode) && (is_named || !is_environment(path)) &&
               is_first_visit(walk, &status)) {
        visit_folder(walk, path);
    }
}

void read_sources(const List *paths, const List *excluded, SourceReader *reader, void *context) {
    Walk walk = {.excluded = excluded, .reader = reader, .context = context};
    EACH(char, path, *paths) {
        visit(&walk, starts_with(path, "./") && identifier_length(path + 2) ? path + 2 : path,
              true);
    }
    if (!walk.file_count)
        fail(NOWHERE, "there is no Python, Cython, C, C++ or CUDA source in %s",
             joined(paths, ", "));
}
