#include "emit/emit.h"

const char *c_number(long number) {
    return format("%ld", number);
}

const char *c_bool(bool value) {
    return value ? "true" : "false";
}

const char *c_usage(unsigned usage) {
    static const char *const names[] = {
        "CB_WRITTEN",     "CB_NULLABLE",    "CB_PATH",       "CB_ON_DEVICE",
        "CB_FILLS_BYTES", "CB_OR_ONE",      "CB_OR_ADDRESS", "CB_HEX",
        "CB_OUTPUT",      "CB_UNSIZED",     "CB_TEXT",       "CB_ADDRESSES",
        "CB_TOUCHED",     "CB_DEVICE_ONLY", "CB_OR_NUMBER",  "CB_AS_BYTES"};
    List used = {0};
    for (size_t bit = 0; bit < sizeof names / sizeof *names; bit++)
        if (usage >> bit & 1)
            list_add(&used, names[bit]);
    return usage ? joined(&used, " | ") : "0";
}

const char *c_form(Form form) {
    static const char *const names[] = {
        [FORM_VALUE] = "VALUE",
        [FORM_BITS] = "BITS",
        [FORM_ARRAY] = "ARRAY",
        [FORM_BYTES] = "BYTES",
        [FORM_BUFFER] = "BUFFER",
        [FORM_LIST] = "LIST",
        [FORM_KERNEL_PARAMS] = "KERNEL_PARAMS",
        [FORM_LAUNCH_EXTRA] = "LAUNCH_EXTRA",
        [FORM_CALLBACK] = "CALLBACK",
        [FORM_CONTEXT] = "CONTEXT",
        [FORM_HANDLE_ADDRESS] = "HANDLE_ADDRESS",
        [FORM_STRING] = "STRING",
    };
    return format("CB_FORM_%s", names[form]);
}

const char *c_string(const char *text) {
    if (!text)
        return "NULL";
    Text literal = {0};
    text_add(&literal, "\"");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '\n')
            text_add(&literal, c[1] && c[1] != '\n' ? "\\n\"\n           \"" : "\\n");
        else if (*c == '"' || *c == '\\' || *c == '?')
            text_format(&literal, "\\%c", *c);
        else
            text_format(&literal, *c < ' ' || *c > '~' ? "\\%03o" : "%c", *c);
    }
    text_add(&literal, "\"");
    return text_string(&literal);
}

const char *c_function(const BoundFunction *function) {
    return format("cb_function_%s", function->function->declared.name);
}

const char *c_prototype(const BoundFunction *function) {
    const Function *source = function->function;
    return source->inline_signature ? source->symbol : source->declared.name;
}

const char *c_status_member(const BoundFunction *function) {
    bool is_struct = type_resolve(function->function->signature->result)->kind == TYPE_RECORD;
    return function->returns_status && is_struct ? format(".%s", function->library->status_member)
                                                 : "";
}
