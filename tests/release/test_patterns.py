"""Which rule applies to a part: its own, that of its function's other name, or a pattern."""

import importlib
import re

import pytest

from generator.gen import GENERATOR, ROOT, run
from workshop import RELEASE, next_release

HEADER = """
#include <stddef.h>
typedef enum { M_OK } m_status;
typedef struct m_pen *m_pen;
typedef struct m_ink *m_ink;
typedef unsigned m_flags_t;
typedef void (*m_visitor)(void *data, const int *item);
typedef struct m_page { const float *cells; int n; char title[8]; char **notes; } m_page;
typedef struct m_secret { void *state; } m_secret;
typedef enum { M_WIDTH, M_HEIGHT, M_AREA } m_attribute;

m_status m_create_pen(m_pen *made);
m_status m_create_ink(m_ink *made);
m_status m_destroy_pen(m_pen pen);
m_status m_destroy_ink(m_ink ink);
m_status m_get_size(m_pen pen, const char *unit, int *width, unsigned *height);
m_status m_get_list(m_pen pen, int *items, int n);
m_status m_get_first(m_pen pen, int *items);
m_status m_get_attribute(m_attribute which, void *value);
m_status m_scale(const float *alpha, const float *x, float *y, size_t n);
m_status m_scale_any(const void *alpha, m_flags_t flags);
m_status m_visit(void *data, m_visitor visitor);
m_status m_wait(void (*done)(void));
m_status m_print(const m_page *page);
int pm_log(const char *format, ...);

m_status m_open_v2(m_pen *made);
m_status m_close_v2(m_pen pen);
#define m_open m_open_v2
#define m_close m_close_v2
"""


class Library:
    def __init__(self, folder):
        self.folder = folder
        (folder / "m.h").write_text(HEADER)

    def run(self, command, *files):
        options = ["--include", self.folder, "--library", "m"]
        for index, text in enumerate([*files, "@m header(m.h) soname(m) status(m_status)"]):
            (self.folder / f"{index}.rules").write_text(text)
            options += ["--rules", self.folder / f"{index}.rules"]
        return run(*command, *options)

    def rules(self, function, *files):
        """{part: words}, as `explain` shows them."""
        result = self.run(["explain", function], *files)
        assert result.returncode != 2, result.stderr
        return dict(re.findall(rf"(?m)^  {function}\.?(\w*) (.*?)  # ", result.stdout))


@pytest.fixture
def m(tmp_path):
    return Library(tmp_path)


def test_a_few_patterns_bind_the_whole_header(m):
    rules = """
        m_create_*.*   out nonnull owned(m_destroy_$1)
        m_open.made    out nonnull owned(m_close_v2)
        m_destroy_*|m_close.* destroys
        m_get_*.*      out
        *.items|y      out count(n)
        *.x|cells      in count(n)
        *.*            in
        *.*(const void *) in address
        *.value        out chosen_by(which)
        m_attribute.*  type(int32)
        *.*(m_visitor) callback(data) during_call
        *.done         callback during_call
        m_vis*.data    context
        m_*.*(char[])  text
        m_page.no*     omit
        m_*_t          number
        pm_*|m_sec*    omit
    """
    result = m.run(["generate", "--out", m.folder / "out", "--strict"], rules)
    assert result.returncode == 0 and not result.stderr, result.stderr
    assert "17 functions" in result.stdout and "1 structs" in result.stdout
    assert m.rules("m_create_ink", rules) == {"made": "out nonnull owned(m_destroy_ink)"}
    assert m.rules("m_scale", rules) == {"alpha": "in", "x": "in count(n)", "y": "out count(n)"}
    assert m.rules("m_get_first", rules) == {"items": "out"}


def test_a_bare_star_is_only_for_parts_that_need_a_rule(m):
    assert m.rules("m_get_size", "*.* in address\n*.* out") == {"width": "out", "height": "out"}
    assert m.rules("m_get_size", "*.u* nullable") == {}
    assert m.rules("m_get_size", "*.unit nullable") == {"unit": "nullable"}
    assert m.rules("m_get_size", "*.* destroys") == {}
    rules = "*.* inout address\n*.item in\nm_visitor.data context\n*.visitor callback(data) once"
    assert m.rules("m_visit", rules) == {"visitor": "callback(data) once"}


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ("m_get_size.width", "*.width(int *)"),
        ("*.width", "m_get_size.w*(int *)"),
        ("*.wi*", "m_*.w*"),
        ("*.*(int *)", "m_get_size.*"),
        ("m_get_*.*", "m_*.*"),
        ("m_*_s*e.*", "*_s*.*"),
        ("m_*|m_get_s*.*", "m_get_*.*"),
    ],
)
def test_the_more_specific_wins_in_any_order(m, narrow, wide):
    lines = [f"{narrow} inout", f"{wide} out"]
    for files in (["\n".join(lines)], ["\n".join(reversed(lines))], lines):
        assert m.rules("m_get_size", *files)["width"] == "inout"


