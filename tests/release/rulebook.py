"""The built-in rules and each release's declarations, read without the generator's planner."""

import re
from dataclasses import dataclass
from functools import cache

from generator.gen import MANIFESTS, ROOT

GUARDS = ("since", "before")


def number(release):
    return tuple(map(int, release.split(".")))


def words_of(text):
    """{"count": ("n",), "in": ()} for `in count(n)`."""
    found = re.findall(r"(\w+)(?:\((.*?)\))?", text)
    return {name: tuple(re.findall(r"[^\s,]+", arguments)) for name, arguments in found}


@dataclass
class Rule:
    place: str
    owners: list
    parts: list
    words: dict
    gives_reason: bool

    def holds_in(self, release):
        (since,), (before,) = self.words.get("since", ["0.0"]), self.words.get("before", ["999.0"])
        return number(since) <= number(release) < number(before)

    @property
    def direction(self):
        return next((word for word in ("in", "out", "inout") if word in self.words), None)


def parse_rules(name, text):
    rules = []
    for index, line in enumerate(text.splitlines(), 1):
        subject, *words = line.partition("#")[0].split(None, 1) or [""]
        if subject and subject != "format":
            owners, _, parts = subject.partition(".")
            rules.append(
                Rule(
                    f"{name}:{index}",
                    owners.split("|"),
                    parts.split("|") if parts else [],
                    words_of("".join(words)),
                    gives_reason="#" in line,
                )
            )
    return rules


@cache
def built_in_rules():
    folder = ROOT / "generator" / "libraries"
    return [
        rule
        for path in sorted(folder.rglob("*.rules"))
        for rule in parse_rules(path.relative_to(folder), path.read_text())
    ]


@dataclass
class Release:
    parts: dict  # every name that can own a rule: the names of its parameters or members
    symbols: dict  # function: symbol
    enumerators: set


def parameter_names(declarations):
    declarations = re.findall(r"(?:\(.*?\)|[^,])+", declarations)
    found = (re.search(r"\(\*(\w+)\)|[ *](\w+)$", text.strip()) for text in declarations)
    return [name[1] or name[2] if name else f"arg{index}" for index, name in enumerate(found)]


def add_types(parts, text):
    members = {}
    for owner, member in re.findall(r"^(?:struct|union|enum) (\S+)\.(\w+) ", text, re.MULTILINE):
        members.setdefault(owner, []).append(member)
    for name, parameters in re.findall(r"^typedef (\w+) .*\(\*\1\)\((.*)\)$", text, re.MULTILINE):
        members[name] = parameter_names(parameters)
    targets = dict(re.findall(r"^typedef (\w+) [^:]*: (?:\w+ )?(\S+) ", text, re.MULTILINE))
    for name in re.findall(r"^(?:typedef|struct|union|enum) (\w+) ", text, re.MULTILINE):
        target = name
        while target not in members and targets.get(target, target) != target:
            target = targets[target]
        parts[name] = members.get(target, [])
        nested = "{" + target.strip("{}") + "."
        for owner in members:
            if owner.startswith(nested):
                parts[f"{name}_{owner[len(nested) : -1].replace('.', '_')}"] = members[owner]


@cache
def declarations_of(release):
    text = (MANIFESTS / f"{release}.txt").read_text()
    found = Release({}, {}, set(re.findall(r"^enum \S+\.(\w+) value", text, re.MULTILINE)))
    pattern = r"^function (\w+) .*?symbol=(\w+).*?: .*?\1\((.*)\)$"
    for name, symbol, parameters in re.findall(pattern, text, re.MULTILINE):
        found.parts[name] = [] if parameters == "void" else parameter_names(parameters)
        found.symbols[name] = symbol
        for callback, its_own in re.findall(r"\(\*(\w+)\)\((.*?)\)", parameters):
            found.parts[f"{name}_{callback}"] = parameter_names(its_own)
    add_types(found.parts, text)
    found.parts["*"] = [part for name in found.symbols for part in found.parts[name]]
    return found


def rules_in_force(rules, release):
    """{(owner, part): rule} for what the release declares. A whole owner's part is None."""
    declared = declarations_of(release).parts
    return {
        (owner, part): rule
        for rule in rules
        if rule.holds_in(release)
        for owner in rule.owners
        for part in rule.parts or [None]
        if owner in declared and part in (None, *declared[owner])
    }
