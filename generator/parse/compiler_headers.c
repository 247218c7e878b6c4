#include "parse/compiler_headers.h"

#include <stddef.h>

const EmbeddedFile compiler_headers[] = {
    {COMPILER_HEADERS_FOLDER "/limits.h",
     "#pragma once\n"
     "#define _GCC_LIMITS_H_\n"
     "#include_next <limits.h>\n"
     "#define CHAR_BIT __CHAR_BIT__\n"
     "#define SCHAR_MAX __SCHAR_MAX__\n"
     "#define SCHAR_MIN (-SCHAR_MAX - 1)\n"
     "#define UCHAR_MAX (SCHAR_MAX * 2 + 1)\n"
     "#define CHAR_MAX ((char)-1 < 0 ? SCHAR_MAX : UCHAR_MAX)\n"
     "#define CHAR_MIN ((char)-1 < 0 ? SCHAR_MIN : 0)\n"
     "#define SHRT_MAX __SHRT_MAX__\n"
     "#define SHRT_MIN (-SHRT_MAX - 1)\n"
     "#define USHRT_MAX (SHRT_MAX * 2 + 1)\n"
     "#define INT_MAX __INT_MAX__\n"
     "#define INT_MIN (-INT_MAX - 1)\n"
     "#define UINT_MAX (INT_MAX * 2U + 1)\n"
     "#define LONG_MAX __LONG_MAX__\n"
     "#define LONG_MIN (-LONG_MAX - 1)\n"
     "#define ULONG_MAX (LONG_MAX * 2UL + 1)\n"
     "#define LLONG_MAX __LONG_LONG_MAX__\n"
     "#define LLONG_MIN (-LLONG_MAX - 1)\n"
     "#define ULLONG_MAX (LLONG_MAX * 2ULL + 1)\n"},
    {COMPILER_HEADERS_FOLDER "/stdalign.h", "#define alignas _Alignas\n"
                                            "#define alignof _Alignof\n"},
    {COMPILER_HEADERS_FOLDER "/stdarg.h", "#pragma once\n"
                                          "#define __GNUC_VA_LIST\n"
                                          "typedef __builtin_va_list va_list, __gnuc_va_list;\n"
                                          "#define va_start __builtin_va_start\n"
                                          "#define va_arg __builtin_va_arg\n"
                                          "#define va_copy __builtin_va_copy\n"
                                          "#define va_end __builtin_va_end\n"},
    {COMPILER_HEADERS_FOLDER "/stdbool.h", "#ifndef __cplusplus\n"
                                           "#define bool _Bool\n"
                                           "#define true 1\n"
                                           "#define false 0\n"
                                           "#endif\n"},
    {COMPILER_HEADERS_FOLDER "/stddef.h",
     "#pragma once\n"
     "typedef __SIZE_TYPE__ size_t;\n"
     "typedef __PTRDIFF_TYPE__ ptrdiff_t;\n"
     "typedef __WCHAR_TYPE__ wchar_t;\n"
     "typedef struct { long long integer; long double real; } max_align_t;\n"
     "#define NULL ((void *)0)\n"
     "#define offsetof __builtin_offsetof\n"},
    {NULL, NULL},
};
