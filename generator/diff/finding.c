#include "diff/finding.h"

#include "support/text.h"

#include <string.h>

static const struct {
    const char *name;
    Level level;
} RULES[DIFF_RULE_COUNT] = {
    [FUNCTION_REMOVED] = {"function-removed", LEVEL_BREAK},
    [TYPE_REMOVED] = {"type-removed", LEVEL_BREAK},
    [MEMBER_REMOVED] = {"member-removed", LEVEL_BREAK},
    [ENUMERATOR_REMOVED] = {"enumerator-removed", LEVEL_BREAK},
    [CONSTANT_REMOVED] = {"constant-removed", LEVEL_BREAK},
    [VARIABLE_REMOVED] = {"variable-removed", LEVEL_BREAK},
    [MACRO_REMOVED] = {"macro-removed", LEVEL_BREAK},
    [SYMBOL_CHANGED] = {"symbol-changed", LEVEL_BREAK},
    [SIGNATURE_CHANGED] = {"signature-changed", LEVEL_BREAK},
    [TYPE_CHANGED] = {"type-changed", LEVEL_BREAK},
    [LAYOUT_CHANGED] = {"layout-changed", LEVEL_BREAK},
    [ALIGNMENT_CHANGED] = {"alignment-changed", LEVEL_BREAK},
    [MEMBER_RENAMED] = {"member-renamed", LEVEL_BREAK},
    [VALUE_CHANGED] = {"value-changed", LEVEL_BREAK},
    [CONST_LOST] = {"const-lost", LEVEL_BREAK},
    [CONST_GAINED_DEEP] = {"const-gained-deep", LEVEL_REVIEW},
    [PARAMETER_RENAMED] = {"parameter-renamed", LEVEL_REVIEW},
    [DEPRECATED] = {"deprecated", LEVEL_REVIEW},
    [RESERVED_USED] = {"reserved-used", LEVEL_REVIEW},
    [SENTINEL_MOVED] = {"sentinel-moved", LEVEL_REVIEW},
    [MACRO_CHANGED] = {"macro-changed", LEVEL_REVIEW},
    [CONST_GAINED] = {"const-gained", LEVEL_OK},
    [DEPRECATION_LIFTED] = {"deprecation-lifted", LEVEL_OK},
    [FUNCTION_ADDED] = {"function-added", LEVEL_OK},
    [TYPE_ADDED] = {"type-added", LEVEL_OK},
    [MEMBER_ADDED] = {"member-added", LEVEL_OK},
    [ENUMERATOR_ADDED] = {"enumerator-added", LEVEL_OK},
    [CONSTANT_ADDED] = {"constant-added", LEVEL_OK},
    [VARIABLE_ADDED] = {"variable-added", LEVEL_OK},
    [MACRO_ADDED] = {"macro-added", LEVEL_OK},
};

const char *diff_rule_name(DiffRule rule) {
    return RULES[rule].name;
}

Level diff_rule_level(DiffRule rule) {
    return RULES[rule].level;
}

Level finding_level(const Finding *finding) {
    bool is_certain = !finding->lines.count;
    for (size_t i = 0; !is_certain && i < finding->lines.count; i++)
        is_certain = !((SourceLine *)finding->lines.items[i])->is_likely;
    Level level = diff_rule_level(finding->rule);
    return level == LEVEL_BREAK && !is_certain ? LEVEL_REVIEW : level;
}

const char *level_name(Level level) {
    static const char *const NAMES[LEVEL_COUNT] = {"break", "review", "ok"};
    return NAMES[level];
}

const char *subject_path(const Subject *subject) {
    return subject->part ? format("%s.%s", subject->name, subject->part) : subject->name;
}

Subject subject_within(Subject subject, const char *part) {
    subject.part = subject.part ? format("%s.%s", subject.part, part) : part;
    return subject;
}

static int compare_findings(const void *left, const void *right) {
    const Finding *first = left;
    const Finding *second = right;
    if (finding_level(first) != finding_level(second))
        return finding_level(first) < finding_level(second) ? -1 : 1;
    if (first->rule != second->rule)
        return first->rule < second->rule ? -1 : 1;
    int order = strcmp(first->subject.name, second->subject.name);
    return order ? order
                 : strcmp(first->subject.part ? first->subject.part : "",
                          second->subject.part ? second->subject.part : "");
}

List distinct_findings(List *findings) {
    List distinct = {0};
    list_sort(findings, compare_findings);
    EACH(Finding, finding, *findings)
        if (!finding_index || compare_findings(findings->items[finding_index - 1], finding))
            list_add(&distinct, finding);
    return distinct;
}
