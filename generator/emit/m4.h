/* Builds a script of macro calls, and has m4 turn it into files. */
#pragma once

#include "support/list.h"
#include "support/text.h"

typedef struct {
    const char *path; /* within the output folder */
    const char *text;
} OutputFile;

/* Appends `cbm_NAME(argument, ...)`. Whatever an argument holds comes out as that very text. */
#define MACRO(script, ...) add_macro(script, (const char *const[]){__VA_ARGS__, NULL}, NULL)
/* The same with `calls`, another script, as the last argument, for the template to replay. */
#define MACRO_AROUND(script, calls, ...)                                                           \
    add_macro(script, (const char *const[]){__VA_ARGS__, NULL}, calls)

void add_macro(Text *script, const char *const *name_and_arguments, const Text *calls);

/* Runs m4 on the templates and the script. Gives a list of OutputFile, or fails. */
List expand(const Text *script);
