/* Messages on stderr, as `file:line:column: error: ...`. A message goes on over lines that are
 * indented by four spaces. Any other control character is escaped. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>

enum {
    EXIT_FINE = 0,
    EXIT_FINDINGS = 1,
    EXIT_COULD_NOT_RUN = 2
};

/* With line 0 only the file is shown. With no file, the program's name is shown. */
typedef struct {
    const char *file;
    int line, column;
} Location;

#define NOWHERE ((Location){0})
#define IN_FILE(path) ((Location){.file = (path)})

static inline bool is_same_line(Location one, Location other) {
    return one.file == other.file && one.line == other.line;
}

/* `severity` is "error", "warning" or "note". */
void report(Location where, const char *severity, const char *pattern, ...)
    __attribute__((format(printf, 3, 4)));

/* Reports an error and exits with EXIT_COULD_NOT_RUN. */
_Noreturn void fail(Location where, const char *pattern, ...) __attribute__((format(printf, 2, 3)));

/* While this is set, nothing is printed and `fail` jumps here instead of exiting. */
extern jmp_buf *failure_target;
