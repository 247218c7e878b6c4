#include "scan/sources.h"

#include "support/diagnostic.h"
#include "support/files.h"
#include "support/map.h"
#include "support/memory.h"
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
    const char *pattern;
    const char *tail;     /* matches the end of a path; null if the pattern starts with . or / */
    const char *absolute; /* matches a whole path, from the working directory */
    bool has_matched;
} Exclusion;

typedef struct {
    List exclusions;
    const char *working_folder, *root;
    SourceReader *reader;
    void *context;
    Map visited; /* by device and inode, since links can lead to a file twice or in a circle */
    Searched searched;
} Walk;

static const char *const SUFFIXES[] = {
    [LANGUAGE_C] = " .c ",
    [LANGUAGE_CXX] = " .cc .cpp .cxx .c++ .cppm .ixx ",
    [LANGUAGE_CUDA] = " .cu .cuh .cuinl .h .hh .hpp .hxx .h++ .inc .inl .ipp .tcc .tpp .txx .def ",
    [LANGUAGE_CYTHON] = " .pyx .pxd .pxi ",
    [LANGUAGE_PYTHON] = " .py .pyi .pyw ",
};
/* x.pyx.in counts as x.pyx, and x.jinja as CUDA. */
static const char TEMPLATE_SUFFIXES[] = " .in .j2 .jinja .jinja2 .template .tmpl .tp .tpl ";

/* False if the suffix is no source's. */
static bool language_by_name(const char *name, Language *language) {
    const char *dot = strrchr(name, '.');
    const char *suffix = dot ? format(" %s ", in_lower_case(dot)) : NULL;
    if (suffix && strstr(TEMPLATE_SUFFIXES, suffix))
        return language_by_name(copy_bytes(name, (size_t)(dot - name)), language) ||
               equal(dot, ".jinja");
    for (Language one = 0; suffix && one < sizeof SUFFIXES / sizeof *SUFFIXES; one++) {
        if (strstr(SUFFIXES[one], suffix)) {
            *language = one;
            return true;
        }
    }
    return false;
}

/* For a script, or a header without a suffix as C++ libraries have them. */
static bool language_by_first_line(FILE *file, Language *language) {
    char line[128] = "";
    if (!fgets(line, sizeof line, file) || fseek(file, 0, SEEK_SET) != 0)
        return false;
    if (starts_with(line, "#!") && strstr(line, "python"))
        *language = LANGUAGE_PYTHON;
    return *language == LANGUAGE_PYTHON || starts_with(line, "//") || starts_with(line, "/*") ||
           starts_with(line, "#if") || starts_with(line, "#include") ||
           starts_with(line, "#pragma");
}

static void warn_unread(Walk *walk, const char *path, const char *reason) {
    report(IN_FILE(path), "warning", "this is not searched: %s", reason);
    walk->searched.unread++;
}

static void read_open_file(Walk *walk, const char *path, FILE *file, size_t size,
                           Language language) {
    char *bytes = malloc(size + 1);
    if (!bytes)
        fail(IN_FILE(path), "out of memory");
    clean_text(bytes, fread(bytes, 1, size, file));
    if (ferror(file))
        warn_unread(walk, path, strerror(errno));
    walk->reader(walk->context, path, bytes, language);
    walk->searched.files++;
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
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    Language language = LANGUAGE_CUDA;
    bool has_suffix = language_by_name(name, &language), is_source = is_named || has_suffix;
    if (!is_source && strchr(name, '.'))
        return;
    FILE *file = fopen(path, "rb");
    if (!file) {
        if (is_source)
            warn_unread(walk, path, strerror(errno));
        return;
    }
    is_source |= !has_suffix && language_by_first_line(file, &language);
    if (is_source && status->st_size > LARGEST_SOURCE)
        warn_unread(walk, path, format("it is larger than %d MiB", LARGEST_SOURCE >> 20));
    else if (is_source && is_first_visit(walk, status))
        read_open_file(walk, path, file, (size_t)status->st_size, language);
    fclose(file);
}

