/* Tries the candidates out. It plans again with the first candidate for each problem, moves on to
 * the next candidate wherever a problem remains, and repeats until nothing changes. */
#include "suggest/suggest.h"

#include "plan/planner.h"
#include "suggest/candidates.h"
#include "suggest/guesses.h"
#include "suggest/sounds.h"
#include "suggest/suggestion.h"
#include "support/memory.h"
#include "support/text.h"

#include <limits.h>
#include <string.h>

/* The search for one problem's rule. */
typedef struct {
    const char *owner; /* the function or type */
    List candidates;   /* char */
    size_t current;    /* beyond the last candidate once all have failed */
    List lines;        /* char: the lines of the current candidate that are on trial */
} Search;

typedef struct {
    List list;      /* Search */
    Map by_problem; /* Search, by problem_key */
    Map by_subject; /* Search, by the subject of each of its lines */
} Searches;

static const char *problem_key(const Problem *problem) {
    if (problem->kind == PROBLEM_UNUSED_DESTROY)
        return format("%s as a destroy", problem->subject);
    return problem->part ? format("%s.%s", problem->subject, problem->part) : problem->subject;
}

/* Gives the new Plan, or with no `plan` just the parsed Rules. Null if that ends in an error. */
static void *try_rules(const Plan *plan, const char *text) {
    jmp_buf on_failure;
    if (setjmp(on_failure)) {
        failure_target = NULL;
        return NULL;
    }
    failure_target = &on_failure;
    Rules *rules = rules_with(plan ? plan->rules : &(Rules){0}, "suggestions", text);
    void *result = !plan ? (void *)rules
                   : plan->is_standalone
                       ? make_own_plan(plan->api, rules, plan->built_in, plan->package)
                       : make_plan(plan->api, rules);
    failure_target = NULL;
    return result;
}

static bool start_search(Searches *searches, Plan *plan, const Problem *problem) {
    const char *key = problem_key(problem);
    if (map_get(&searches->by_problem, key) || map_get(&searches->by_subject, key))
        return false;
    Search *search = NEW(Search);
    *search = (Search){.owner = problem->subject};
    List candidates = candidates_for(plan, problem);
    EACH(char, candidate, candidates) {
        if (try_rules(NULL, candidate))
            list_add(&search->candidates, candidate);
    }
    list_add(&searches->list, search);
    map_put(&searches->by_problem, key, search);
    return true;
}

static const char *current_text(const Search *search) {
    return search->current < search->candidates.count ? search->candidates.items[search->current]
                                                      : "";
}

static bool omits_owner(const Search *search) {
    return equal(current_text(search), format("%s omit", search->owner));
}

/* A subject can have only one rule, so the first line about it wins. */
static void take_lines(Searches *searches, Search *search) {
    for (const char *text = current_text(search); *text; text += *text == '\n') {
        const char *line = copy_bytes(text, strcspn(text, "\n"));
        const char *subject = copy_bytes(line, strcspn(line, "| "));
        text += strlen(line);
        if (map_get(&searches->by_subject, subject))
            continue;
        map_put(&searches->by_subject, subject, search);
        list_add(&search->lines, line);
    }
}

/* The rules file of all current candidates. A function that is omitted needs no other rule. */
static const char *compose_rules(Searches *searches) {
    Map omitted = {0};
    EACH(Search, search, searches->list) {
        if (omits_owner(search))
            map_put(&omitted, search->owner, search);
    }
    Text text = {0};
    searches->by_subject = (Map){0};
    EACH(Search, search, searches->list) {
        search->lines = (List){0};
        if (omits_owner(search) || !map_get(&omitted, search->owner))
            take_lines(searches, search);
        EACH(char, line, search->lines) {
            text_format(&text, "%s\n", line);
        }
    }
    return text_string(&text);
}

/* A problem can be the effect of one in an earlier stage, so those are solved first. */
static int stage_of(const Problem *problem) {
    if (problem->kind == PROBLEM_MEMBER || problem->kind == PROBLEM_UNION_ARM)
        return 0;
    if (problem->kind == PROBLEM_UNUSED_DESTROY)
        return 4;
    if (problem->kind == PROBLEM_FUNCTION)
        return 3;
    return sounds_like_destroy(problem->subject) ? 1 : 2;
}

/* The search whose candidate failed, if it has not yet run out of them. */
static Search *search_to_blame(const Searches *searches, const Problem *problem) {
    const char *key = problem_key(problem);
    Search *search = map_get(&searches->by_subject, key);
    search = search ? search : map_get(&searches->by_problem, key);
    return search && search->current < search->candidates.count ? search : NULL;
}

