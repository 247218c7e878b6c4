/* Converts clang's types and type declarations to those of the API model. */
#pragma once

#include "parse/unit.h"

typedef struct {
    Unit *unit;
    Map seen;     /* by a cursor's hash: the declarations that have been read */
    List pending; /* records whose members are still to be read */
} TypeReader;

/* Each gives the same object for every declaration of one type. */
Typedef *read_typedef(TypeReader *reader, CXCursor cursor);
Record *read_record(TypeReader *reader, CXCursor cursor);
Enum *read_enum(TypeReader *reader, CXCursor cursor);

Signature *read_signature(TypeReader *reader, CXCursor function);
Variable *read_variable(TypeReader *reader, CXCursor cursor);

/* Reads the members of all records seen so far. Doing this last means that a chain of structs
 * that point to each other needs no recursion. */
void finish_records(TypeReader *reader);

bool is_integer_kind(enum CXTypeKind kind);
bool is_signed_kind(enum CXTypeKind kind);
