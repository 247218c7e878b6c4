/* Each use is judged against its baseline: the oldest release that compiles its line and has its
 * name. That is OLD, except for code behind a check such as `#if CUDA_VERSION >= 12080`. */
#include "scan/impact.h"

#include "diff/compare.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

enum {
    DEEPEST_EXPANSION = 3
};

typedef enum {
    UNTOUCHED,
    LIKELY,
    CERTAIN,
} Touch;

/* What a finding is about, in the old release. */
typedef struct {
    Finding *finding;
    const Entry *entry; /* null for an addition, and for a type of a header that was not named */
    const char *tag;    /* of the type, or of an enumerator's enum; may be null */
} Change;

/* What all baselines share. */
typedef struct {
    List *findings;
    Map by_key; /* Finding, by its rule and path */
    Location last_break;
} Listing;

/* The changes from one baseline to NEW. */
typedef struct {
    Usage *usage;
    Listing *listing;
    size_t old_index, new_index; /* in the lexicon */
    const Catalog *old, *new;
    Map by_name, by_member; /* List of Change */
    Map by_layout;          /* Finding, by the tag of the struct that it is about */
    List spreading;         /* Change: those that matter to whatever contains their subject */
    Map reached;            /* List of Change, by a name that the code uses */
} Impact;

static void add_to(Map *lists, const char *key, const void *item) {
    if (!map_get(lists, key))
        map_put(lists, key, NEW(List));
    list_add(map_get(lists, key), item);
}

static List list_at(const Map *lists, const char *key) {
    const List *list = map_get(lists, key);
    return list ? *list : (List){0};
}

static bool is_removal(DiffRule rule) {
    return rule <= MACRO_REMOVED || rule == MEMBER_RENAMED;
}

static bool is_about_layout(DiffRule rule) {
    return rule == LAYOUT_CHANGED || rule == ALIGNMENT_CHANGED;
}

/* The others matter only to code that names their subject. */
static bool spreads(const Change *change) {
    DiffRule rule = change->finding->rule;
    if (!change->entry)
        return change->finding->subject.old.declaration && !is_removal(rule);
    if (change->entry->kind == ENTRY_ENUMERATOR)
        return diff_rule_level(rule) == LEVEL_BREAK;
    return change->entry->kind == ENTRY_TYPE && rule != MEMBER_REMOVED && rule != MEMBER_RENAMED &&
           rule != DEPRECATED && rule != DEPRECATION_LIFTED;
}

static void index_finding(Impact *impact, Finding *finding) {
    Change *change = NEW(Change);
    const char *name = finding->subject.name, *part = finding->subject.part;
    *change = (Change){finding, .entry = find_entry(impact->old, name)};
    bool is_type = change->entry && change->entry->kind == ENTRY_TYPE;
    /* A typedef that turns to another struct leaves its old one as it was. */
    if (change->entry && change->entry->type && finding->rule != TYPE_CHANGED)
        change->tag = tag_name(change->entry->type);
    const char *last = part && strrchr(part, '.') ? strrchr(part, '.') + 1 : part;
    if (is_type && part && !is_about_layout(finding->rule))
        add_to(&impact->by_member, last, change);
    if (spreads(change))
        list_add(&impact->spreading, change);
    if (is_type && finding->rule == LAYOUT_CHANGED) {
        const Record *outer = part ? follow_members(change->entry->type, part) : NULL;
        const Record *record =
            record_behind(outer ? find_member(outer, last)->type : change->entry->type);
        if (record)
            map_put(&impact->by_layout, record->declared.name, finding);
    }
    if (is_type && part && !spreads(change))
        return;
    add_to(&impact->by_name, name, change);
    EACH(char, other, finding->other_names)
        add_to(&impact->by_name, other, change);
}

