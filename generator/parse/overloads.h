/* Reads the headers as C++, for default arguments, overloads, templates and inline functions. */
#pragma once

#include "parse/unit.h"

/* Fills api->overloads. */
void add_overloads(Api *api, const Sources *sources);
