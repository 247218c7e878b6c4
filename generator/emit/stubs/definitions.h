/* The stubs of single classes and functions. */
#pragma once

#include "plan/plan.h"
#include "support/text.h"

/* Under all of its names. */
void emit_class_stub(Text *script, const BoundType *type);

void emit_function_stub(Text *script, const BoundFunction *function);
void emit_safe_function_stub(Text *script, const BoundFunction *function);
