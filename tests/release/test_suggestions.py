"""The share of rules that would be suggested. With `-s` this prints the docs' table."""

import re

from generator.gen import ROOT
from rulebook import built_in_rules
from suggestions import measure

# Floors a little under the measured shares, which move with each release.
LEAST_EXACT, LEAST_DECISIVE = 0.60, 0.70


def row(title, outcomes):
    exact = sum(outcome.is_exact for outcome in outcomes) / len(outcomes)
    decisive = sum(outcome.agrees_on_decisive_words for outcome in outcomes) / len(outcomes)
    print(f"| {title} | {len(outcomes)} | {exact:.0%} | {decisive:.0%} |")
    return exact, decisive


def test_share_suggested(tmp_path):
    held_out = [outcome for outcome in measure(tmp_path) if outcome.is_held_out]
    print()
    for kind in ("parameters", "members", "enumerators"):
        row(kind, [outcome for outcome in held_out if outcome.kind == kind])
    exact, decisive = row("all", held_out)
    assert exact >= LEAST_EXACT and decisive >= LEAST_DECISIVE


def test_the_generator_and_the_templates_name_no_cuda_function():
    owners = {owner for rule in built_in_rules() for owner in rule.owners}
    functions = {owner for owner in owners if re.match(r"(cu|nvrtc|nvJitLink)[A-Z]", owner)}
    for path in (*ROOT.glob("generator/**/*.[ch]"), *ROOT.glob("templates/*.m4")):
        assert not functions & set(re.findall(r"\w+", path.read_text())), path
