"""The reference pages: their commands and code run, and what they quote is there."""

import re

import pytest

from generator.gen import ROOT, assert_console_examples, copy_headers, output
from rulebook import built_in_rules, parse_rules

NAMES = ("architecture", "command-line", "cuda-rules", "guarantees", "regenerating", "rules")
PAGES = {name: (ROOT / "docs" / f"{name}.md").read_text() for name in NAMES}


def blocks(page, label):
    """(what follows the label, the text) for each fenced block."""
    found = re.findall(rf"^```{label}(.*)\n((?s:.*?))^```$", PAGES[page], re.MULTILINE)
    assert found
    return found


def test_every_word_is_described_and_no_other():
    source = (ROOT / "generator" / "rules" / "words.def").read_text()
    words = set(re.findall(r'^WORD\(\w+, "(\w+)"', source, re.MULTILINE))
    tables = re.findall(
        r"^\| Word \|.*?\n\n",
        f"{PAGES['rules']}\n{PAGES['cuda-rules']}\n",
        re.MULTILINE | re.DOTALL,
    )
    cells = " ".join(re.findall(r"^\|(.*?)\|", "".join(tables), re.MULTILINE))
    assert set(re.findall(r"(?: |^)`(\w+)", cells)) <= words
    rows = re.findall(r"^\|.*", PAGES["rules"] + PAGES["cuda-rules"], re.MULTILINE)
    assert words <= set(re.findall(r" `(\w+)", " ".join(rows)))
    assert {word for rule in built_in_rules() for word in rule.words} <= words


def test_every_command_and_option_is_described():
    usage = output("--help")
    for name in re.findall(r"--[\w-]+|(?<=cubind-gen )\w+", usage):
        assert re.search(rf"[`\[ ]{name}\b", PAGES["command-line"]), name


@pytest.mark.parametrize("page", ["command-line", "regenerating"])
def test_commands_print_what_is_shown(page, tmp_path):
    copy_headers(tmp_path / "include")
    assert_console_examples(f"{page}.md", tmp_path)


def test_the_code_runs():
    names = {}
    for _, code in blocks("guarantees", "python"):
        exec(code, names)


def test_quotations_are_in_their_files():
    for path, text in blocks("architecture", r"\w+ "):
        assert text in (ROOT / path).read_text(), path


@pytest.mark.parametrize("page", ["architecture", "cuda-rules"])
def test_the_rules_shown_are_built_in(page):
    def facts(rules):
        return [(owner, rule.parts, rule.words) for rule in rules for owner in rule.owners]

    for _, text in blocks(page, "rules"):
        for fact in facts(parse_rules(text)):
            assert fact in facts(built_in_rules())


def test_the_other_rules_shown_are_well_formed():
    for _, text in blocks("rules", "rules"):
        assert len(parse_rules(text.replace("@db", "#"))) >= 3
