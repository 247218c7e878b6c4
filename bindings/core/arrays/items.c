/* The types of arrays' items. */
#include "core/arrays/arrays.h"

#include <stdlib.h>

cb_item cb_item_of_typestr(const char *text) {
    static const char letters[] = "iufcb";
    static const uint8_t codes[] = {CB_DL_INT, CB_DL_UINT, CB_DL_FLOAT, CB_DL_COMPLEX, CB_DL_BOOL};
    const char *kind = text + strspn(text, "<>|=");
    const char *letter = *kind ? strchr(letters, *kind) : NULL;
    unsigned long size = strtoul(kind + strcspn(kind, "0123456789"), NULL, 10);
    size *= *kind == 'U' ? 4 : 1; /* counts characters */
    return (cb_item){.bits = size <= UINT32_MAX / 8 ? (uint32_t)(8 * size) : 0,
                     .code = letter ? codes[letter - letters] : CB_DL_OPAQUE,
                     .lanes = 1,
                     .is_swapped = *text == '>' && size > 1};
}

cb_item cb_item_of_format(const char *format, size_t size) {
    format = format ? format : "B";
    const char *kind = format + strspn(format, "@=<>!");
    uint8_t code = *kind == 'Z'               ? CB_DL_COMPLEX
                   : strlen(kind) != 1        ? CB_DL_OPAQUE
                   : strchr("bhilqn", *kind)  ? CB_DL_INT
                   : strchr("BHILQNc", *kind) ? CB_DL_UINT
                   : strchr("efdg", *kind)    ? CB_DL_FLOAT
                   : *kind == '?'             ? CB_DL_BOOL
                                              : CB_DL_OPAQUE;
    return (cb_item){.bits = size <= UINT32_MAX / 8 ? (uint32_t)(8 * size) : 0,
                     .code = code,
                     .lanes = 1,
                     .is_swapped = (*format == '>' || *format == '!') && size > 1};
}

PyObject *cb_item_name(cb_item item) {
    static const char *const kinds[] = {"int", "uint", "float", NULL, "bfloat", "complex"};
    /* In the order of DLPack's codes, from CB_DL_BOOL. */
    static const char *const names[] = {
        "bool",           "float8_e3m4",     "float8_e4m3",   "float8_e4m3b11fnuz",
        "float8_e4m3fn",  "float8_e4m3fnuz", "float8_e5m2",   "float8_e5m2fnuz",
        "float8_e8m0fnu", "float6_e2m3fn",   "float6_e3m2fn", "float4_e2m1fn"};
    const char *order = item.is_swapped ? "big-endian " : "";
    char lanes[8] = "";
    if (item.lanes > 1)
        PyOS_snprintf(lanes, sizeof lanes, "_x%d", item.lanes);
    if (item.code < CB_DL_BOOL && kinds[item.code])
        return PyUnicode_FromFormat("%s%s%u%s", order, kinds[item.code],
                                    item.bits / (item.lanes ? item.lanes : 1), lanes);
    size_t named = (size_t)item.code - CB_DL_BOOL;
    return named < sizeof names / sizeof *names ? PyUnicode_FromFormat("%s%s", names[named], lanes)
                                                : PyUnicode_FromFormat("void%u", item.bits);
}
