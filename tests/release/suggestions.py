"""Measures how many of the built-in rules the generator would suggest.

Each rule about a parameter, a member or an enumerator is replaced by one that cannot fit, so that
`generate` prints its suggestion instead. The rules about whole types stay.
"""

import re
from dataclasses import dataclass

from generator.gen import TOOLKIT, run
from rulebook import GUARDS, built_in_rules, declarations_of, rules_in_force, words_of
from workshop import RELEASE

# Without one of these a declaration is left out. The other words refine what is bound anyway.
DEMANDED = {"in", "out", "inout", "callback", "context", "destroys", "releases", "type", "none"}
DEMANDED |= {"text"}
# What decides which memory CUDA touches, and who frees what.
DECISIVE = DEMANDED | {"count", "bytes", "pitched", "size_from", "size_of", "address", "query"}
DECISIVE |= {"kernel_params", "launch_extra", "chosen_by", "options", "immediate", "list"}
DECISIVE |= {"owned", "borrowed", "once", "during_call", "queued", "in_graph", "in_node", "until"}


@dataclass
class Outcome:
    subject: str
    kind: str
    actual: dict
    suggested: dict

    @property
    def is_exact(self):
        return self.actual == self.suggested

    @property
    def agrees_on_decisive_words(self):
        return all(self.actual.get(word) == self.suggested.get(word) for word in DECISIVE)


def kind_of(owner, part):
    if owner in declarations_of(RELEASE).symbols:
        return "parameters"
    return "enumerators" if part.isupper() else "members"


def measure(folder):
    demanded = {
        subject: {word: value for word, value in rule.words.items() if word not in GUARDS}
        for subject, rule in rules_in_force(built_in_rules(), RELEASE).items()
        if subject[1] and rule.words.keys() & DEMANDED
    }
    outcomes = {
        f"{owner}.{part}": Outcome(f"{owner}.{part}", kind_of(owner, part), words, {})
        for (owner, part), words in demanded.items()
    }
    # An enum's values are asked for only while some function that selects with it is bound.
    for kinds in (["parameters"], ["members", "enumerators"]):
        hidden = [subject for subject, outcome in outcomes.items() if outcome.kind in kinds]
        rules = folder / "hidden.rules"
        rules.write_text("".join(f"{subject} fills_bytes\n" for subject in hidden))
        result = run(
            "generate", "--include", TOOLKIT, "--out", folder, "--rules", rules, "--strict"
        )
        assert result.returncode == 1, result.stderr
        for subject, words in re.findall(r"^    (\S+) (.*)", result.stderr, re.MULTILINE):
            if subject in hidden:
                outcomes[subject].suggested = words_of(words)
    return list(outcomes.values())
