#include "diff/report.h"

#include "support/escape.h"
#include "support/text.h"

enum {
    REPORT_FORMAT = 1
};

size_t count_findings(const Report *report, Level level) {
    size_t count = 0;
    EACH(Finding, finding, report->findings)
        count += !finding->accepted && finding_level(finding) == level;
    return count;
}

static List shown_findings(const Report *report) {
    List shown = {0};
    EACH(Finding, finding, report->findings)
        if (finding_level(finding) <= report->mildest_shown)
            list_add(&shown, finding);
    return shown;
}

static size_t count_hidden(const Report *report) {
    return report->findings.count - shown_findings(report).count;
}

static size_t count_accepted(const Report *report) {
    size_t count = 0;
    List shown = shown_findings(report);
    EACH(Finding, finding, shown)
        count += finding->accepted != NULL;
    return count;
}

static const char *summary(const Report *report) {
    Text text = {0};
    for (Level level = 0; level <= report->mildest_shown; level++)
        text_format(&text, "%s%zu %s", level ? ", " : "", count_findings(report, level),
                    level_name(level));
    if (count_accepted(report))
        text_format(&text, ", %zu accepted", count_accepted(report));
    if (count_hidden(report))
        text_format(&text, ", %zu hidden", count_hidden(report));
    if (report->stale.count)
        text_format(&text, ", %zu stale", report->stale.count);
    return text_string(&text);
}

static const char *place(Location location) {
    return location.file ? format("%s:%d", location.file, location.line) : "built in";
}

static const char *verb_of(const SourceLine *line) {
    return line->is_likely ? "likely" : "used";
}

static void add_line(Text *text, const char *line) {
    text_format(text, "%s\n", plain_text(line));
}

static void add_text_excerpt(Text *text, const char *side, Excerpt excerpt) {
    if (excerpt.declaration)
        add_line(text, format("    %s %s: %s", side, place(excerpt.location), excerpt.declaration));
}

static void add_summary(Text *text, const Report *report) {
    if (report->searched)
        add_line(text, searched_text(report->searched));
    add_line(text, format("%s to %s: %s", report->old_name, report->new_name, summary(report)));
}

const char *text_report(const Report *report) {
    Text text = {0};
    List shown = shown_findings(report);
    EACH(Finding, finding, shown) {
        add_line(&text, format("%s %s %s: %s", level_name(finding_level(finding)),
                               diff_rule_name(finding->rule), subject_path(&finding->subject),
                               finding->detail));
        add_text_excerpt(&text, "old", finding->subject.old);
        add_text_excerpt(&text, "new", finding->subject.new);
        EACH(SourceLine, line, finding->lines)
            add_text_excerpt(&text, verb_of(line), (Excerpt){line->name, line->location});
        if (finding->accepted)
            add_line(&text, format("    accepted: %s", finding->accepted));
    }
    EACH(Acceptance, entry, report->stale)
        add_line(&text,
                 format("stale %s %s: %s", entry->rule, entry->path, place(entry->location)));
    add_summary(&text, report);
    return text_string(&text);
}

static const char *json_excerpt(Excerpt excerpt) {
    return excerpt.declaration ? format("{\"declaration\": %s, \"file\": %s, \"line\": %d}",
                                        json_string(excerpt.declaration),
                                        json_string(excerpt.location.file), excerpt.location.line)
                               : "null";
}

static const char *json_lines(const List *lines) {
    List items = {0};
    EACH(SourceLine, line, *lines)
        list_add(&items, format("{\"name\": %s, \"file\": %s, \"line\": %d%s}",
                                json_string(line->name), json_string(line->location.file),
                                line->location.line, line->is_likely ? ", \"likely\": true" : ""));
    return lines->count ? format(", \"used\": [%s]", joined(&items, ", ")) : "";
}

