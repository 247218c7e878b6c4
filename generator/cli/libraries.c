#include "cli/libraries.h"

#include "parse/folders.h"
#include "parse/parse.h"
#include "rules/descriptions.h"
#include "suggest/suggest.h"
#include "suggest/typos.h"
#include "support/text.h"

/* The first header decides whether a library is there. The others vary between releases. */
static void add_headers(List *headers, const Description *library, const List *folders,
                        bool is_required) {
    List names = described_list(library, WORD_HEADER);
    List uses = described_list(library, WORD_USES);
    EACH(char, used, uses) {
        const Description other = {library->rules, used, ANY_RELEASE};
        if (!has_string(headers, described_text(&other, WORD_HEADER)))
            return;
    }
    if (!names.count || (!is_required && !has_header(folders, names.items[0])))
        return;
    size_t needed = headers->count;
    EACH(char, name, names) {
        /* A built-in header such as GL/gl.h serves only the next real one, so it goes if that does.
         */
        bool is_built_in = name_index && is_built_in_header(name);
        if (!name_index || has_header(folders, name))
            list_add(headers, name);
        else
            headers->count = needed;
        needed = is_built_in ? needed : headers->count;
    }
}

/* A library that the user's rules add is wanted, so its absence is an error. */
static List found_headers(const Rules *rules, const Rules *built_in, const List *folders) {
    List headers = {0}, names = library_names(rules);
    EACH(char, name, names) {
        const Description library = {rules, name, ANY_RELEASE};
        bool is_added = !has_string(&built_in->libraries, format("@%s", name));
        required_word(&library, WORD_HEADER);
        add_headers(&headers, &library, folders,
                    is_added || described_word(&library, WORD_REQUIRED));
    }
    return headers;
}

static Api *parse_described(const Rules *rules, const List *folders, const List *headers,
                            Purpose purpose, const List *others) {
    List defines = {0}, names = library_names(rules);
    EACH(char, name, names) {
        const Description library = {rules, name, ANY_RELEASE};
        List wanted = described_list(&library, WORD_DEFINE);
        EACH(char, define, wanted) {
            if (has_string(headers, described_text(&library, WORD_HEADER)))
                list_add(&defines, define);
        }
    }
    return parse_headers(folders, headers, &defines, purpose, others);
}

static void add_compared_headers(List *headers, const Rules *rules, const List *folders) {
    List names = library_names(rules);
    EACH(char, name, names) {
        const Description library = {rules, name, ANY_RELEASE};
        List compared = described_list(&library, WORD_COMPARE);
        EACH(char, header, compared) {
            if (has_string(headers, described_text(&library, WORD_HEADER)) &&
                has_header(folders, header))
                list_add(headers, header);
        }
    }
}

bool has_required_headers(const List *headers) {
    const Rules *rules = load_rules(&(List){0});
    List names = library_names(rules);
    EACH(char, name, names) {
        const Description library = {rules, name, ANY_RELEASE};
        if (described_word(&library, WORD_REQUIRED) &&
            !has_string(headers, described_text(&library, WORD_HEADER)))
            return false;
    }
    return true;
}

Api *read_api(const List *folders, const List *headers) {
    const Rules *rules = load_rules(&(List){0});
    List names = headers->count ? *headers : found_headers(rules, rules, folders);
    if (!headers->count)
        add_compared_headers(&names, rules, folders);
    Api *api = parse_described(rules, folders, &names, FOR_MANIFEST, NULL);
    if (api->facade && headers->count)
        fail(IN_FILE(api->facade),
             "it declares nothing itself, so nothing would be compared; also name the headers that "
             "it includes: --header %s",
             joined(&api->behind_facade, " --header "));
    return api;
}

static List all_headers(const Rules *rules) {
    List all = {0}, names = library_names(rules);
    EACH(char, name, names) {
        List headers = described_list(&(Description){rules, name, ANY_RELEASE}, WORD_HEADER);
        EACH(char, header, headers) {
            list_add(&all, header);
        }
    }
    return all;
}

static Plan *plan_own_library(const Options *options, const Rules *built_in) {
    const Rules *rules = load_only_rules(&options->rules);
    const char *name = options->library;
    if (!has_string(&rules->libraries, format("@%s", name)))
        fail(NOWHERE,
             "no --rules file describes the library '%s'; give one with a line such as\n"
             "    @%s header(%s.h) soname(lib%s.so)",
             name, name, name, name);
    const Description library = {rules, name, ANY_RELEASE};
    const Word *uses = described_word(&library, WORD_USES);
    if (uses)
        fail(uses->location, "a package of your own takes cubind's handles without 'uses'");
    const List *headers = &required_word(&library, WORD_HEADER)->arguments;
    List others = all_headers(built_in);
    return make_own_plan(parse_described(rules, &options->includes, headers, FOR_BINDINGS, &others),
                         rules, built_in, name);
}

static Plan *plan_from_options(const Options *options) {
    const Rules *built_in = load_rules(&(List){0});
    if (options->library)
        return plan_own_library(options, built_in);
    const Rules *rules = options->rules.count ? load_rules(&options->rules) : built_in;
    List headers = found_headers(rules, built_in, &options->includes);
    return make_plan(parse_described(rules, &options->includes, &headers, FOR_BINDINGS, NULL),
                     rules);
}

Plan *plan_for(const Options *options) {
    Plan *plan = plan_from_options(options);
    warn_of_typos(plan);
    return plan;
}

void report_problems(Plan *plan, const char *only, const char *severity) {
    bool has_any = false;
    EACH(Problem, problem, plan->problems) {
        if (only && !equal(problem->subject, only))
            continue;
        report(problem->location, severity, "%s", problem->message);
        has_any = true;
    }
    List lines = has_any ? suggest_rules(plan, only) : (List){0};
    if (lines.count)
        report(
            NOWHERE, "note",
            "suggested rules. A line that starts with # is a guess, and a wrong one can corrupt "
            "memory: answer its question from the library's manual before you remove the #\n    %s",
            joined(&lines, "\n    "));
}
