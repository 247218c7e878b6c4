/* Types' declarations, on one line, for a report. */
#include "diff/comparison.h"

#include <inttypes.h>

Excerpt typedef_excerpt(const Typedef *alias) {
    if (alias->is_macro)
        return (Excerpt){
            format("#define %s %s", alias->declared.name, type_declare(alias->type, "")),
            alias->declared.location};
    const char *alignment =
        alias->alignment ? format(" /* aligned to %" PRId64 " */", alias->alignment) : "";
    return (Excerpt){
        format("typedef %s%s", type_declare(alias->type, alias->declared.name), alignment),
        alias->declared.location};
}

static bool shares_offset(const Record *record, size_t index) {
    if (record->is_union || index == 0 || index >= record->members.count)
        return false;
    const Member *previous = record->members.items[index - 1];
    const Member *member = record->members.items[index];
    return previous->bit_offset == member->bit_offset;
}

static void add_members(Text *text, const Record *record) {
    text_add(text, " {");
    EACH(Member, member, record->members) {
        bool continues = shares_offset(record, member_index);
        bool is_continued = shares_offset(record, member_index + 1);
        text_format(text, " %s%s%s;%s", is_continued && !continues ? "union { " : "",
                    type_declare(member->type, member->name),
                    member->bit_width ? format(" : %d", member->bit_width) : "",
                    continues && !is_continued ? " };" : "");
    }
    text_format(text, " } /* %" PRId64 " bytes, aligned to %" PRId64 " */", record->size,
                record->alignment);
}

Excerpt tag_excerpt(const Tag *tag) {
    Text text = {0};
    text_add(&text, type_declare(tag->type, ""));
    if (tag->type->kind == TYPE_ENUM)
        text_format(&text, " /* %d bytes */", tag->type->enumeration->size);
    else if (tag->type->record->is_complete)
        add_members(&text, tag->type->record);
    return (Excerpt){text_string(&text), tag->declared->location};
}