const char *json_report(const Report *report) {
    Text text = {0};
    text_format(&text, "{\n  \"format\": %d,\n  \"old\": %s,\n  \"new\": %s,\n  \"findings\": [",
                REPORT_FORMAT, json_string(report->old_name), json_string(report->new_name));
    List shown = shown_findings(report);
    EACH(Finding, finding, shown)
        text_format(&text,
                    "%s\n    {\"level\": %s, \"rule\": %s, \"name\": %s, \"part\": %s, "
                    "\"detail\": %s, \"old\": %s, \"new\": %s, \"accepted\": %s%s}",
                    finding_index ? "," : "", json_string(level_name(finding_level(finding))),
                    json_string(diff_rule_name(finding->rule)), json_string(finding->subject.name),
                    json_string(finding->subject.part), json_string(finding->detail),
                    json_excerpt(finding->subject.old), json_excerpt(finding->subject.new),
                    json_string(finding->accepted), json_lines(&finding->lines));
    text_add(&text, "\n  ],\n");
    if (report->mildest_shown != LEVEL_OK)
        text_format(&text, "  \"hidden\": %zu,\n", count_hidden(report));
    if (report->searched)
        text_format(&text, "  \"searched\": %s,\n", searched_json(report->searched));
    text_add(&text, "  \"stale\": [");
    EACH(Acceptance, entry, report->stale)
        text_format(&text, "%s\n    {\"rule\": %s, \"name\": %s, \"file\": %s, \"line\": %d}",
                    entry_index ? "," : "", json_string(entry->rule), json_string(entry->path),
                    json_string(entry->location.file), entry->location.line);
    text_add(&text, "\n  ]\n}\n");
    return text_string(&text);
}

static void add_markdown_excerpt(Text *text, const char *side, Excerpt excerpt) {
    if (excerpt.declaration)
        text_format(text, "  - %s %s: %s\n", side, markdown_text(place(excerpt.location)),
                    markdown_code(excerpt.declaration));
}

static void add_markdown_level(Text *text, const Report *report, Level level) {
    bool has_heading = false;
    EACH(Finding, finding, report->findings) {
        if (finding_level(finding) != level)
            continue;
        if (!has_heading)
            text_format(text, "\n### %s\n\n", level_name(level));
        has_heading = true;
        text_format(text, "- **%s** %s: %s\n", diff_rule_name(finding->rule),
                    markdown_code(subject_path(&finding->subject)), markdown_text(finding->detail));
        add_markdown_excerpt(text, "old", finding->subject.old);
        add_markdown_excerpt(text, "new", finding->subject.new);
        EACH(SourceLine, line, finding->lines)
            add_markdown_excerpt(text, verb_of(line), (Excerpt){line->name, line->location});
        if (finding->accepted)
            text_format(text, "  - accepted: %s\n", markdown_text(finding->accepted));
    }
}

const char *markdown_report(const Report *report) {
    Text text = {0};
    text_format(&text, "## %s to %s: %s\n", markdown_text(report->old_name),
                markdown_text(report->new_name), summary(report));
    if (report->searched)
        text_format(&text, "\n%s\n", searched_text(report->searched));
    for (Level level = 0; level <= report->mildest_shown; level++)
        add_markdown_level(&text, report, level);
    EACH(Acceptance, entry, report->stale)
        text_format(&text, "%s- **%s** %s: %s\n", entry_index ? "" : "\n### stale\n\n", entry->rule,
                    markdown_text(entry->path), markdown_text(place(entry->location)));
    return text_string(&text);
}

static void add_annotations(Text *text, const Report *report, const Finding *finding) {
    static const char *const levels[LEVEL_COUNT] = {"error", "warning", "notice"};
    Level level = finding->accepted ? LEVEL_OK : finding_level(finding);
    const char *title = format("%s in %s", diff_rule_name(finding->rule), report->new_name);
    const char *message =
        format("%s: %s%s", subject_path(&finding->subject), finding->detail,
               finding->accepted ? format(" (accepted: %s)", finding->accepted) : "");
    EACH(SourceLine, line, finding->lines) {
        bool is_direct = equal(line->name, finding->subject.name);
        text_add(text,
                 github_annotation(
                     levels[line->is_likely && level == LEVEL_BREAK ? LEVEL_REVIEW : level],
                     line->location, title,
                     format("%s%s%s", message, is_direct ? "" : format(" (through %s)", line->name),
                            line->is_likely ? " (likely)" : "")));
    }
    if (!finding->lines.count)
        text_add(text, github_annotation(levels[level], NOWHERE, title, message));
}

const char *github_report(const Report *report) {
    Text text = {0};
    List shown = shown_findings(report);
    EACH(Finding, finding, shown)
        add_annotations(&text, report, finding);
    EACH(Acceptance, entry, report->stale)
        text_add(&text, github_annotation(
                            "error", entry->location, "stale entry",
                            format("there is no finding '%s %s'", entry->rule, entry->path)));
    add_summary(&text, report);
    return text_string(&text);
}
