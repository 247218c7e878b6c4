/* Compares a struct or union. All changes to its layout make one finding. There is none if they
 * only follow from a change that is reported elsewhere, such as a member's type growing. */
#include "diff/comparison.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Comparison *comparison;
    Subject subject;
    const Record *old, *new;
    List kept;         /* old Member, of those that both have */
    List added;        /* new Member */
    Text causes;       /* changes to the layout that this record makes itself */
    const char *moved; /* what happened to the first member that moved */
    bool is_shift_explained, is_alignment_explained, has_removal;
} RecordChange;

static bool is_reserved(const Member *member) {
    static const char *const WORDS[] = {"reserved", "pad", "padding", "unused", "oversize"};
    char *name = in_lower_case(format("_%s", member->name));
    size_t length = strlen(name);
    while (length && strchr("0123456789_", name[length - 1]))
        name[--length] = '\0';
    for (size_t index = 0; index < sizeof WORDS / sizeof *WORDS; index++)
        if (*name && equal(name + strspn(name, "_"), WORDS[index]))
            return true;
    return ends_with(name, "_padding");
}

static Map members_in_use(const Record *record) {
    Map by_name = {0};
    EACH(Member, member, record->members)
        if (!is_reserved(member))
            map_put(&by_name, member->name, member);
    return by_name;
}

static Excerpt member_excerpt(const Member *member) {
    return member ? (Excerpt){type_declare(member->type, member->name), member->location}
                  : (Excerpt){0};
}

static Subject member_subject(const RecordChange *change, const Member *old, const Member *new) {
    Subject subject = subject_within(change->subject, old ? old->name : new->name);
    subject.old = member_excerpt(old);
    subject.new = member_excerpt(new);
    return subject;
}

static const char *offset_text(const Member *member) {
    return member->bit_width ? format("bit %" PRId64, member->bit_offset)
                             : format("offset %" PRId64, member->bit_offset / 8);
}

static void compare_member(RecordChange *change, const Member *old, const Member *new) {
    Subject subject = member_subject(change, old, new);
    compare_deprecation(change->comparison, subject, old->deprecated, new->deprecated);
    list_add(&change->kept, old);
    if (!compare_types(change->comparison, subject, old->type, new->type)) {
        add_clause(&change->causes, format("%s: %s", old->name, type_change(old->type, new->type)));
    } else if (old->bit_width != new->bit_width) {
        add_clause(&change->causes, format("%s: its width goes from %d to %d bits", old->name,
                                           old->bit_width, new->bit_width));
    } else {
        int64_t before = type_alignment(old->type);
        int64_t after = type_alignment(new->type);
        change->is_shift_explained |=
            before != after || type_size(old->type) != type_size(new->type);
        change->is_alignment_explained |= (after > before && after == change->new->alignment) ||
                                          (after < before && before == change->old->alignment);
    }
    if (old->bit_offset != new->bit_offset && !change->moved)
        change->moved =
            format("%s moves from %s to %s", old->name, offset_text(old), offset_text(new));
}

/* Takes out of `added` the member that differs from `old` in name alone. */
static const Member *take_renamed(RecordChange *change, const Member *old) {
    EACH(Member, new, change->added) {
        if (new->bit_offset == old->bit_offset && type_size(new->type) == type_size(old->type) &&
            type_resolve(new->type)->kind == type_resolve(old->type)->kind) {
            void **place = change->added.items + new_index;
            memmove(place, place + 1, (--change->added.count - new_index) * sizeof *place);
            return new;
        }
    }
    return NULL;
}

static void compare_missing(RecordChange *change, const Member *old) {
    const Member *new = take_renamed(change, old);
    if (new) {
        add_finding(change->comparison, MEMBER_RENAMED, member_subject(change, old, new),
                    format("%s is now called %s", old->name, new->name));
        compare_member(change, old, new);
    } else {
        add_finding(change->comparison, MEMBER_REMOVED, member_subject(change, old, NULL),
                    "removed");
        change->has_removal = true;
    }
}

