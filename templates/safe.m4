cbm_note([|The tables of cubind.safe. bindings/safe/tables.h explains their fields.|])

m4_define([|cbm_safe_file|], [|cbm_c_file($1, safe)#include "safe/reshape.h"
|])

cbm_note([|cbm_destroyer(NAME, SYMBOL, ARGUMENTS IN PARENTHESES, TYPE, ENDED INDEX, STREAM INDEX, LIKE, RETURNS STATUS, STREAM TYPE, SPAN INDEX, REFERENCES INDEX)|])
m4_define([|cbm_destroyer|], [|
static int call_$1(void *entry, const uint64_t *arguments) {
    m4_ifelse($8, true, [|return (int)|])((__typeof__($2) *)entry)$3;m4_ifelse($8, true, , [|
    return 0;|])
}

const cb_destroyer destroyer_$1 = {
    &cb_function_$1, call_$1, &$4, .ended = $5, .stream = $6, .stream_type = $9, .like = $7,
    .span = $10, .references = $11,
};
|])

cbm_note([|cbm_owner_type(NAME, TYPE, DESTROYER, IS EXPLICIT, HOLDS)|])
m4_define([|cbm_owner_type|], [|
m4_ifelse($1, host_memory, [|static |])const cb_owner_type owners_of_$1 = {&$2, $3, .is_explicit = $4, .holds = $5};
|])

cbm_note([|cbm_extern(C TYPE, NAME): a table of a library that this one uses|])
m4_define([|cbm_extern|], [|extern const $1 $2;
|])

cbm_note([|cbm_reshaper(NAME), for a function whose signature is not the status function's|])
m4_define([|cbm_reshaper|], [|
static const cb_safe_function safe_$1;

static PyObject *method_$1(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs, PyObject *keywords) {
    return cb_reshape(&safe_$1, args, nargs, keywords);
}
|])

cbm_note([|cbm_forwarder(NAME), for a function with the status function's signature|])
m4_define([|cbm_forwarder|], [|
CB_DEFINE_METHOD(method_$1, cb_function_$1.wrapper, CB_SAFE_CALL)
|])

cbm_note([|cbm_safe_function(NAME, PARAMETERS, COUNT, REQUIRED, POSITIONAL, DOC, DETAILS)|])
m4_define([|cbm_safe_function|], [|
static const cb_safe_function safe_$1 = {
    .function = &cb_function_$1,
    .signature.name = "$1", .signature.parameters = "$2",
    .signature.parameter_count = $3, .signature.required = $4, .positional = $5,
    .signature.cache = &(cb_function_cache){0}, .method = method_$1,
$7    .doc =
           $6,
};
|])

cbm_note([|cbm_safe_rows(argument or result, ROWS)|])
m4_define([|cbm_safe_rows|], [|    .$1s = (const cb_safe_$1[]){
$2    },
|])
cbm_note([|cbm_safe_argument(NAME, SOURCE, OTHER, KEYWORD, COUNT, MAY BE EMPTY, SIZER)|])
m4_define([|cbm_safe_argument|], [|        {CB_FROM_$2, $3, $4, $5, $6, $7}, /* $1 */
|])
m4_define([|cbm_safe_result|], [|        {.position = $1, .count = $2, .is_text = $3},
|])

cbm_note([|cbm_product(OWNER TYPE, DESTROYER, POSITION AND INPUT, ARGUMENTS, PARENT, HOLDS LIKE, SIZE, UNLESS LENT, IS SHARED, PARENT TYPE)|])
m4_define([|cbm_product_rows|], [|    .products = (const cb_product[]){
$1    },
|])
m4_define([|cbm_product|], [|        {&owners_of_$1, $2, $3, .arguments = {$4},
         .parent = $5, .parent_type = $10, .holds_like = $6, .size = {$7}, .unless_lent = $8, .is_shared = $9},
|])
m4_define([|cbm_holding|], [|    .holding = {$1, .holder = $2, .key = $3, .replaces = $4},
|])
m4_define([|cbm_loan|], [|    .lent_type = $1, .lent = $2, .lent_to = $3,
|])

m4_define([|cbm_owner_type_list|], [|
static const cb_owner_type *const owner_types[] = {
$1    NULL,
};
|])

cbm_note([|cbm_safe_library(NAME, FUNCTIONS)|])
m4_define([|cbm_safe_library|], [|
static const cb_safe_function *const functions[] = {
$2    NULL,
};

const cb_safe_library cb_safe_library_$1 = {&cb_library_$1, functions, owner_types};
|])
