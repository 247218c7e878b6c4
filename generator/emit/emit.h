/* The plan as macro calls. Each emitter appends to the script. */
#pragma once

#include "emit/m4.h"
#include "plan/plan.h"

/* A list of OutputFile. */
List emit_bindings(const Plan *plan);

void emit_wrapper(Text *script, const BoundFunction *function);

void emit_enums(Text *script, const Library *library);
void emit_handles(Text *script, const Library *library);
void emit_structs(Text *script, const Library *library);

void emit_safe(Text *script, const Library *library);

/* modules.c */

void emit_modules(Text *script, const Plan *plan);
/* The name of a library's .py and .pyi files, without the extension. */
const char *module_file(const Plan *plan, const Library *library);
/* char: what the status module takes from hand-written Python. */
List names_by_hand(const Library *library);
/* A string literal. "None" for null. */
const char *python_string(const char *text);

/* project.c */

/* Both lists are of OutputFile. */
List as_project(const Plan *plan, const List *bindings);
/* Adds a file that is not made by a template, marked as generated. */
void add_copy(List *files, const char *path, const char *text);

/* c_text.c: pieces of C */

const char *c_number(long number);
const char *c_bool(bool value);
const char *c_usage(unsigned usage);
const char *c_form(Form form);
/* A string literal, continued on a new line after each line of `text`. "NULL" for null. */
const char *c_string(const char *text);
const char *c_function(const BoundFunction *function);
/* What selects the status in the function's result: ".member", or nothing. */
const char *c_status_member(const BoundFunction *function);
/* A name that the header declares with the symbol's type. */
const char *c_prototype(const BoundFunction *function);
