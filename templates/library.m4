cbm_note([|The files that tie a library's tables and wrappers together.|])

cbm_note([|cbm_declarations(LIBRARY, HEADER, LINES)|])
m4_define([|cbm_declarations|], [|cbm_file($1/declarations.h)/* cbm_banner */
#pragma once

#include "core/calls/wrapper.h"

#include <$2>

/* What NVIDIA deprecates is bound all the same. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

extern cb_library cb_library_$1;
$3|])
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
$1    {0},
};
|])
m4_define([|cbm_constant|], [|    {"$1", (uint64_t)$2, $3},
|])

cbm_note([|cbm_library(NAME, SONAME, MAJOR, MINOR, RAISES, MINOR IN SYMBOL, HAS PER-THREAD SYMBOLS, STATUS, INVALID HANDLE)|])
m4_define([|cbm_library|], [|
cb_library cb_library_$1 = {
    .name = "$1",
    .soname = "$2",
    .major = $3,
    .minor = $4,
    .raises = $5,
    .minor_in_symbol = $6,
    .has_per_thread_symbols = $7,
    .status = &$8,
    .invalid_handle = $9,
    .types = types,
    .constants = constants,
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
