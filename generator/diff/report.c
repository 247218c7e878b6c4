#include "diff/report.h"

#include "support/text.h"

#include <string.h>

enum {
    REPORT_FORMAT = 1
};

size_t count_findings(const Report *report, Level level) {
    size_t count = 0;
    EACH(Finding, finding, report->findings)
        count += !finding->accepted && diff_rule_level(finding->rule) == level;
    return count;
}

static size_t count_accepted(const Report *report) {
    size_t count = 0;
    EACH(Finding, finding, report->findings)
        count += finding->accepted != NULL;
    return count;
}

static const char *summary(const Report *report) {
    Text text = {0};
    for (Level level = 0; level < LEVEL_COUNT; level++)
        text_format(&text, "%s%zu %s", level ? ", " : "", count_findings(report, level),
                    level_name(level));
    if (count_accepted(report))
        text_format(&text, ", %zu accepted", count_accepted(report));
    if (report->stale.count)
        text_format(&text, ", %zu stale", report->stale.count);
    return text_string(&text);
}

static const char *place(Location location) {
    return location.file ? format("%s:%d", location.file, location.line) : "built in";
}

static void add_text_excerpt(Text *text, const char *side, Excerpt excerpt) {
    if (excerpt.declaration)
        text_format(text, "    %s %s: %s\n", side, place(excerpt.location), excerpt.declaration);
}

const char *text_report(const Report *report) {
    Text text = {0};
    EACH(Finding, finding, report->findings) {
        text_format(&text, "%s %s %s: %s\n", level_name(diff_rule_level(finding->rule)),
                    diff_rule_name(finding->rule), subject_path(&finding->subject),
                    finding->detail);
        add_text_excerpt(&text, "old", finding->subject.old);
        add_text_excerpt(&text, "new", finding->subject.new);
        if (finding->accepted)
            text_format(&text, "    accepted: %s\n", finding->accepted);
    }
    EACH(Acceptance, entry, report->stale)
        text_format(&text, "stale %s %s: %s\n", entry->rule, entry->path, place(entry->location));
    text_format(&text, "%s to %s: %s\n", report->old_name, report->new_name, summary(report));
    return text_string(&text);
}

/* The length of the UTF-8 character at `bytes`; 0 if it is not valid. */
static size_t character_length(const unsigned char *bytes) {
    unsigned first = bytes[0];
    if (first < 0xc2 || first > 0xf4)
        return first < 0x80;
    size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    unsigned lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    unsigned highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    for (size_t index = 1; index < length; index++, lowest = 0x80, highest = 0xbf)
        if (bytes[index] < lowest || bytes[index] > highest)
            return 0;
    return length;
}

static const char *json(const char *string) {
    if (!string)
        return "null";
    Text text = {0};
    text_add(&text, "\"");
    while (*string) {
        size_t length = character_length((const unsigned char *)string);
        if (!length || (unsigned char)*string < ' ')
            text_format(&text, "\\u%04x", length ? *string : 0xfffd);
        else
            text_format(&text, "%s%.*s", strchr("\"\\", *string) ? "\\" : "", (int)length, string);
        string += length ? length : 1;
    }
    text_add(&text, "\"");
    return text_string(&text);
}

static const char *json_excerpt(Excerpt excerpt) {
    return excerpt.declaration ? format("{\"declaration\": %s, \"file\": %s, \"line\": %d}",
                                        json(excerpt.declaration), json(excerpt.location.file),
                                        excerpt.location.line)
                               : "null";
}

const char *json_report(const Report *report) {
    Text text = {0};
    text_format(&text, "{\n  \"format\": %d,\n  \"old\": %s,\n  \"new\": %s,\n  \"findings\": [",
                REPORT_FORMAT, json(report->old_name), json(report->new_name));
    EACH(Finding, finding, report->findings)
        text_format(&text,
                    "%s\n    {\"level\": %s, \"rule\": %s, \"name\": %s, \"part\": %s, "
                    "\"detail\": %s, \"old\": %s, \"new\": %s, \"accepted\": %s}",
                    finding_index ? "," : "", json(level_name(diff_rule_level(finding->rule))),
                    json(diff_rule_name(finding->rule)), json(finding->subject.name),
                    json(finding->subject.part), json(finding->detail),
                    json_excerpt(finding->subject.old), json_excerpt(finding->subject.new),
                    json(finding->accepted));
    text_add(&text, "\n  ],\n  \"stale\": [");
    EACH(Acceptance, entry, report->stale)
        text_format(&text, "%s\n    {\"rule\": %s, \"name\": %s, \"file\": %s, \"line\": %d}",
                    entry_index ? "," : "", json(entry->rule), json(entry->path),
                    json(entry->location.file), entry->location.line);
    text_add(&text, "\n  ]\n}\n");
    return text_string(&text);
}

/* Markdown that shows `string` as it is. An underscore inside a word means nothing there. */
static const char *prose(const char *string) {
    Text text = {0};
    for (const char *byte = string; *byte; byte++) {
        bool is_special =
            strchr("\\`*[]<>&|~$#@!", *byte) ||
            (*byte == '_' && (byte == string || !identifier_length(byte - 1) || byte[-1] == '_'));
        text_format(&text, "%s%c", is_special ? "\\" : "", *byte == '\n' ? ' ' : *byte);
    }
    return text_string(&text);
}

static void add_markdown_excerpt(Text *text, const char *side, Excerpt excerpt) {
    if (excerpt.declaration)
        text_format(text, "  - %s %s: `%s`\n", side, prose(place(excerpt.location)),
                    excerpt.declaration);
}

static void add_markdown_level(Text *text, const Report *report, Level level) {
    bool has_heading = false;
    EACH(Finding, finding, report->findings) {
        if (diff_rule_level(finding->rule) != level)
            continue;
        if (!has_heading)
            text_format(text, "\n### %s\n\n", level_name(level));
        has_heading = true;
        text_format(text, "- **%s** `%s`: %s\n", diff_rule_name(finding->rule),
                    subject_path(&finding->subject), prose(finding->detail));
        add_markdown_excerpt(text, "old", finding->subject.old);
        add_markdown_excerpt(text, "new", finding->subject.new);
        if (finding->accepted)
            text_format(text, "  - accepted: %s\n", prose(finding->accepted));
    }
}

const char *markdown_report(const Report *report) {
    Text text = {0};
    text_format(&text, "## %s to %s: %s\n", prose(report->old_name), prose(report->new_name),
                summary(report));
    for (Level level = 0; level < LEVEL_COUNT; level++)
        add_markdown_level(&text, report, level);
    EACH(Acceptance, entry, report->stale)
        text_format(&text, "%s- **%s** %s: %s\n", entry_index ? "" : "\n### stale\n\n", entry->rule,
                    prose(entry->path), prose(place(entry->location)));
    return text_string(&text);
}
