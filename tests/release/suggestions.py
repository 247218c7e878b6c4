"""Measures how many of the built-in rules the generator would suggest.

Each rule about a parameter, a member or an enumerator is replaced by one that cannot fit, so that
`generate` prints its suggestion instead. The rules about whole types stay.
"""

import re
from dataclasses import dataclass

from generator.gen import TOOLKIT, run
from rulebook import GUARDS, built_in_rules, declarations_of, parse_rules, rules_in_force
from workshop import RELEASE

# Without one of these a declaration is left out. The other words refine what is bound anyway.
DEMANDED = {"in", "out", "inout", "callback", "context", "destroys", "releases", "type", "none"}
DEMANDED |= {"text"}
# What decides which memory CUDA touches, and who frees what.
DECISIVE = DEMANDED | {"count", "bytes", "pitched", "size_from", "size_of", "address", "query"}
DECISIVE |= {"kernel_params", "launch_extra", "chosen_by", "options", "immediate", "list"}
DECISIVE |= {"owned", "borrowed", "once", "during_call", "queued", "in_graph", "in_node", "until"}

TUNED_ON = ("driver/", "nvrtc/", "nvjitlink/")
TUNED_NAMES = "Malloc|Memset|Memcpy"


@dataclass
class Outcome:
    subject: str
    kind: str
    place: str
    actual: dict
    suggested: dict

    @property
    def is_held_out(self):
        """Whether the guesses were written without a look at this rule."""
        is_tuned = self.place.startswith(TUNED_ON) and "interop" not in self.place
        # Many of NVML's rules choose what Python sees, which no header tells.
        is_taste = self.place.startswith("nvml/")
        return not is_tuned and not is_taste and not re.search(TUNED_NAMES, self.subject)

    @property
    def is_exact(self):
        return self.actual == self.suggested

    @property
    def agrees_on_decisive_words(self):
        return all(self.actual.get(word) == self.suggested.get(word) for word in DECISIVE)


def kind_of(owner, part):
    if owner in declarations_of(RELEASE).symbols:
        return "parameters"
    return "enumerators" if part in declarations_of(RELEASE).enumerators else "members"


def measure(folder):
    # The generator stops if a function that a library's description names is left out.
    indispensable = {
        name
        for rule in built_in_rules()
        for word in ("last_error", "newest")
        for name in rule.words.get(word, ())
    }
    outcomes = {
        f"{owner}.{part}": Outcome(
            f"{owner}.{part}",
            kind_of(owner, part),
            rule.place,
            {word: value for word, value in rule.words.items() if word not in GUARDS},
            {},
        )
        for (owner, part), rule in rules_in_force(RELEASE).items()
        if part and rule.words.keys() & DEMANDED and owner not in indispensable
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
        for rule in parse_rules("\n".join(re.findall(r"(?m)^    # (.*)", result.stderr))):
            subjects = {f"{owner}.{part}" for owner in rule.owners for part in rule.parts}
            for subject in subjects & set(hidden):
                outcomes[subject].suggested = rule.words
    return list(outcomes.values())
