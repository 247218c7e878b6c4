"""Each rule of `diff` on a small pair of headers, and changes that must give no finding."""

import re

import pytest

from gen import ROOT, findings_between, summarize, write_header

LEVELS = {
    "break": """function-removed type-removed member-removed enumerator-removed constant-removed
        macro-removed symbol-changed signature-changed type-changed layout-changed alignment-changed
        member-renamed value-changed const-lost variable-removed""",
    "review": """const-gained-deep parameter-renamed deprecated reserved-used sentinel-moved
        macro-changed""",
    "ok": """const-gained deprecation-lifted function-added type-added member-added
        enumerator-added constant-added macro-added variable-added""",
}
LEVEL_OF = {rule: level for level, rules in LEVELS.items() for rule in rules.split()}


def read_cases():
    """In a fixture, a line that starts with `-` is old only, and one with `+` is new only."""
    cases = {}
    for path in sorted((ROOT / "tests/generator/fixtures/diff").glob("*.txt")):
        for case in path.read_text().split("== ")[1:]:
            title, *lines = case.splitlines()
            old, new = (
                "\n".join(line[1:] for line in lines if line[:1] in (" ", sign)) for sign in "-+"
            )
            expected = sorted(line[2:] for line in lines if line.startswith("> "))
            cases[f"{path.stem}: {title}"] = old, new, expected
    return cases


CASES = read_cases()


@pytest.mark.parametrize("case", CASES)
def test_finds_exactly(case, tmp_path):
    old, new, expected = CASES[case]
    assert old != new
    found = findings_between(tmp_path, f"int anchor(void);\n{old}", f"int anchor(void);\n{new}")
    assert summarize(found) == expected
    for finding in found:
        assert finding["level"] == LEVEL_OF[finding["rule"]]
        assert finding["detail"]
        assert (finding["new"] is None) == finding["rule"].endswith("-removed")
        assert finding["old"] or finding["rule"].endswith("-added")


def test_every_rule_has_a_fixture_and_is_documented():
    source = (ROOT / "generator/diff/finding.c").read_text()
    assert set(re.findall(r'\{"([a-z-]+)", LEVEL_', source)) == set(LEVEL_OF)
    covered = {line.split()[0] for _, _, expected in CASES.values() for line in expected}
    assert covered == set(LEVEL_OF)
    page = (ROOT / "docs/release-diff.md").read_text()
    rows = re.findall(r"^\| (break|review|ok) \| `(.+?)` \|", page, re.MULTILINE)
    assert {rule: level for level, rules in rows for rule in rules.split("`, `")} == LEVEL_OF


def test_a_finding_gives_both_declarations_and_places(tmp_path):
    [finding] = findings_between(tmp_path, "int f(const char *s);", "\n\nint f(char *s);")
    assert finding == {
        "level": "break",
        "rule": "const-lost",
        "name": "f",
        "part": "s",
        "detail": "'const char *' becomes 'char *'",
        "old": {"declaration": "int f(const char *s)", "file": f"{tmp_path}/old/api.h", "line": 1},
        "new": {"declaration": "int f(char *s)", "file": f"{tmp_path}/new/api.h", "line": 3},
        "accepted": None,
    }


def test_types_of_other_headers_count_only_where_they_are_used(tmp_path):
    header = '#include "types.h"\nint f(used *u, enum mode m);'
    for side, const, value in (("old", "const", 1), ("new", "", 2)):
        (write_header(tmp_path / side, header) / "types.h").write_text(
            f"typedef struct {{ {const} char *text; }} used;\n"
            f"typedef struct {{ {const} char *text; }} unused;\n"
            f"enum mode {{ FAST = {value} }}; enum other {{ SLOW = {value} }};\n"
            f"int g_{side}(void);\n"
        )
    found = findings_between(tmp_path, header, header)
    assert summarize(found) == ["const-lost used.text", "value-changed FAST"]
