/* The planner's passes, in order: libraries, types, functions. */
#include "plan/planner.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

void report_problem(const Problem *problem, const char *severity) {
    Text text = {0};
    EACH(char, suggestion, problem->suggestions) {
        text_format(&text, "%s\n    %s",
                    suggestion_index ? "" : "; suggested, to be checked against NVIDIA's manual:",
                    suggestion);
    }
    report(problem->location, severity, "%s%s", problem->message, text_string(&text));
}

Library *library_of(const Plan *plan, const Declaration *declared) {
    EACH(Library, library, plan->libraries) {
        if (declared->header && equal(library->header, declared->header))
            return library;
    }
    return NULL;
}

static const char *required(const Rule *rule, WordId word, size_t index) {
    const char *argument = word_argument(rule, word, index);
    if (!argument)
        fail(rule->location, "a library needs the word '%s'", word_name(word));
    return argument;
}

static const char *with_major(const char *soname, int major) {
    const char *mark = strstr(soname, "MAJOR");
    return mark ? format("%.*s%d%s", (int)(mark - soname), soname, major, mark + strlen("MAJOR"))
                : soname;
}

static void add_library(Plan *plan, const char *subject, const Rule *rule) {
    Library *library = NEW(Library);
    *library = (Library){
        .name = subject + 1,
        .header = required(rule, WORD_HEADER, 0),
        .soname = with_major(required(rule, WORD_SONAME, 0), plan->api->major),
        .manual = word_argument(rule, WORD_MANUAL, 0),
        .prefix = word_argument(rule, WORD_PYTHONIC, 0),
        .invalid_handle = required(rule, WORD_STATUS, 1),
        .rule = rule,
    };
    bool is_parsed = false;
    EACH(char, header, plan->api->headers) {
        is_parsed |= equal(header, library->header);
    }
    if (!is_parsed || library_of(plan, &(Declaration){.header = library->header}))
        fail(rule->location, "%s is not a header that is left for %s", library->header, subject);
    list_add(&plan->libraries, library);
}

static void find_status(const Plan *plan, Library *library) {
    const char *name = required(library->rule, WORD_STATUS, 0);
    library->status = named_type(plan, name);
    if (!library->status || library->status->kind != KIND_ENUM ||
        library->status->library != library)
        fail(library->rule->location, "%s declares no enum %s", library->header, name);
    if (!map_get(&plan->enumerators, library->invalid_handle))
        fail(library->rule->location, "%s declares no %s", library->header,
             library->invalid_handle);
}

Plan *make_plan(const Api *api, const Rules *rules) {
    Plan *plan = NEW(Plan);
    *plan = (Plan){.api = api, .rules = rules, .release = release_number(api->major, api->minor)};
    EACH(char, subject, rules->libraries) {
        const Rule *rule = find_rule(rules, plan->release, subject, NULL);
        if (rule)
            add_library(plan, subject, rule);
    }
    plan_types(plan);
    EACH(Library, library, plan->libraries) {
        find_status(plan, library);
    }
    EACH(Constant, constant, api->constants) {
        list_add(&library_of(plan, &constant->declared)->constants, constant);
    }
    plan_functions(plan);
    check_destroy_functions(plan);
    return plan;
}