@pytest.mark.parametrize(
    ("one", "other"), [("m_get_*.*", "*_size.*"), ("*.w*", "m_*.*th"), ("*.width", "*.width")]
)
def test_a_tie_is_an_error_unless_the_words_agree(m, one, other):
    result = m.run(["explain", "m_print"], f"{one} out\n{other} inout")
    assert result.returncode == 2
    assert re.match(r".*0.rules:2:1: error: m_get_size.width fits both .*rules:1\)", result.stderr)
    assert m.rules("m_get_size", f"{one} out\n{other} out")["width"] == "out"


def test_a_later_file_replaces_the_same_pattern(m):
    assert m.rules("m_get_size", "*.width out", "*.width inout")["width"] == "inout"


@pytest.mark.parametrize("spelling", ["unsigned *", "unsigned int*", "long *| int  unsigned * "])
def test_a_type_is_matched_as_c_reads_it(m, spelling):
    assert m.rules("m_get_size", f"*.*({spelling}) out") == {"height": "out"}


def test_a_keyword_for_all_adds_to_a_pattern(m):
    result = m.run(["explain", "m_get_first"], "*.items keyword(start)\n*.items inout")
    assert "m.m_get_first(pen, start)" in result.stdout


def test_explain_names_the_rule_that_applied(m):
    rules = "m_open_v2.made out owned(m_close)\nm_cl*.pen destroys"
    assert re.search(
        r"0.rules:1, from m_open_v2.made\n", m.run(["explain", "m_open"], rules).stdout
    )
    assert re.search(r"0.rules:2, from m_cl\*.pen\n", m.run(["explain", "m_close"], rules).stdout)


def test_a_message_says_why_a_pattern_did_not_apply(m):
    result = m.run(["explain", "m_get_first"], "*.items out count(n)\n*.itmes out")
    assert re.search(r"the pattern at .*0.rules:1 does not fit: there is no 'n'", result.stderr)
    assert re.findall(r"rules:(\d):1: warning: this pattern has no effect", result.stderr) == ["2"]


def test_an_alias_inherits_what_it_does_not_say_itself(m):
    rules = "m_open_v2.made out owned(m_close_v2)\nm_close_v2.pen destroys\n"
    assert m.rules("m_close", rules) == {"pen": "destroys"}
    assert m.run(["explain", "m_close"], rules).stderr == ""
    assert m.rules("m_open", rules + "m_open.made out borrowed") == {"made": "out borrowed"}


@pytest.mark.parametrize("subject", ["m_close_v2", "*_v2"])
def test_omit_is_about_one_name(m, subject):
    assert m.run(["explain", "m_close_v2"], f"{subject} omit").returncode == 1
    assert m.run(["explain", "m_close"], f"{subject} omit").returncode == 0


def test_the_listing_is_a_rules_file_without_patterns(m):
    listed = m.run(["rules"], "m_get_*.*(int *) out\nm_*_t number").stdout
    assert re.findall(r"(?m)^(.*?)  #", listed) == [
        "m_flags_t number",
        "m_get_size.width out",
        "m_get_list.items out",
        "m_get_first.items out",
    ]
    assert m.rules("m_get_list", listed) == {"items": "out"}


def test_a_bump_lists_what_only_a_pattern_covers(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    bump = importlib.import_module("bump")
    (rules := tmp_path / "more.rules").write_text("cu*.depth out\ncuNewGetWidth.width out")
    (generator := tmp_path / "generator").write_text(
        f'#!/bin/sh\n"{GENERATOR}" "$@" --rules "{rules}"'
    )
    generator.chmod(0o755)
    root = next_release(tmp_path, "CUresult cuNewGetDepth(int *depth), cuNewGetWidth(int *width);")
    assert bump.covered_by_patterns(bump.new_rules(generator, RELEASE, root)) == [
        f"cuNewGetDepth.depth gets out from cu*.depth ({rules}:1)"
    ]
