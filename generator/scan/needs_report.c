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

static const char *sentence(const Reason *reason, const char *verb) {
    return format("%s was %s in %s", reason->name, verb, reason->release);
}

static void add_lines(Text *text, const List *reasons, const char *verb, bool is_markdown) {
    EACH(Reason, reason, *reasons) {
        const char *line = format("%s:%d: %s", reason->location.file, reason->location.line,
                                  sentence(reason, verb));
        text_format(text, "%s%s\n", is_markdown ? "  - " : "    ",
                    is_markdown ? markdown_text(line) : line);
    }
}

static const char *as_lines(const List *needs, const char *at_most, bool is_markdown) {
    Text text = {0};
    EACH(Need, need, *needs) {
        text_format(&text, "%s%s\n", is_markdown ? "- " : "", verdict(need, at_most));
        add_lines(&text, &need->added, "added", is_markdown);
        add_lines(&text, &need->removed, "removed", is_markdown);
    }
    return needs->count ? text_string(&text) : "No name of a CUDA library is used.\n";
}

static const char *as_annotations(const List *needs, const char *at_most) {
    Text text = {0};
    EACH(Need, need, *needs) {
        EACH(Reason, reason, need->added) {
            text_add(&text,
                     github_annotation(reason->is_too_new ? "error" : "notice", reason->location,
                                       format("Needs CUDA %s", reason->release),
                                       sentence(reason, "added")));
        }
        EACH(Reason, reason, need->removed) {
            text_add(&text, github_annotation("warning", reason->location,
                                              format("Removed in CUDA %s", reason->release),
                                              sentence(reason, "removed")));
        }
        text_format(&text, "%s\n", verdict(need, at_most));
    }
    return text_string(&text);
}

static const char *json_reasons(const List *reasons) {
    List items = {0};
    EACH(Reason, reason, *reasons) {
        list_add(&items,
                 format("\n      {\"name\": %s, \"release\": %s, \"file\": %s, \"line\": %d}",
                        json_string(reason->name), json_string(reason->release),
                        json_string(reason->location.file), reason->location.line));
    }
    return format("[%s]", joined(&items, ","));
}

static const char *as_json(const List *needs, const char *at_most) {
    List items = {0};
    EACH(Need, need, *needs) {
        list_add(&items,
                 format("\n    {\"library\": %s, \"release\": %s, \"too_new\": %s, "
                        "\"conflict\": %s, \"added\": %s, \"removed\": %s}",
                        json_string(need->library), json_string(need->release),
                        need->is_too_new ? "true" : "false", need->has_conflict ? "true" : "false",
                        json_reasons(&need->added), json_reasons(&need->removed)));
    }
    return format("{\n  \"format\": 1,\n  \"at_most\": %s,\n  \"needs\": [%s\n  ]\n}\n",
                  json_string(at_most), joined(&items, ","));
}

const char *needs_report(const List *needs, const char *at_most, const char *form) {
    if (equal(form, "json"))
        return as_json(needs, at_most);
    if (equal(form, "github"))
        return as_annotations(needs, at_most);
    return as_lines(needs, at_most, equal(form, "markdown"));
}
