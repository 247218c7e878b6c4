/* Extents as C, and in words. */
#pragma once

#include "plan/plan.h"

/* The room that a count stood for before the call. */
const char *c_capacity(const Slot *count);
/* The local that a wrapper keeps the answer of the slot's sizer in. */
const char *c_size_local(const Slot *slot);

/* In bytes if the extent has a unit, and otherwise in the slot's own items. */
const char *c_extent(const Slot *slot);
const char *c_term(const Term *term);
const char *c_rows(const Extent *extent);
const char *c_matrix(const Extent *extent);

const char *extent_words(const Extent *extent);
