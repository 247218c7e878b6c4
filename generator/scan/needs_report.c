/* The forms of the report of `needs`. They say the same. */
#include "scan/needs.h"

#include "support/escape.h"
#include "support/text.h"

static const char *verdict(const Need *need, const char *at_most) {
    return format("%s needs CUDA %s%s%s", need->library, need->release,
                  need->is_too_new  ? format(", which is later than %s", at_most)
                  : need->is_oldest ? ", the oldest that is known"
                                    : "",
                  need->has_conflict ? ", but no release has all the names" : "");
}

static const char *sentence(const Reason *reason) {
    const Arity arity = {reason->arguments, reason->arguments};
    return format("%s%s was %s in %s", reason->name,
                  reason->arguments < 0 ? "" : format(" with %s", arity_text(arity)), reason->verb,
                  reason->release);
}

static void add_lines(Text *text, const List *reasons, bool is_markdown) {
    EACH(Reason, reason, *reasons) {
        const char *line =
            format("%s:%d: %s", reason->location.file, reason->location.line, sentence(reason));
        text_format(text, "%s%s\n", is_markdown ? "  - " : "    ",
                    (is_markdown ? markdown_text : plain_text)(line));
    }
}

static const char *as_lines(const Needs *needs, const char *at_most, bool is_markdown) {
    const char *bullet = is_markdown ? "- " : "";
    Text text = {0};
    EACH(Need, need, needs->libraries) {
        text_format(&text, "%s%s\n", bullet, verdict(need, at_most));
        add_lines(&text, &need->added, is_markdown);
        add_lines(&text, &need->removed, is_markdown);
    }
    if (!needs->libraries.count)
        text_format(&text, "%sNo name of a CUDA library is used.\n", bullet);
    if (needs->reviews.count)
        text_format(&text, "%sreview these, which may need another release\n", bullet);
    add_lines(&text, &needs->reviews, is_markdown);
    text_format(&text, "%s%s\n", is_markdown ? "\n" : "", searched_text(&needs->searched));
    return text_string(&text);
}

static void annotate(Text *text, const char *level, const char *title, const Reason *reason) {
    text_add(text,
             github_annotation(level, reason->location,
                               format("%s CUDA %s", title, reason->release), sentence(reason)));
}

static const char *as_annotations(const Needs *needs, const char *at_most) {
    Text text = {0};
    EACH(Need, need, needs->libraries) {
        EACH(Reason, reason, need->added)
            annotate(&text, reason->is_too_new ? "error" : "notice", "Needs", reason);
        EACH(Reason, reason, need->removed)
            annotate(&text, "warning", "Removed in", reason);
        text_format(&text, "%s\n", verdict(need, at_most));
    }
    EACH(Reason, reason, needs->reviews)
        annotate(&text, "warning", "Review for", reason);
    text_format(&text, "%s\n", searched_text(&needs->searched));
    return text_string(&text);
}

static const char *json_reasons(const List *reasons, bool has_verbs) {
    List items = {0};
    EACH(Reason, reason, *reasons) {
        list_add(
            &items,
            format("\n      {\"name\": %s, \"release\": %s, \"file\": %s, \"line\": %d%s%s}",
                   json_string(reason->name), json_string(reason->release),
                   json_string(reason->location.file), reason->location.line,
                   reason->arguments < 0 ? "" : format(", \"arguments\": %d", reason->arguments),
                   has_verbs ? format(", \"was\": %s", json_string(reason->verb)) : ""));
    }
    return format("[%s]", joined(&items, ","));
}

static const char *as_json(const Needs *needs, const char *at_most) {
    List items = {0};
    EACH(Need, need, needs->libraries) {
        list_add(&items,
                 format("\n    {\"library\": %s, \"release\": %s, \"too_new\": %s, "
                        "\"conflict\": %s, \"added\": %s, \"removed\": %s}",
                        json_string(need->library), json_string(need->release),
                        need->is_too_new ? "true" : "false", need->has_conflict ? "true" : "false",
                        json_reasons(&need->added, false), json_reasons(&need->removed, false)));
    }
    return format("{\n  \"format\": 1,\n  \"at_most\": %s,\n  \"needs\": [%s\n  ],\n"
                  "  \"review\": %s,\n  \"searched\": %s\n}\n",
                  json_string(at_most), joined(&items, ","), json_reasons(&needs->reviews, true),
                  searched_json(&needs->searched));
}

const char *needs_report(const Needs *needs, const char *at_most, const char *form) {
    if (equal(form, "json"))
        return as_json(needs, at_most);
    if (equal(form, "github"))
        return as_annotations(needs, at_most);
    return as_lines(needs, at_most, equal(form, "markdown"));
}