static bool contains(const Impact *impact, Entry *used, const Change *change) {
    const Map *contents = contents_of(used);
    bool has_tag = change->tag && map_get(contents, change->tag);
    if (change->entry && change->entry->kind == ENTRY_ENUMERATOR)
        return has_tag && signature_of(used);
    /* A function that took a type which is gone has a finding of its own, or needs none. */
    if (change->finding->rule == TYPE_REMOVED)
        return change->tag && !signature_of(used) && used->type && tag_name(used->type) &&
               equal(tag_name(used->type), change->tag) && !find_entry(impact->new, used->name);
    /* An enumerator is only a number, whatever becomes of its enum. */
    return used->kind != ENTRY_ENUMERATOR &&
           (has_tag || map_get(contents, change->finding->subject.name));
}

/* The changes that a use of `name` may be touched by. */
static List changes_for(Impact *impact, const char *name) {
    if (map_get(&impact->reached, name))
        return list_at(&impact->reached, name);
    List *changes = NEW(List);
    map_put(&impact->reached, name, changes);
    Entry *used = find_entry(impact->old, name);
    const char *names[] = {name, used ? used->stands_for : NULL};
    for (size_t i = 0; i < 2 && names[i]; i++) {
        List named = list_at(&impact->by_name, names[i]);
        EACH(Change, change, named)
            /* A macro may outlive the name that it stood for. */
            if (!i || used->kind == ENTRY_SYMBOL || !is_removal(change->finding->rule))
                list_add(changes, change);
    }
    EACH(Change, change, impact->spreading)
        if (used && contains(impact, used, change))
            list_add(changes, change);
    return *changes;
}

static const char *key_of(const Finding *finding) {
    return format("%d %s", finding->rule, subject_path(&finding->subject));
}

/* The finding in the report that says the same, which is this one if there was none. */
static Finding *listed(Listing *listing, Finding *finding) {
    const char *key = finding->lines.count ? NULL : key_of(finding);
    if (key && !map_get(&listing->by_key, key)) {
        map_put(&listing->by_key, key, finding);
        list_add(listing->findings, finding);
    }
    return key ? map_get(&listing->by_key, key) : finding;
}

/* Lists each source line once, under the finding's own name if the line has it. */
static void add_line(Impact *impact, Finding *finding, const Use *use, Touch touch) {
    /* Code that only NEW compiles is written for NEW. */
    if (touch == UNTOUCHED ||
        (!(use->compiled & only_release(impact->old_index)) && !is_removal(finding->rule)))
        return;
    finding = listed(impact->listing, finding);
    bool is_likely = touch == LIKELY || use->is_likely ||
                     (!use->member && releases_at(&impact->usage->stand_ins, use->name) &
                                          only_release(impact->new_index));
    if (diff_rule_level(finding->rule) == LEVEL_BREAK && !is_about_layout(finding->rule) &&
        touch == CERTAIN)
        impact->listing->last_break = use->location;
    SourceLine *line = finding->lines.count ? finding->lines.items[finding->lines.count - 1] : NULL;
    if (!line || !is_same_line(line->location, use->location)) {
        line = NEW(SourceLine);
        *line = (SourceLine){use->location, use->name, is_likely};
        list_add(&finding->lines, line);
    } else if (is_likely < line->is_likely ||
               (is_likely == line->is_likely && equal(use->name, finding->subject.name))) {
        *line = (SourceLine){use->location, use->name, is_likely};
    }
}

static void add_unlisted(Impact *impact, DiffRule rule, Subject subject, const Use *use) {
    if (is_same_line(impact->listing->last_break, use->location))
        return;
    Finding *finding = NEW(Finding);
    *finding = (Finding){rule, subject, .detail = "removed"};
    add_line(impact, finding, use, CERTAIN);
}

/* A caller may pass an enumerator as a number. */
static Touch touch_of_number(const Change *change, const Use *use) {
    if (!use->call)
        return UNTOUCHED;
    EACH(Enumerator, enumerator, type_resolve(change->entry->type)->enumeration->enumerators)
        EACH(int64_t, number, use->call->numbers)
            if (*number == enumerator->value && equal(enumerator->name, change->entry->name))
                return LIKELY;
    return UNTOUCHED;
}

