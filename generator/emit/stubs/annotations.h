/* Python's types for what the core takes and gives.
 *
 * They describe a call that succeeds. If every output could be None, every correct program would
 * need an assertion after every call. */
#pragma once

#include "plan/safe.h"

/* The name under which a standalone package's stub imports cubind's class for a type. */
const char *exported_class(const BoundType *type);

/* For one value of a type. */
const char *given_value(const BoundType *type);

const char *taken_by_member(const Field *field);
const char *given_by_member(const Field *field);

const char *taken_by_slot(const Slot *slot);
const char *given_by_slot(const Slot *slot);

/* Null for an enumerator that has no value. */
const char *given_by_choice(const Choice *choice);
const char *safely_given_by_choice(const Choice *choice);

const char *taken_by_safe_parameter(const SafeArgument *parameter);
const char *given_by_safe_result(const SafeResult *result);
const char *given_by_attribute(const BoundType *owner, const Field *field);
