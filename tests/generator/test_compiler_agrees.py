"""`diff --used-in` beside the compiler, on a use of everything that each release declares."""

from collections import Counter, defaultdict
from functools import cache
from itertools import pairwise

import pytest

from gen import RELEASES, findings
from oracle import Release, source_of

pytestmark = pytest.mark.matrix


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    return cache(lambda name: Release(name, folder))


def reported(old, new, uses, folder):
    """The level and rule of each finding that is on a use's own line."""
    lines, owners = source_of(uses)
    (folder / "uses.c").write_text("\n".join(lines))
    last_lines = {use: index + 1 for index, use in enumerate(owners)}
    own_lines = {line: use for use, line in last_lines.items()}
    found = defaultdict(set)
    for finding in findings(old, new, "--used-in", folder / "uses.c"):
        for line in finding["used"]:
            is_likely = line.get("likely") and finding["level"] == "break"
            level = "review" if is_likely else finding["level"]
            found[own_lines.get(line["line"])].add((level, finding["rule"]))
    return found


@pytest.mark.parametrize("old, new", list(pairwise(RELEASES)))
def test_what_stops_compiling_is_a_break_and_what_stays_is_none(release, tmp_path, old, new):
    uses = release(old).uses()
    broken = release(new).broken(uses)
    before, after = (release(name).meanings(uses) for name in (old, new))
    found = reported(old, new, uses, tmp_path)
    counts, wrong = Counter(use.kind for use in uses), []
    assert min(counts.values()) > 200 and len(counts) == 5
    for use in uses:
        breaks = {rule for level, rule in found[use] if level == "break"}
        is_noticed = any(level != "ok" for level, _ in found[use])
        if use in broken:
            # A type that it mentions may have grown, but that is not why it stops compiling.
            outcome, is_right = "stops", breaks - {"layout-changed", "alignment-changed"}
        elif before[use] == after[use]:
            outcome, is_right = "stays", not breaks
        else:
            has_other_number = before[use][0] != after[use][0] and "VER" not in use.name
            outcome, is_right = "changes", is_noticed or not has_other_number
        counts[outcome] += 1
        if not is_right:
            wrong.append(f"{outcome}: {' '.join(use.lines)} {sorted(found[use])}")
    print(f"\n{old} to {new}: {dict(counts)}")
    assert not wrong, "\n".join(wrong)
