"""One set of rules, held against the manifest of every supported release."""

import fnmatch

from generator.gen import RELEASES
from rulebook import built_in_rules, declarations_of, parse_rules, rules_in_force


def applies(rule, owner, release, planted):
    if rule.pattern:
        return rule.place in {one.place for one in rules_in_force(release, planted).values()}
    declared = declarations_of(release).parts
    if "macros" in rule.words:
        return any(
            fnmatch.filter(declarations_of(release).macros, one) for one in rule.words["macros"]
        )
    in_force = rules_in_force(release, planted)
    if owner not in declared:
        return any((owner, part) in in_force for part in rule.parts)  # a macro, as an enumerator
    rules = [in_force.get((owner, part)) for part in declared[owner]]
    taken = [member.split(".")[-1] for one in rules if one for member in one.words.get("takes", ())]
    has_part = not rule.parts or set(rule.parts) & {*declared[owner], *taken}
    return rule.holds_in(release) and has_part


def unused(planted=""):
    """Each name of a rule, alternative keywords aside, that no release has within its guards."""
    return [
        f"{rule.place} {owner}"
        for rule in (parse_rules(planted) if planted else built_in_rules())
        for owner in rule.owners
        if not owner.startswith("@")
        and not any(applies(rule, owner, release, planted) for release in reversed(RELEASES))
    ]


def unexplained_turns(planted=""):
    """The parameters and members whose direction differs between releases, with no reason given.

    A parameter is followed by its name, and by its place in the library's symbol, which outlives a
    renaming of the parameter or the function. The reason is a comment on the later rule's line.
    """
    latest, turns = {}, set()
    for release in RELEASES:
        declared = declarations_of(release)
        for (owner, part), rule in rules_in_force(release, planted).items():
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
    assert unused() == []


def test_directions_agree_across_releases():
    assert unexplained_turns() == []


def test_rules_for_nothing_are_found():
    owners = {
        "cuInit|cuInnit destroys_nothing": "cuInnit",
        "cuDeviceGet.devise out": "cuDeviceGet",
        "cuCtxCreate_v3.pctx out since(13.0)": "cuCtxCreate_v3",
        "CUlaunchConfig.attributes in": "CUlaunchConfig",
        "CUjit_option.CU_JIT_NOTHING none": "CUjit_option",
        "*.nameless keyword(name)": "*",
        "cuNothing*.* out": "cuNothing*",
    }
    expected = [f"planted:{line} {owner}" for line, owner in enumerate(owners.values(), 1)]
    assert sorted(unused("\n".join(owners))) == expected


TURNS = """
cuDeviceGet.device out before(13.0)
cuDeviceGet.device inout since(13.0)
cuCtxCreate_v4.pctx out
cuCtxCreate.pctx inout since(13.0)
cuDeviceGetCount.count out before(13.0)
cuDeviceGetCount.count inout since(13.0)  # it is now read as a hint
"""


def test_a_turn_is_found_also_behind_a_renamed_function_unless_a_comment_explains_it():
    assert unexplained_turns(TURNS) == [
        "cuCtxCreate.pctx: out, then inout",
        "cuDeviceGet.device: out, then inout",
    ]
