/* Which stub files there are, and what goes in each. */
#include "stubs/stubs.h"

void emit_stubs(Text *script, const Plan *plan) {
    (void)script;
    (void)plan;
}
