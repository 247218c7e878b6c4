/* The plan as calls of the macros in templates/stubs.m4. */
#pragma once

#include "plan/plan.h"
#include "support/text.h"

/* A .pyi file for each module. */
void emit_stubs(Text *script, const Plan *plan);