/* For a function that goes, or gets another symbol or signature. */
static Touch touch_of_call(const Impact *impact, const Use *use) {
    const Entry *old = find_entry(impact->old, use->name),
                *new = find_entry(impact->new, use->name);
    Language language = use->file->language;
    if (!signature_of(old) || !signature_of(new) ||
        !(releases_with(impact->usage->lexicon, use->name, language) &
          only_release(impact->new_index)))
        return CERTAIN;
    int count = use->call ? use->call->argument_count : -1;
    bool is_counted = count >= 0 && !is_like_python(language);
    if (is_counted && !takes_arguments(new, count, language))
        return CERTAIN;
    /* It still compiles. If it names the symbol itself, it even calls the same one. */
    if (is_same_signature(signature_of(old), signature_of(new)))
        return old->kind == ENTRY_SYMBOL || new->kind == ENTRY_SYMBOL ? UNTOUCHED : LIKELY;
    if (!is_counted)
        return use->call && use->call->has_directive ? LIKELY : CERTAIN;
    /* Default arguments may hide what has changed, or the call is already written for NEW. */
    bool is_unchanged = (size_t)count <= same_parameters(signature_of(old), signature_of(new)) &&
                        (size_t)count < signature_of(old)->parameters.count;
    return is_unchanged || !takes_arguments(old, count, language) ? LIKELY : CERTAIN;
}

static void touch_name(Impact *impact, const Use *use) {
    const Entry *old = find_entry(impact->old, use->name);
    List changes = changes_for(impact, use->name);
    EACH(Change, change, changes) {
        DiffRule rule = change->finding->rule;
        bool is_about_function = signature_of(change->entry) &&
                                 diff_rule_level(rule) == LEVEL_BREAK && rule != CONST_LOST;
        bool is_about_argument =
            change->entry && change->entry->kind == ENTRY_ENUMERATOR && signature_of(old);
        add_line(impact, change->finding, use,
                 is_about_function   ? touch_of_call(impact, use)
                 : is_about_argument ? touch_of_number(change, use)
                                     : CERTAIN);
    }
    if (!old || find_entry(impact->new, use->name) || map_get(&impact->new->elsewhere, use->name))
        return;
    static const DiffRule RULES[] = {
        [ENTRY_FUNCTION] = FUNCTION_REMOVED, [ENTRY_SYMBOL] = FUNCTION_REMOVED,
        [ENTRY_TYPE] = TYPE_REMOVED,         [ENTRY_ENUMERATOR] = ENUMERATOR_REMOVED,
        [ENTRY_CONSTANT] = CONSTANT_REMOVED, [ENTRY_VARIABLE] = VARIABLE_REMOVED,
        [ENTRY_MACRO] = MACRO_REMOVED};
    const char *declaration = old->kind == ENTRY_TYPE ? type_declare(old->type, "") : old->name;
    add_unlisted(impact, RULES[old->kind],
                 (Subject){old->name, .old = {declaration, old->location}}, use);
}

/* A macro that keeps its text is touched by what happens to the names in it. */
static void touch_with_expansion(Impact *impact, const Use *use, int depth) {
    touch_name(impact, use);
    const Entry *old = find_entry(impact->old, use->name),
                *new = find_entry(impact->new, use->name);
    if (depth == DEEPEST_EXPANSION || !old || !new || !old->text || !new->text ||
        !equal(old->text, new->text))
        return;
    for (const char *at = old->text; *at; at += strcspn(at, " "), at += *at == ' ') {
        const Entry *inner = find_entry(impact->old, copy_bytes(at, strcspn(at, " ")));
        Use through = {use->location, inner ? inner->name : NULL, use->file, use->compiled,
                       .is_likely = use->is_likely};
        if (inner)
            touch_with_expansion(impact, &through, depth + 1);
    }
}

static bool is_used_in(const Impact *impact, const SourceFile *file, const Record *record) {
    EACH(char, name, file->names.list) {
        Entry *entry = find_entry(impact->old, name);
        if (entry && map_get(contents_of(entry), record->declared.name))
            return true;
    }
    return false;
}