static void match_members(RecordChange *change) {
    Map old_names = members_in_use(change->old);
    Map new_names = members_in_use(change->new);
    EACH(Member, new, change->new->members)
        if (!is_reserved(new) && !map_get(&old_names, new->name))
            list_add(&change->added, new);
    const Member *previous_old = NULL, *previous_new = NULL;
    EACH(Member, old, change->old->members) {
        const Member *new = map_get(&new_names, old->name);
        if (!new) {
            if (!is_reserved(old))
                compare_missing(change, old);
            continue;
        }
        compare_member(change, old, new);
        if (previous_old && previous_old->bit_offset < old->bit_offset &&
            previous_new->bit_offset > new->bit_offset)
            add_clause(&change->causes,
                       format("%s now comes before %s", old->name, previous_old->name));
        previous_old = old;
        previous_new = new;
    }
}

/* Whether it starts inside a member that was in use, as in a union. */
static bool is_alternative(const RecordChange *change, const Member *added) {
    EACH(Member, kept, change->kept) {
        int64_t distance = added->bit_offset - kept->bit_offset;
        if (distance >= 0 &&
            (kept->bit_width ? distance < kept->bit_width : distance / 8 < type_size(kept->type)))
            return true;
    }
    return false;
}

static const char *additions_text(const List *members) {
    Text text = {0};
    EACH(Member, member, *members)
        text_format(&text, "%s'%s' at %s", member_index ? ", " : "gains ",
                    type_declare(member->type, member->name), offset_text(member));
    return text_string(&text);
}

static void report_additions(RecordChange *change) {
    List in_reserve = {0};
    EACH(Member, member, change->added) {
        if (is_alternative(change, member))
            add_finding(change->comparison, MEMBER_ADDED, member_subject(change, NULL, member),
                        "added to a union");
        else
            list_add(&in_reserve, member);
    }
    if (in_reserve.count)
        add_finding(change->comparison, RESERVED_USED, change->subject,
                    additions_text(&in_reserve));
}

static Finding *report_layout(RecordChange *change, DiffRule rule) {
    const Record *old = change->old;
    const Record *new = change->new;
    Text *detail = &change->causes;
    if (old->size != new->size)
        add_clause(detail,
                   format("its size goes from %" PRId64 " to %" PRId64, old->size, new->size));
    if (old->alignment != new->alignment)
        add_clause(detail, format("its alignment goes from %" PRId64 " to %" PRId64, old->alignment,
                                  new->alignment));
    if (change->added.count)
        add_clause(detail, additions_text(&change->added));
    if (change->moved)
        add_clause(detail, change->moved);
    return add_finding(change->comparison, rule, change->subject, text_string(detail));
}

void compare_records(Comparison *comparison, Subject subject, const Record *old,
                     const Record *new) {
    if (!old->is_complete || !new->is_complete) {
        if (old->is_complete)
            add_finding(comparison, LAYOUT_CHANGED, subject, "now opaque");
        else if (new->is_complete)
            add_finding(comparison, TYPE_ADDED, subject, "no longer opaque");
        return;
    }
    RecordChange change = {.comparison = comparison, .subject = subject, .old = old, .new = new};
    match_members(&change);
    bool is_shifted = change.moved || old->size != new->size;
    bool is_realigned = old->alignment != new->alignment && !change.is_alignment_explained;
    bool has_own_cause = change.causes.length || (is_shifted && change.added.count);
    if (change.has_removal && !has_own_cause &&
        (is_shifted || (is_realigned && !change.added.count)))
        report_layout(&change, LAYOUT_CHANGED)->follows_removal = true;
    else if (has_own_cause || (is_shifted && !is_realigned && !change.is_shift_explained))
        report_layout(&change, LAYOUT_CHANGED);
    else if (is_realigned)
        report_layout(&change, ALIGNMENT_CHANGED);
    else
        report_additions(&change);
}
