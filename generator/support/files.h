#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Every file is taken as UTF-8, and none is decoded. This drops a byte-order mark and NULs, makes
 * all line ends LF, and adds a terminator, for which `bytes` must have room. */
void clean_text(char *bytes, size_t length);

/* A file's cleaned text. Fails if it is unreadable, is larger than `limit` bytes or holds a NUL. */
char *read_text_file(const char *path, size_t limit);

/* The same for bytes that are already in memory. `path` is for messages. */
char *decode_text(const char *path, const char *bytes, size_t length);

/* Of something that exists. */
const char *absolute_path(const char *path);

bool is_folder(const char *path);

/* A pattern for glob() that matches just this path. */
const char *glob_quoted(const char *path);