static bool drop_failed_candidates(const Searches *searches, const Plan *trial) {
    int earliest = INT_MAX;
    List failed = {0};
    Map is_listed = {0};
    EACH(Problem, problem, trial->problems) {
        if (search_to_blame(searches, problem) && stage_of(problem) < earliest)
            earliest = stage_of(problem);
    }
    EACH(Problem, problem, trial->problems) {
        Search *search = search_to_blame(searches, problem);
        if (!search || stage_of(problem) != earliest || map_get(&is_listed, address_key(search)))
            continue;
        map_put(&is_listed, address_key(search), search);
        list_add(&failed, search);
    }
    EACH(Search, search, failed) {
        search->current++;
    }
    return failed.count;
}

/* A rule can uncover a problem that the lack of it had hidden. */
static bool start_new_searches(Searches *searches, Plan *trial) {
    bool has_started = false;
    EACH(Problem, problem, trial->problems) {
        has_started |= start_search(searches, trial, problem);
    }
    return has_started;
}

static Map types_by_name(const Plan *plan) {
    Map types = {0};
    EACH(Library, library, plan->libraries) {
        EACH(BoundType, type, library->types) {
            EACH(char, name, type->c_names) {
                map_put(&types, name, type);
            }
        }
    }
    return types;
}

/* A type that is declared inside a function's parameter goes when that function is omitted. */
static void drop_needless_lines(const Searches *searches, const Plan *plan, const Plan *trial) {
    Map before = types_by_name(plan), after = types_by_name(trial);
    EACH(Search, search, searches->list) {
        if (map_get(&before, search->owner) && !map_get(&after, search->owner) &&
            !omits_owner(search))
            search->lines = (List){0};
    }
}

static Searches run_searches(Plan *plan) {
    Searches searches = {0};
    /* A renamed parameter's old rule is better than a guess for it, so those searches go first. */
    EACH(Problem, problem, plan->problems) {
        if (problem->kind == PROBLEM_MISSING_PARAMETER)
            start_search(&searches, plan, problem);
    }
    start_new_searches(&searches, plan);
    Plan *trial;
    do
        trial = try_rules(plan, compose_rules(&searches));
    while (trial &&
           (start_new_searches(&searches, trial) || drop_failed_candidates(&searches, trial)));
    if (trial)
        drop_needless_lines(&searches, plan, trial);
    return searches;
}

/* Guesses about the typedefs in functions that are left out. */
typedef struct {
    List numbers, handles; /* char: lines */
    Map waiting;           /* the owners whose guesses depend on whether a type is a handle */
} TypeGuesses;

static void add_line(List *lines, const char *line) {
    if (line && !has_string(lines, line))
        list_add(lines, line);
}

static TypeGuesses guess_types(Plan *plan, const char *only) {
    TypeGuesses guesses = {0};
    Lifecycles lifecycles = find_lifecycles(plan);
    EACH(Problem, problem, plan->problems) {
        const BoundFunction *function = map_get(&plan->functions, problem->subject);
        const char *member = problem->field && !only
                                 ? guess_handle(plan, &lifecycles, problem->field->c_type)
                                 : NULL;
        add_line(&guesses.handles, member);
        if (member)
            map_put(&guesses.waiting, problem->subject, problem);
        if (problem->kind != PROBLEM_PARAMETER || (only && !equal(problem->subject, only)))
            continue;
        EACH(Slot, slot, function->slots) {
            const Type *type = slot->parameter->type;
            const char *handle = slot->rule ? NULL : guess_handle(plan, &lifecycles, type);
            add_line(&guesses.handles, handle);
            if (handle)
                map_put(&guesses.waiting, problem->subject, function);
            if (type->kind == TYPE_POINTER || sounds_like_size(slot->name) ||
                sounds_like_count(slot->name))
                add_line(&guesses.numbers, guess_number(plan, &lifecycles, type));
        }
    }
    return guesses;
}

static void add_searched(List *suggestions, Plan *plan, const char *only) {
    TypeGuesses types = guess_types(plan, only);
    /* `handle` is not tried out, because it changes the model that the bindings are made from. */
    Plan *with_numbers = try_rules(plan, joined(&types.numbers, "\n"));
    Searches searches = run_searches(with_numbers ? with_numbers : plan);
    EACH(char, line, types.handles) {
        list_add(suggestions, new_suggestion(plan, line));
    }
    EACH(char, line, types.numbers) {
        list_add(suggestions, new_suggestion(plan, line));
    }
    EACH(Search, search, searches.list) {
        if ((only && !equal(search->owner, only)) || map_get(&types.waiting, search->owner))
            continue;
        EACH(char, line, search->lines) {
            list_add(suggestions, new_suggestion(plan, line));
        }
    }
}

List suggest_rules(Plan *plan, const char *only) {
    List suggestions = {0};
    if (plan->problems.count)
        add_searched(&suggestions, plan, only);
    return suggestions.count ? grouped_lines(plan, &suggestions) : suggestions;
}