static Touch touch_of_member(const Impact *impact, const Change *change, const Use *use,
                             Owner owner) {
    const Record *changed = follow_members(change->entry->type, change->finding->subject.part);
    if (owner.structs && owner.structs[impact->old_index] == changed)
        return owner.evidence == BY_GUESS ? LIKELY : CERTAIN;
    if (!changed || owner.evidence == BY_VARIABLE)
        return UNTOUCHED;
    bool is_likely =
        owner.structs ? is_used_in(impact, use->file, changed) : is_distinctive(use->name);
    return is_likely ? LIKELY : UNTOUCHED;
}

static bool has_other_type(const Member *old, const Member *new) {
    const Type *before = type_resolve(old->type), *after = type_resolve(new->type);
    return !equal(type_declare(old->type, ""), type_declare(new->type, "")) &&
           !equal(type_declare(before, ""), type_declare(after, "")) &&
           (before->kind != TYPE_RECORD || after->kind != TYPE_RECORD);
}

static void touch_member(Impact *impact, const Use *use) {
    List changes = list_at(&impact->by_member, use->name);
    if (!changes.count && !use->member->base_type)
        return;
    Owner owner = owner_of_member(impact->usage, use);
    EACH(Change, change, changes)
        add_line(impact, change->finding, use, touch_of_member(impact, change, use, owner));
    const Record *record = owner.evidence == BY_VARIABLE ? owner.structs[impact->old_index] : NULL;
    if (!record)
        return;
    const Member *member = find_member(record, use->name);
    if (owner.structs[impact->new_index]) {
        Finding *layout = map_get(&impact->by_layout, record->declared.name);
        if (layout &&
            has_other_type(member, find_member(owner.structs[impact->new_index], use->name)))
            add_line(impact, layout, use, CERTAIN);
    } else if (find_entry(impact->new, use->member->base_type)) {
        Excerpt excerpt = {type_declare(member->type, member->name), member->location};
        add_unlisted(impact, MEMBER_REMOVED,
                     (Subject){public_name(impact->old, record), use->name, .old = excerpt}, use);
    } else { /* the variable's type is gone */
        Use of_type = *use;
        of_type.name = use->member->base_type;
        touch_name(impact, &of_type);
    }
}

static size_t baseline_of(const Lexicon *lexicon, const Use *use) {
    Releases having = use->member ? ((MemberName *)map_get(&lexicon->members, use->name))->releases
                                  : releases_with(lexicon, use->name, LANGUAGE_C);
    having &= lexicon->all >> 1; /* NEW is none */
    return !having                  ? 0
           : having & use->compiled ? oldest_of(having & use->compiled)
                                    : newest_of(having);
}

static Impact *impact_from(size_t baseline, Usage *usage, Listing *listing, List from_old) {
    const List *catalogs = &usage->lexicon->catalogs;
    Impact *impact = NEW(Impact);
    *impact = (Impact){usage,
                       listing,
                       baseline,
                       catalogs->count - 1,
                       catalogs->items[baseline],
                       .new = catalogs->items[catalogs->count - 1]};
    List findings = baseline ? compare_apis(impact->old->api, impact->new->api) : from_old;
    EACH(Finding, finding, findings)
        index_finding(impact, finding);
    return impact;
}

void find_touched_lines(List *findings, Usage *usage) {
    Listing listing = {.findings = findings};
    EACH(Finding, finding, *findings)
        map_put(&listing.by_key, key_of(finding), finding);
    size_t newest = usage->lexicon->catalogs.count - 1;
    Impact **impacts = allocate(newest * sizeof(Impact *));
    impacts[0] = impact_from(0, usage, &listing, *findings);
    EACH(Use, use, usage->uses) {
        if (!(use->compiled & only_release(newest)))
            continue;
        size_t baseline = baseline_of(usage->lexicon, use);
        if (!impacts[baseline])
            impacts[baseline] = impact_from(baseline, usage, &listing, (List){0});
        if (use->member)
            touch_member(impacts[baseline], use);
        else
            touch_with_expansion(impacts[baseline], use, 0);
    }
}
