#include "parse/folders.h"

#include "model/limits.h"
#include "support/embedded.h"
#include "support/files.h"
#include "support/map.h"
#include "support/memory.h"
#include "support/text.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

/* A part such as nvvm can have a tree of its own. */
static const char *const LAYOUTS[] = {
    "",
    "/include",
    "/targets/*/include", /* a toolkit or a conda environment */
    "/nvvm/include",
    "/nvidia/*/include", /* unpacked wheels, or site-packages */
    "/nvidia/*/*/include",
    "/lib/python*/site-packages/nvidia/*/include", /* a virtual environment */
    "/lib/python*/site-packages/nvidia/*/*/include",
    NULL,
};
/* The wheels' `nvidia` folder. These fit many trees, so they count only if nothing else does. */
static const char *const LOOSE_LAYOUTS[] = {"/*/include", "/*/nvvm/include", NULL};

static List matching_paths(const char *root, const char *layout) {
    size_t length = strlen(root);
    const char *bare = copy_bytes(root, length - (length > 1 && root[length - 1] == '/'));
    const char *pattern = format("%s%s", glob_quoted(bare), layout);
    List paths = {0};
    glob_t matches = {0};
    if (glob(pattern, 0, NULL, &matches) == 0)
        for (size_t index = 0; index < matches.gl_pathc; index++)
            list_add(&paths, format("%s", matches.gl_pathv[index]));
    globfree(&matches);
    return paths;
}

static void add_groups(List *groups, const char *root, const char *const *layouts) {
    for (; *layouts; layouts++) {
        List paths = matching_paths(root, *layouts), *folders = NEW(List);
        EACH(char, path, paths) {
            if (is_folder(path))
                list_add(folders, path);
        }
        list_add(groups, folders);
    }
}

/* The include folders under `root`, as one List of paths for each layout, in search order. */
static List folder_groups(const char *root) {
    List groups = {0};
    add_groups(&groups, root, LAYOUTS);
    bool has_headers = matching_paths(root, "/*.h").count;
    for (const char *const *layout = LAYOUTS + 1; *layout; layout++)
        has_headers |= matching_paths(root, format("%s/*", *layout)).count > 0;
    if (!has_headers)
        add_groups(&groups, root, LOOSE_LAYOUTS);
    return groups;
}

/* The user did not choose an order for these folders, so two different matches are an error. */
static const char *find_header(const List *folders, const char *name) {
    const char *found = NULL;
    struct stat first = {0};
    EACH(char, folder, *folders) {
        const char *path = format("%s/%s", folder, name);
        struct stat status;
        if (stat(path, &status) != 0)
            continue;
        if (!S_ISREG(status.st_mode))
            fail(IN_FILE(path), "not a regular file");
        if (!found) {
            found = path;
            first = status;
        } else if (status.st_dev != first.st_dev || status.st_ino != first.st_ino) {
            fail(IN_FILE(path), "there is also %s; name the include folder that you mean", found);
        }
    }
    return found;
}

const char *built_in_header_name(const char *path) {
    const char *folder =
        starts_with(path, "generator/libraries/") ? strstr(path, "/include/") : NULL;
    return folder ? folder + strlen("/include/") : NULL;
}

static const char *built_in_header(const char *name) {
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (built_in_header_name(file->path) && equal(built_in_header_name(file->path), name))
            return file->text;
    return NULL;
}

bool is_built_in_header(const char *name) {
    return built_in_header(name);
}

static bool is_on_disk(const List *roots, const char *name) {
    EACH(char, root, *roots) {
        List groups = folder_groups(root);
        EACH(List, folders, groups) {
            if (find_header(folders, name))
                return true;
        }
    }
    return false;
}

bool has_header(const List *roots, const char *name) {
    return is_on_disk(roots, name) || built_in_header(name);
}

static List distinct_headers(const List *roots, const List *names) {
    /* Whoever names such a header first wants that very library, and no stand-in. */
    bool wants_real =
        names->count && built_in_header(names->items[0]) && is_on_disk(roots, names->items[0]);
    List headers = {0};
    Map seen = {0};
    EACH(char, name, *names) {
        if (!*name || *name == '/' || strpbrk(name, "<>\"\r\n"))
            fail(NOWHERE, "'%s' is not a header's name as #include <...> takes it", name);
        if (map_get(&seen, name))
            continue;
        Header *header = NEW(Header);
        header->name = name;
        header->is_built_in = !wants_real && (header->text = built_in_header(name));
        if (header->is_built_in)
            header->path = format(BUILT_IN_HEADERS_FOLDER "/%s", name);
        map_put(&seen, name, header);
        list_add(&headers, header);
    }
    return headers;
}

Sources find_sources(const List *roots, const List *header_names) {
    Sources sources = {.headers = distinct_headers(roots, header_names)};
    Text searched = {0};
    EACH(char, root, *roots) {
        if (!is_folder(root))
            fail(IN_FILE(root), "no such folder");
        text_format(&searched, "%s%s", root_index ? ", " : "", root);
        List groups = folder_groups(root);
        EACH(List, folders, groups) {
            EACH(char, folder, *folders)
                list_add(&sources.folders, folder);
            EACH(Header, header, sources.headers)
                if (!header->path)
                    header->path = find_header(folders, header->name);
        }
    }
    EACH(Header, header, sources.headers) {
        if (!header->path)
            fail(IN_FILE(header->name),
                 "no such header in %s (an include folder or a toolkit root)",
                 text_string(&searched));
        if (!header->is_built_in)
            header->text = read_text_file(header->path, MAX_HEADER_BYTES);
    }
    return sources;
}
