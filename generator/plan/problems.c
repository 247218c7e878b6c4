/* What the rules do not cover, collected for one report. */
#include "plan/planner.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

Problem *add_problem(Plan *plan, Location where, const char *subject, const char *pattern, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(message, sizeof message, pattern, arguments);
    va_end(arguments);
    Problem *problem = NEW(Problem);
    *problem = (Problem){.location = where, .subject = subject, .message = format("%s", message)};
    list_add(&plan->problems, problem);
    return problem;
}
