#include "plan/drafts.h"

#include "plan/matching.h"
#include "plan/names.h"
#include "support/memory.h"
#include "support/text.h"

Draft *new_draft(Plan *plan, const BoundType *owner, const char *name, const Type *type,
                 Location location) {
    Draft *draft = NEW(Draft);
    draft->field = (Field){
        .name = name, .python_name = python_member_name(owner->library, name), .c_type = type};
    draft->owner = owner;
    draft->rule = type_rule(plan, owner, name);
    draft->location = location;
    return draft;
}

/* The members of an anonymous struct or union are the parent's own. */
void draft_members(Plan *plan, const BoundType *owner, const Record *record, int64_t bit_offset,
                   List *drafts) {
    EACH(Member, member, record->members) {
        const Type *resolved = type_resolve(member->type);
        if (!member->name && resolved->kind == TYPE_RECORD)
            draft_members(plan, owner, resolved->record, bit_offset + member->bit_offset, drafts);
        if (!member->name)
            continue;
        Draft *draft = new_draft(plan, owner, member->name, member->type, member->location);
        draft->field.bit_offset = bit_offset + member->bit_offset;
        draft->field.bit_width = member->bit_width;
        draft->is_union_arm = record->is_union;
        list_add(drafts, draft);
    }
}

Draft *find_draft(const List *drafts, const char *name) {
    EACH(Draft, draft, *drafts) {
        if (equal(draft->field.name, name))
            return draft;
    }
    return NULL;
}

/* The type of `name`, or of `name.member` within it. Null if there is none, or for a bit-field. */
static const Type *term_type(Plan *plan, const BoundType *owner, const List *drafts,
                             const char *term) {
    size_t length = identifier_length(term);
    const Draft *draft = find_draft(drafts, copy_bytes(term, length));
    if (!draft || draft->field.bit_width || !term[length])
        return draft && !draft->field.bit_width ? draft->field.c_type : NULL;
    const Type *outer = type_resolve(draft->field.c_type);
    List inner = {0};
    if (term[length] == '.' && outer->kind == TYPE_RECORD)
        draft_members(plan, owner, outer->record, 0, &inner);
    return term_type(plan, owner, &inner, term + length + 1);
}

static const char *take_item_size(Plan *plan, const List *drafts, Draft *draft) {
    const char *name = draft->field.item_size = word_argument(draft->rule, WORD_IN_ITEMS_OF, 0);
    const Type *c_type = name ? term_type(plan, draft->owner, drafts, name) : NULL;
    const BoundType *type = c_type ? value_type(plan, c_type) : NULL;
    bool is_handle = type && type->kind == KIND_OPAQUE;
    bool is_format = type && (type->kind == KIND_ENUM || type->kind == KIND_STRUCT);
    /* Only cubind has code to interpret these. In a user's package a handle's items are bytes. */
    if ((is_handle || is_format) && !plan->is_standalone)
        draft->field.item_source = type;
    else if (is_handle)
        draft->field.item_size = NULL;
    if (name && (!has_word(draft->rule, WORD_PITCHED) ||
                 (!is_count(type) && !is_handle && !draft->field.item_source)))
        return format("'in_items_of' needs 'pitched', and an integer or a handle '%s'", name);
    return NULL;
}

const char *take_extent(Plan *plan, const List *drafts, Draft *draft, WordId word) {
    const char *term;
    for (size_t i = 0; (term = word_argument(draft->rule, word, i)); i++) {
        const Type *other = term_type(plan, draft->owner, drafts, term);
        if (other ? !is_count(value_type(plan, other)) : *term == '-' || !is_fixed(plan, term))
            return format("there is no integer '%s' beside it", term);
        /* Only a member's name starts with a letter. */
        list_add(&draft->field.extent,
                 other || !identifier_length(term) ? term : format("(%s)", term));
    }
    if (word == WORD_PITCHED && draft->field.extent.count && draft->field.extent.count < 5)
        return "a member is 'pitched' by 5 or 8 terms";
    return take_item_size(plan, drafts, draft);
}

typedef struct {
    BoundType *owner;
    const List *drafts;
    Draft *draft;
    DraftPlanner *planner;
} DraftTrial;

static const char *try_on_draft(Plan *plan, const Rule *rule, void *context) {
    const DraftTrial *trial = context;
    Draft copy = *trial->draft;
    copy.rule = rule;
    return trial->owner->kind == KIND_STRUCT && has_word(rule, WORD_OMIT)
               ? NULL
               : trial->planner(plan, trial->owner, trial->drafts, &copy);
}

/* Callbacks come first, because the context that their rule names needs none of its own. */
void choose_rules(Plan *plan, BoundType *owner, const List *drafts, DraftPlanner *planner) {
    DraftTrial trial = {owner, drafts, NULL, planner};
    Query query = {.subject.owners = owner->c_names, .trial = try_on_draft, .context = &trial};
    EACH(Draft, draft, *drafts) {
        list_add(&query.siblings, draft->field.name);
    }
    for (int pass = 0; pass < 2; pass++) {
        EACH(Draft, draft, *drafts) {
            if ((callback_signature(draft->field.c_type) != NULL) == pass)
                continue;
            trial.draft = draft;
            query.subject.part = draft->field.name;
            query.subject.type = type_declare(draft->field.c_type, "");
            draft->rule = choose_rule(plan, &query);
        }
    }
}

void report_field(Plan *plan, const BoundType *owner, const Draft *draft, const char *outcome,
                  const char *misfit) {
    const char *name = owner->c_names.items[0];
    Problem *problem =
        add_problem(plan, draft->location, name, "%s.%s %s: %s%s", name, draft->field.name, outcome,
                    misfit, rule_origin(plan, draft->rule, name, draft->field.name));
    problem->kind = draft->is_union_arm ? PROBLEM_UNION_ARM : PROBLEM_MEMBER;
    problem->part = draft->field.name;
    problem->type = owner;
    problem->field = &draft->field;
    plan->left_out_count++;
}
