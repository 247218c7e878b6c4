/* C names to Python names. */
#pragma once

#include "plan/plan.h"

struct Description;

/* Sets the fields of `library` that its names depend on. */
void take_naming(Library *library, const struct Description *description);

/* With a trailing underscore if Python reserves it. */
const char *python_identifier(const char *name);

const char *python_function_name(const Library *library, const char *name);
const char *python_parameter_name(const Library *library, const char *name);
const char *python_type_name(const Library *library, const char *name);
const char *python_member_name(const Library *library, const char *name);
/* Of the exception for one of the enumerators of a status. */
const char *python_error_name(const BoundType *status, const char *name);
/* The first is the main one. */
List python_enumerator_names(const BoundType *type, const char *name);

/* With a trailing underscore if a wrapper or a trampoline uses the name itself. */
const char *local_name(const char *name);

/* The name, or argN for a parameter that has none. */
const char *parameter_name(const Parameter *parameter, size_t index);
