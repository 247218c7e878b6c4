/* Covers the guesses with few lines. It lists the patterns that would match each guessed part, and
 * takes those that match the most first, unless they would also apply to any other part. */
#include "suggest/suggestion.h"

#include "plan/matching.h"
#include "support/memory.h"
#include "support/text.h"

#include <ctype.h>
#include <string.h>

enum {
    SMALLEST_GROUP = 3,
    LONGEST_SUBJECT = 80
};

/* A parameter or member that a new pattern could apply to. */
typedef struct {
    List owners; /* char: all names of its function or type */
    const char *name, *type, *normal_type;
    bool is_number;      /* passed by value, so that no guess for a pointer fits it */
    const char *meaning; /* of its guess, or null */
    const Suggestion *guess;
    bool needs_rule, is_covered;
} Part;

/* `owner.part(type)` */
typedef struct {
    const char *owner, *part, *type;
    List parts; /* Part: the guessed ones that it matches */
} Pattern;

typedef struct {
    const Suggestion *suggestion;
    List owners, parts; /* char */
    const char *type;
    bool is_pattern;
    List covered; /* char: the subjects */
} Line;

static const char *meaning_of(const Suggestion *suggestion) {
    return format("%s#%s", suggestion->rule->text,
                  suggestion->question ? suggestion->question : "");
}

typedef struct {
    Plan *plan;
    List parts;     /* Part */
    Map by_subject; /* Part, under each name of its owner */
} Parts;

static void add_part(Parts *all, const List *owners, const char *name, const Type *type) {
    if (map_get(&all->by_subject, format("%s.%s", (char *)owners->items[0], name)) ||
        stated_rule(all->plan, &(Query){.subject = {*owners, name, NULL}}))
        return;
    Part *part = NEW(Part);
    *part = (Part){.owners = *owners, .name = name, .type = type_declare(type, "")};
    part->normal_type = normal_type(part->type);
    part->is_number =
        !equal(name, "return") && (type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT ||
                                   type_resolve(type)->kind == TYPE_ENUM);
    list_add(&all->parts, part);
    EACH(char, owner, *owners) {
        map_put(&all->by_subject, format("%s.%s", owner, name), part);
    }
}

static Parts parts_without_own_rule(Plan *plan) {
    Parts all = {.plan = plan};
    EACH(Function, source, plan->api->functions) {
        const BoundFunction *function = map_get(&plan->functions, source->declared.name);
        List names = names_of_function(plan, source);
        EACH(Slot, slot, function->slots) {
            add_part(&all, &names, slot->name,
                     slot->is_result ? source->signature->result : slot->parameter->type);
        }
    }
    EACH(Library, library, plan->libraries) {
        EACH(BoundType, type, library->types) {
            EACH(Field, field, type->fields) {
                add_part(&all, &type->c_names, field->name, field->c_type);
            }
        }
    }
    EACH(Problem, problem, plan->problems) {
        if (problem->field)
            add_part(&all, &problem->type->c_names, problem->part, problem->field->c_type);
        Part *part = problem->part ? map_get(&all.by_subject,
                                             format("%s.%s", problem->subject, problem->part))
                                   : NULL;
        if (part)
            part->needs_rule = true;
    }
    return all;
}

/* `*`, and the name cut at the start of each of its words, such as `myGet*` and `*Size`. */
static List globs_for(const char *name) {
    List globs = {0};
    list_add(&globs, "*");
    for (const char *at = name + 1; *at; at++) {
        if (at[-1] != '_' && !(isupper((unsigned char)*at) && !isupper((unsigned char)at[-1])))
            continue;
        list_add(&globs, format("%.*s*", (int)(at - name), name));
        list_add(&globs, format("*%s", at - (at[-1] == '_')));
    }
    return globs;
}

static void note_pattern(List *patterns, Map *known, Pattern wanted, const Part *part) {
    const char *key = format("%s.%s(%s) %s", wanted.owner, wanted.part,
                             wanted.type ? wanted.type : "", part->meaning);
    Pattern *pattern = map_get(known, key);
    if (!pattern) {
        *(pattern = NEW(Pattern)) = wanted;
        map_put(known, key, pattern);
        list_add(patterns, pattern);
    }
    list_add(&pattern->parts, part);
}

static int larger_first(const void *left, const void *right) {
    return (int)((const Pattern *)right)->parts.count - (int)((const Pattern *)left)->parts.count;
}

