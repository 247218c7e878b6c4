/* Reads the C declarations that type_declare writes. */
#pragma once

#include "model/api.h"
#include "support/map.h"

typedef struct {
    Map typedefs; /* Typedef */
    Map tags;     /* Type, by "struct NAME" */
} TypeNames;

/* Fails unless all of `text` is one declaration of `name`. */
Type *parse_declaration(const TypeNames *names, const char *text, const char *name, Location where);

/* The length of the tag or "{dotted.name}" that `text` starts with; 0 if there is none. */
size_t label_length(const char *text);
