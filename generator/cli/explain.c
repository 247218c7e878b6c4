/* Why a function is bound as it is, or why it is not. */
#include "cli/commands.h"

#include "cli/libraries.h"
#include "emit/describe.h"
#include "emit/emit.h"

#include <stdio.h>
#include <string.h>

static const BoundFunction *find_function(const Plan *plan, const char *name) {
    const BoundFunction *found = map_get(&plan->functions, name);
    EACH(Function, source, plan->api->functions) {
        const BoundFunction *function = map_get(&plan->functions, source->declared.name);
        if (!found && function && (equal(function->name, name) || equal(source->symbol, name)))
            found = function;
    }
    if (!found)
        fail(NOWHERE, "%s has no function %s",
             plan->is_standalone ? plan->package
                                 : format("CUDA %d.%d", plan->api->major, plan->api->minor),
             name);
    return found;
}

static void print_rules(const BoundFunction *function) {
    List lines = quote_rules(function);
    printf("\nRules\n  %s\n", lines.count ? joined(&lines, "\n  ") : "none");
}

static const char *nonnull_check(const Slot *slot) {
    Text text = {0};
    text_format(&text, "is not null after a success");
    EACH(Slot, size, slot->nonzero) {
        text_format(&text, "%s %s is 0", size_index ? " or" : ", unless", size->name);
    }
    return text_string(&text);
}

static void print_safe(const BoundFunction *function) {
    const SafeFunction *safe = function->safe;
    printf("\nSafe\n  %s.%s(%s)\n", function->library->safe_module,
           function->function->declared.name, safe_parameters(safe));
    for (const char *line = safe_details(safe), *end; (end = strchr(line, '\n')); line = end + 1)
        printf("  %.*s\n", (int)(end - line), line);
}

static void print_checks(const Slot *slot) {
    const char *name = slot->keywords.items[0];
    const struct {
        unsigned check;
        const char *text;
    } sentences[] = {
        {CHECK_RANGE, "is of its type, and in range"},
        {CHECK_ALIVE, "is of its type, alive, and pinned during the call"},
        {CHECK_UNUSED, "is used by no other running call"},
        {CHECK_NO_NUL, "has no NUL before its end"},
        {CHECK_WRITABLE, "is writable"},
        {CHECK_LENGTH, "is long enough"},
        {CHECK_COUNTS, "has no count above its list's length, and is frozen during the call"},
        {CHECK_CHOICE, "has a known type for the enumerator given"},
        {CHECK_NONNULL, nonnull_check(slot)},
        {CHECK_ITEMS_NONNULL, "is not null after a success, unless it has no items"},
        {CHECK_TEXT_ENDS, "ends inside its buffer after a success"},
        {CHECK_WITHIN_ROOM, "is at most the room given after a success"},
        {CHECK_SUCCESS_FIRST, "is not read after a failure"},
    };
    for (size_t i = 0; i < sizeof sentences / sizeof *sentences; i++)
        if (slot->checks & sentences[i].check)
            printf("  %s %s\n", name, sentences[i].text);
}

int explain_command(const Options *options) {
    Plan *plan = plan_for(options);
    const BoundFunction *function = find_function(plan, options->operands.items[0]);
    const Function *source = function->function;
    printf("%s\n  declared at %s:%d%s\n  symbol %s%s%s\n",
           signature_declare(source->signature, source->declared.name), source->declared.header,
           source->declared.location.line,
           function->added ? format(", since %s", function->added) : "", source->symbol,
           source->per_thread_symbol ? ", or with per-thread streams " : "",
           source->per_thread_symbol ? source->per_thread_symbol : "");
    print_rules(function);
    fflush(stdout);
    report_problems(plan, source->declared.name, "warning");
    if (function->is_left_out)
        return EXIT_FINDINGS;
    printf("\nPython\n  %s.%s(%s) -> %s\n", function->library->module, function->name,
           python_parameters(function), python_result(function));
    EACH(Slot, slot, function->slots) {
        printf("  %s: %s\n", (char *)slot->keywords.items[0], describe_slot(slot));
    }
    print_safe(function);
    printf("\nChecks\n  the GIL is released during the call\n");
    EACH(Slot, slot, function->slots) {
        print_checks(slot);
    }
    return EXIT_FINE;
}