/* Of two that match as much, the plainer comes first. */
static List possible_patterns(const Parts *all) {
    List patterns = {0};
    Map known = {0};
    EACH(Part, part, all->parts) {
        List globs = part->guess ? globs_for(part->owners.items[0]) : (List){0};
        EACH(char, glob, globs) {
            note_pattern(&patterns, &known, (Pattern){.owner = glob, .part = part->name}, part);
            bool is_spelled = !strpbrk(part->type, "({");
            if (is_spelled)
                note_pattern(&patterns, &known, (Pattern){glob, part->name, part->type, {0}}, part);
            /* Names that only end alike have too little in common to share all their parts. */
            if (is_spelled && ends_with(glob, "*"))
                note_pattern(&patterns, &known, (Pattern){glob, "*", part->type, {0}}, part);
        }
        if (part->guess && part->needs_rule && has_word(part->guess->rule, WORD_OMIT))
            note_pattern(&patterns, &known, (Pattern){.owner = part->owners.items[0], .part = "*"},
                         part);
    }
    list_sort(&patterns, larger_first);
    return patterns;
}

static bool applies_to_others(const Parts *all, const Pattern *pattern) {
    const Part *first = pattern->parts.items[0];
    bool is_for_needy = equal(pattern->part, "*") && !pattern->type;
    EACH(Part, part, all->parts) {
        if ((part->meaning && equal(part->meaning, first->meaning)) ||
            (part->is_number && !first->is_number && !has_word(first->guess->rule, WORD_OMIT)) ||
            (is_for_needy && !part->needs_rule) || !glob_matches(pattern->part, part->name) ||
            (pattern->type && !equal(part->normal_type, first->normal_type)))
            continue;
        EACH(char, owner, part->owners) {
            if (glob_matches(pattern->owner, owner))
                return true;
        }
    }
    return false;
}

static Line *new_line(const Suggestion *suggestion, const char *owner, const char *part) {
    Line *line = NEW(Line);
    line->suggestion = suggestion;
    list_add(&line->owners, owner);
    if (part)
        list_add(&line->parts, part);
    return line;
}

static const char *subject_of(const Line *line) {
    return format("%s%s%s%s", joined(&line->owners, "|"), line->parts.count ? "." : "",
                  joined(&line->parts, "|"), line->type ? format("(%s)", line->type) : "");
}

static List pattern_lines(const Parts *all) {
    List lines = {0}, patterns = possible_patterns(all);
    EACH(Pattern, pattern, patterns) {
        size_t gain = 0;
        EACH(Part, part, pattern->parts) {
            gain += !part->is_covered;
        }
        if (gain < SMALLEST_GROUP || applies_to_others(all, pattern))
            continue;
        Line *line =
            new_line(((Part *)pattern->parts.items[0])->guess, pattern->owner, pattern->part);
        line->type = pattern->type;
        line->is_pattern = true;
        EACH(Part, part, pattern->parts) {
            part->is_covered = true;
            list_add(&line->covered, format("%s.%s", (char *)part->owners.items[0], part->name));
        }
        list_add(&lines, line);
    }
    return lines;
}

/* Joins lines that differ only in their owner, as long as they stay short. */
static List with_owners_joined(const List *lines) {
    List kept = {0};
    Map open = {0};
    EACH(Line, line, *lines) {
        const char *key = format("%d %s(%s) %s", line->is_pattern, joined(&line->parts, "|"),
                                 line->type ? line->type : "", meaning_of(line->suggestion));
        Line *earlier = map_get(&open, key);
        if (!earlier ||
            strlen(subject_of(earlier)) + strlen(line->owners.items[0]) > LONGEST_SUBJECT) {
            map_put(&open, key, line);
            list_add(&kept, line);
            continue;
        }
        list_add(&earlier->owners, line->owners.items[0]);
        EACH(char, subject, line->covered) {
            if (!has_string(&earlier->covered, subject))
                list_add(&earlier->covered, subject);
        }
    }
    return kept;
}

List grouped_lines(Plan *plan, const List *suggestions) {
    Parts all = parts_without_own_rule(plan);
    /* Two names of one symbol share a part, and need only the first of their suggestions. */
    EACH(Suggestion, suggestion, *suggestions) {
        Part *part = map_get(&all.by_subject, suggestion->rule->subject);
        if (part && !part->guess && suggestion->question) {
            part->guess = suggestion;
            part->needs_rule |=
                !has_any_word(suggestion->rule, WORDS(WORD_DESTROYS, WORD_RELEASES));
            part->meaning = meaning_of(suggestion);
        }
    }
    List lines = pattern_lines(&all), texts = {0};
    EACH(Suggestion, suggestion, *suggestions) {
        const Rule *rule = suggestion->rule;
        const Part *part = map_get(&all.by_subject, rule->subject);
        if (!part || !part->guess || (part->guess == suggestion && !part->is_covered))
            list_add(&lines, new_line(suggestion, rule->owners.items[0],
                                      rule->parts.count ? joined(&rule->parts, "|") : NULL));
    }
    lines = with_owners_joined(&lines);
    EACH(Line, line, lines) {
        const List *covered = &line->covered;
        const char *remark = covered->count ? format(" Check all %zu, from %s to %s.",
                                                     covered->count, (char *)covered->items[0],
                                                     (char *)covered->items[covered->count - 1])
                                            : "";
        list_add(&texts, suggestion_line(line->suggestion, subject_of(line), remark));
    }
    return texts;
}
