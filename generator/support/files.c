#include "support/files.h"

#include "support/diagnostic.h"
#include "support/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void clean_text(char *bytes, size_t length) {
    char *end = bytes, previous = '\0';
    size_t index = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (; index < length; index++) {
        char byte = bytes[index];
        if (!byte)
            continue;
        if (byte != '\n' || previous != '\r')
            *end++ = (char)(byte == '\r' ? '\n' : byte);
        previous = byte;
    }
    *end = '\0';
}

static int count_lines(const char *text) {
    int count = 1;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

char *decode_text(const char *path, const char *bytes, size_t length) {
    size_t before_nul = length ? strnlen(bytes, length) : 0;
    char *text = copy_bytes(bytes, before_nul);
    clean_text(text, before_nul);
    if (before_nul < length)
        fail((Location){path, count_lines(text), 1}, "a NUL byte: this is not a UTF-8 text file");
    return text;
}

char *read_text_file(const char *path, size_t limit) {
    FILE *file = fopen(path, "rb");
    if (!file)
        fail(IN_FILE(path), "cannot read: %s", strerror(errno));
    Text content = {0};
    char chunk[1 << 16];
    size_t length = sizeof chunk;
    while (length == sizeof chunk && content.length <= limit) {
        length = fread(chunk, 1, sizeof chunk, file);
        text_add_bytes(&content, chunk, length);
    }
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error)
        fail(IN_FILE(path), "cannot read: %s", strerror(error));
    if (content.length > limit)
        fail(IN_FILE(path), "larger than the limit of %zu bytes", limit);
    return decode_text(path, content.bytes, content.length);
}

const char *absolute_path(const char *path) {
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        fail(IN_FILE(path), "%s", strerror(errno));
    return format("%s", resolved);
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *glob_quoted(const char *path) {
    Text pattern = {0};
    for (; *path; path++)
        text_format(&pattern, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
    return text_string(&pattern);
}