/* Joins `path` to `folder` unless it is absolute, and takes out `.`, `..` and doubled slashes. */
static const char *normal_path(const char *folder, const char *path) {
    char *rest = format("%s/%s", *path == '/' ? "" : folder, path);
    List parts = {0};
    for (char *part; (part = strtok_r(rest, "/", &rest));) {
        if (equal(part, ".."))
            parts.count -= parts.count > 0;
        else if (!equal(part, "."))
            list_add(&parts, part);
    }
    return format("/%s", joined(&parts, "/"));
}

/* Whether the pattern is for a part of the path that starts at `at`, a slash. */
static bool matches_tail(const Exclusion *exclusion, const char *at) {
    if (!exclusion->tail) /* ./x is also for x in a folder that the user named */
        return starts_with(exclusion->pattern, "./") &&
               fnmatch(normal_path("", exclusion->pattern), at, 0) == 0;
    for (; at; at = strchr(at + 1, '/'))
        if (fnmatch(exclusion->tail, at, 0) == 0)
            return true;
    return false;
}

static bool is_excluded(const Walk *walk, const char *path) {
    if (!walk->exclusions.count)
        return false;
    const char *absolute = normal_path(walk->working_folder, path);
    const char *in_root = normal_path("", path + strlen(walk->root));
    bool is_found = false;
    EACH(Exclusion, exclusion, walk->exclusions) {
        if (fnmatch(exclusion->absolute, absolute, 0) == 0 ||
            fnmatch(exclusion->pattern, path, 0) == 0 ||
            (in_root[1] && matches_tail(exclusion, in_root)))
            is_found = exclusion->has_matched = true;
    }
    return is_found;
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
        warn_unread(walk, folder, strerror(errno));
        return;
    }
    const char *prefix =
        equal(folder, ".") ? "" : format("%s%s", folder, ends_with(folder, "/") ? "" : "/");
    for (int i = 0; i < count; i++) {
        const char *path = format("%s%s", prefix, entries[i]->d_name);
        if (!strstr("/./../.git/.hg/.svn/", format("/%s/", entries[i]->d_name)) &&
            !is_excluded(walk, path))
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
            warn_unread(walk, path, strerror(errno));
    } else if (S_ISREG(status.st_mode)) {
        visit_file(walk, path, &status, is_named);
    } else if (S_ISDIR(status.st_mode) && (is_named || !is_environment(path)) &&
               is_first_visit(walk, &status)) {
        visit_folder(walk, path);
    }
}

static Exclusion *exclusion_of(const char *pattern, const char *working_folder) {
    bool is_anchored = *pattern == '/' || starts_with(pattern, "./") || starts_with(pattern, "../");
    Exclusion *exclusion = NEW(Exclusion);
    *exclusion = (Exclusion){pattern, is_anchored ? NULL : normal_path("", pattern),
                             normal_path(glob_quoted(working_folder), pattern), false};
    return exclusion;
}

Searched read_sources(const List *paths, const List *excluded, SourceReader *reader,
                      void *context) {
    Walk walk = {.working_folder = excluded->count ? absolute_path(".") : NULL,
                 .reader = reader,
                 .context = context};
    EACH(char, pattern, *excluded)
        list_add(&walk.exclusions, exclusion_of(pattern, walk.working_folder));
    EACH(char, named, *paths) {
        const char *path =
            named + (starts_with(named, "./") && identifier_length(named + 2) ? 2 : 0);
        walk.root = equal(path, ".") ? "" : path;
        if (!*walk.root || !is_excluded(&walk, path))
            visit(&walk, path, true);
    }
    EACH(Exclusion, exclusion, walk.exclusions)
        if (!exclusion->has_matched)
            report(NOWHERE, "warning", "--exclude %s matches nothing", exclusion->pattern);
    if (!walk.searched.files)
        fail(NOWHERE, "there is no Python, Cython, C, C++ or CUDA source in %s",
             joined(paths, ", "));
    return walk.searched;
}
