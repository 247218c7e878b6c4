/* A function in words, built from facts alone: no sentence of NVIDIA's is copied. */
#pragma once

#include "plan/safe.h"

/* "hGraph, numNodes=0" */
const char *python_parameters(const BoundFunction *function);

/* "(status, nodes, numNodes)" */
const char *python_result(const BoundFunction *function);

/* What a parameter takes or gives. */
const char *describe_slot(const Slot *slot);

/* The same for cubind.safe, the details as a line for each parameter and result. */
const char *safe_parameters(const SafeFunction *safe);
const char *safe_details(const SafeFunction *safe);

const char *docstring(const BoundFunction *function);
const char *safe_docstring(const SafeFunction *safe);
