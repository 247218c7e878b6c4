/* With CUBIND_TRACE set, each call prints a line on stderr. */
#pragma once

#include "core/calls/call.h"

/* Sets CB_TRACING if the environment asks for it. */
void cb_choose_tracing(void);

void cb_trace_call(const cb_call *call);

/* For a call that was made without Python, and began at `start`. It needs no GIL. */
void cb_trace_plain_call(const cb_function *function, const uint64_t *arguments, int status,
                         uint64_t start);
