#include "suggest/typos.h"

#include "manifest/history.h"
#include "plan/names.h"
#include "plan/planner.h"
#include "support/text.h"

/* All that a rule can be about, as "owner" and "owner.part". */
typedef struct {
    Map known;
    Map visited; /* the owners of one release */
    bool has_all_releases;
} Subjects;

static void add_owner(Subjects *subjects, const char *owner, const Type *type);

static void add_known(Subjects *subjects, const char *subject) {
    map_put(&subjects->known, subject, subject);
}

/* A struct or callback with no name of its own goes by "owner_part". */
static void add_part(Subjects *subjects, const char *owner, const char *part, const Type *type) {
    add_known(subjects, format("%s.%s", owner, part));
    while (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY)
        type = type->target;
    const char *tag = type->kind == TYPE_RECORD ? type->record->declared.name
                      : type->kind == TYPE_ENUM ? type->enumeration->declared.name
                                                : NULL;
    const char *name = type->kind == TYPE_TYPEDEF  ? type->alias->declared.name
                       : tag && is_identifier(tag) ? tag
                                                   : format("%s_%s", owner, part);
    add_owner(subjects, name, type);
    /* A callback has no name either if its typedef is of a function, or of another header. */
    if (type_resolve(type)->kind == TYPE_FUNCTION || callback_signature(type))
        add_owner(subjects, format("%s_%s", owner, part), type);
}

static void add_members(Subjects *subjects, const char *owner, const Record *record) {
    EACH(Member, member, record->members) {
        const Type *type = type_resolve(member->type);
        if (member->name)
            add_part(subjects, owner, member->name, member->type);
        else if (type->kind == TYPE_RECORD)
            add_members(subjects, owner, type->record);
    }
}

static void add_owner(Subjects *subjects, const char *owner, const Type *type) {
    if (!owner || map_get(&subjects->visited, owner))
        return;
    map_put(&subjects->visited, owner, owner);
    add_known(subjects, owner);
    type = type_resolve(type);
    const Signature *signature =
        type->kind == TYPE_FUNCTION ? type->signature : callback_signature(type);
    if (signature) {
        add_part(subjects, owner, "return", signature->result);
        EACH(Parameter, parameter, signature->parameters) {
            const char *name = parameter_name(parameter, parameter_index);
            add_known(subjects, format("*.%s", name));
            add_part(subjects, owner, name, parameter->type);
        }
    } else if (type->kind == TYPE_RECORD) {
        add_members(subjects, owner, type->record);
    } else if (type->kind == TYPE_ENUM) {
        EACH(Enumerator, enumerator, type->enumeration->enumerators) {
            add_known(subjects, format("%s.%s", owner, enumerator->name));
        }
    }
}

static void add_release(Subjects *subjects, const Api *api) {
    subjects->visited = (Map){0};
    EACH(Function, function, api->functions) {
        add_owner(subjects, function->declared.name,
                  &(Type){.kind = TYPE_FUNCTION, .signature = function->signature});
    }
    EACH(Typedef, alias, api->typedefs) {
        add_owner(subjects, alias->declared.name, alias->type);
    }
    EACH(Record, record, api->records) {
        add_owner(subjects, record->declared.name, &(Type){.kind = TYPE_RECORD, .record = record});
    }
    EACH(Enum, enumeration, api->enums) {
        add_owner(subjects, enumeration->declared.name,
                  &(Type){.kind = TYPE_ENUM, .enumeration = enumeration});
    }
}

/* The other releases are read only once these headers lack a subject. */
static bool is_known(Subjects *subjects, const char *subject) {
    if (!map_get(&subjects->known, subject) && !subjects->has_all_releases) {
        List releases = carried_releases();
        EACH(char, release, releases) {
            add_release(subjects, carried_api(release));
        }
        subjects->has_all_releases = true;
    }
    return map_get(&subjects->known, subject);
}

/* Null if the rule fits. Of a renamed parameter's names, any one will do. */
static const char *unknown_subject(Subjects *subjects, const Rule *rule, const char *owner) {
    if (!equal(owner, "*") && !is_known(subjects, owner))
        return owner;
    EACH(char, part, rule->parts) {
        if (is_known(subjects, format("%s.%s", owner, part)))
            return NULL;
    }
    return rule->parts.count ? format("%s.%s", owner, (char *)rule->parts.items[0]) : NULL;
}

static void check_rule(const Plan *plan, Subjects *subjects, const Rule *rule) {
    if (plan->release < rule->since || plan->release >= rule->before ||
        has_any_word(rule, WORDS(WORD_ADDED, WORD_MACROS)))
        return;
    if (rule->is_pattern) {
        if (!map_get(&plan->applied_patterns, address_key(rule)))
            report(
                rule->location, "warning",
                "this pattern has no effect: it fits nothing, or more specific rules always win");
        return;
    }
    EACH(char, owner, rule->owners) {
        /* The planner itself reports a parameter that a function lacks. */
        if (*owner == '@' || map_get(&plan->functions, owner) ||
            (!rule->parts.count && named_type(plan, owner)))
            continue;
        const char *unknown = unknown_subject(subjects, rule, owner);
        if (unknown)
            report(rule->location, "warning", "this rule has no effect: %s is not in the headers%s",
                   unknown, plan->is_standalone ? "" : ", nor in any known release");
    }
}

void warn_of_typos(const Plan *plan) {
    Subjects subjects = {.has_all_releases = plan->is_standalone};
    EACH(RulesFile, file, plan->rules->files) {
        if (file->is_built_in)
            continue;
        if (!subjects.known.count)
            add_release(&subjects, plan->api);
        EACH(Rule, rule, file->rules) {
            check_rule(plan, &subjects, rule);
        }
    }
}
