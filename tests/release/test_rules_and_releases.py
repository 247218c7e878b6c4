"""One set of rules, held against the manifest of every supported release."""

from collections import defaultdict

import pytest

from generator.gen import RELEASES
from rulebook import built_in_rules, declarations_of, parse_rules, rules_in_force


def unused(rules):
    """Each name of a rule, alternative keywords aside, that no release has within its guards."""
    used = defaultdict(set)
    for release in RELEASES:
        for rule in rules:
            used[rule.place] |= {owner for owner, _ in rules_in_force([rule], release)}
    return [
        f"{rule.place} {owner}"
        for rule in rules
        for owner in rule.owners
        if owner not in used[rule.place] and not owner.startswith("@")
    ]


def unexplained_turns(rules):
    """The parameters and members whose direction differs between releases, with no reason given.

    A parameter is followed by its name, and by its place in the library's symbol, which outlives a
    renaming of the parameter or the function. The reason is a comment on the later rule's line.
    """
    latest, turns = {}, set()
    for release in RELEASES:
        declared = declarations_of(release)
        for (owner, part), rule in rules_in_force(rules, release).items():
            if not rule.direction:
                continue
            identities = [(owner, part)]
            if owner in declared.symbols:
                parameters = declared.parts[owner]
                identities.append(
                    (declared.symbols[owner], len(parameters), parameters.index(part))
                )
            for identity in identities:
                earlier = latest.get(identity, rule)
                if earlier.direction != rule.direction and not rule.gives_reason:
                    turns.add(f"{owner}.{part}: {earlier.direction}, then {rule.direction}")
                latest[identity] = rule
    return sorted(turns)


def test_every_rule_fits_some_release():
    assert unused(built_in_rules()) == []


def test_directions_agree_across_releases():
    assert unexplained_turns(built_in_rules()) == []


@pytest.mark.parametrize(
    ("rule", "owner"),
    [
        ("cuInit|cuInnit destroys_nothing", "cuInnit"),
        ("cuDeviceGet.devise out", "cuDeviceGet"),
        ("cuCtxCreate_v3.pctx out since(13.0)", "cuCtxCreate_v3"),
        ("CUlaunchConfig.attributes in", "CUlaunchConfig"),
        ("CUjit_option.CU_JIT_NOTHING none", "CUjit_option"),
        ("*.nameless keyword(name)", "*"),
    ],
)
def test_a_rule_for_nothing_is_found(rule, owner):
    assert unused(parse_rules("planted", rule)) == [f"planted:1 {owner}"]


TURN = "cuDeviceGet.device out before(13.0)\ncuDeviceGet.device inout since(13.0)"


def test_a_turn_is_found():
    assert unexplained_turns(parse_rules("", TURN)) == ["cuDeviceGet.device: out, then inout"]


def test_a_turn_is_found_behind_a_renamed_function():
    rules = parse_rules("", "cuCtxCreate_v4.pctx out\ncuCtxCreate.pctx inout since(13.0)")
    assert unexplained_turns(rules) == ["cuCtxCreate.pctx: out, then inout"]


def test_a_comment_explains_a_turn():
    assert unexplained_turns(parse_rules("", f"{TURN}  # it is now read as a hint")) == []
