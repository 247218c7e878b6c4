cbm_note([|The files that tie a library's tables and wrappers together.|])

cbm_note([|cbm_includes(LIBRARY, LINES) starts the header, and cbm_declarations(LIBRARY, LINES) ends it|])
m4_define([|cbm_includes|], [|cbm_file($1/declarations.h)/* cbm_banner */
#pragma once

#include "core/calls/wrapper.h"

/* What is deprecated is bound all the same. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

$2|])
m4_define([|cbm_macro|], [|#define $1 $2
|])
m4_define([|cbm_include_library|], [|#include "$1/declarations.h"
|])
m4_define([|cbm_include_hooks|], [|#include "cuda/hooks.h"
|])
m4_define([|cbm_declare_tag|], [|$1 $2;
|])
m4_define([|cbm_include_header|], [|#include <$1>
|])
m4_define([|cbm_declarations|], [|
extern cb_library cb_library_$1;
$2|])
m4_define([|cbm_declare_typedef|], [|typedef $1;
|])
m4_define([|cbm_declare_type|], [|extern cb_type $1;
|])
m4_define([|cbm_declare_choices|], [|extern const cb_choices cb_choices_$1;
|])
m4_define([|cbm_declare_function|], [|extern const cb_function $1;
|])

m4_define([|cbm_address_of|], [|    &$1,
|])
m4_define([|cbm_type_list|], [|
static cb_type *const types[] = {
$1    NULL,
};
|])
m4_define([|cbm_function_list|], [|
static const cb_function *const functions[] = {
$1    NULL,
};
|])

cbm_note([|cbm_constant_list(ROWS) of cbm_constant(PYTHON NAME, C NAME, IS SIGNED)|])
m4_define([|cbm_constant_list|], [|
static const cb_constant constants[] = {
m4_define([|cbm_constant|], [|    {(uint64_t)$|][|2, $|][|3},
|])$1    {0},
};
static const char constant_names[] =
m4_define([|cbm_constant|], [|    "$|][|1\0"
|])$1    "";
|])

cbm_note([|cbm_alias_list(ROWS) of cbm_alias(NAME, TYPE)|])
m4_define([|cbm_alias_list|], [|
static cb_alias aliases[] = {
$1    {0},
};
|])
m4_define([|cbm_alias|], [|    {"$1", &$2, NULL},
|])

cbm_note([|cbm_last_error(GET, PEEK, PROBE), a detail of cbm_library|])
m4_define([|cbm_last_error|], [|    .last_error = &(cb_error_record){{.name = "$1"}, {.name = "$2"}, {.name = "$3"}},
|])

cbm_note([|cbm_library(NAME, DETAILS)|])
m4_define([|cbm_library|], [|
cb_library cb_library_$1 = {
    .name = "$1",
$2    .aliases = aliases,
    .types = types,
    .constants = constants,
    .constant_names = constant_names,
    .functions = functions,
};
|])

cbm_note([|cbm_libraries(CALLS) of cbm_each_library(NAME)|])
m4_define([|cbm_for_libraries|], [|m4_define([|cbm_each_library|], [|$2|])$1|])
m4_define([|cbm_libraries|], [|cbm_file(libraries.c)/* cbm_banner */
#include "safe/tables.h"

cbm_for_libraries([|$1|], [|extern cb_library cb_library_|]cbm_name[|;
extern const cb_safe_library cb_safe_library_|]cbm_name[|;
|])
cb_library *const cb_libraries[] = {
cbm_for_libraries([|$1|], [|    &cb_library_|]cbm_name[|,
|])    NULL,
};

const cb_safe_library *const cb_safe_libraries[] = {
cbm_for_libraries([|$1|], [|    &cb_safe_library_|]cbm_name[|,
|])    NULL,
};
|])
m4_define([|cbm_name|], [|$[||]1|])
