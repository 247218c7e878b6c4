#include "cli/commands.h"

#include "cli/libraries.h"
#include "emit/emit.h"
#include "emit/output.h"
#include "support/text.h"

#include <stdio.h>

static void print_hooks(const Plan *plan) {
    List names = {0};
    int functions = 0;
    EACH(Library, library, plan->libraries) {
        EACH(BoundFunction, function, library->functions) {
            functions += function->hooks.count > 0;
            EACH(Hook, hook, function->hooks) {
                if (!has_string(&names, hook->name))
                    list_add(&names, hook->name);
            }
        }
    }
    printf("  %zu hand-written hooks in %d functions, ", names.count, functions);
}

static void print_summary(const Plan *plan) {
    if (!plan->is_standalone)
        printf("CUDA %d.%d\n", plan->api->major, plan->api->minor);
    EACH(Library, library, plan->libraries) {
        int of_kind[KIND_STRUCT + 1] = {0};
        EACH(BoundType, type, library->types) {
            of_kind[type->kind] += !type->definition;
        }
        printf("  %-9s %zu functions, %d enums, %d structs and unions, %d handles, %d scalar "
               "types, %d callback types, %zu constants\n",
               library->name, library->functions.count, of_kind[KIND_ENUM], of_kind[KIND_STRUCT],
               of_kind[KIND_OPAQUE], of_kind[KIND_SCALAR], of_kind[KIND_CALLBACK],
               library->constants.count);
    }
    print_hooks(plan);
    printf("%d declarations left out\n", plan->left_out_count);
}

int generate_command(const Options *options) {
    Plan *plan = plan_for(options);
    report_problems(plan, NULL, options->strict ? "error" : "warning");
    if (options->strict && plan->problems.count) {
        report(IN_FILE(options->out), "note", "nothing is written, because of --strict");
        return EXIT_FINDINGS;
    }
    List files = emit_bindings(plan);
    replace_output(options->out, &files);
    print_summary(plan);
    return EXIT_FINE;
}
