"""The built-in rules as the generator reads them, and each release's declarations."""

import json
import re
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from generator.gen import MANIFESTS, RELEASES, ROOT, output

GUARDS = ("since", "before")


def number(release):
    return tuple(map(int, release.split(".")))


@dataclass
class Rule:
    file: str
    line: int
    owners: list
    parts: list
    words: dict  # {"count": ["n"], "in": []} for `in count(n)`
    pattern: str | None
    gives_reason: bool

    @property
    def place(self):
        return f"{self.file.removeprefix('generator/libraries/')}:{self.line}"

    def holds_in(self, release):
        (since,), (before,) = self.words.get("since", ["0.0"]), self.words.get("before", ["999.0"])
        return number(since) <= number(release) < number(before)

    @property
    def direction(self):
        return next((word for word in ("in", "out", "inout") if word in self.words), None)


@cache
def lines_of(file):
    return (ROOT / file).read_text().splitlines()


@cache
def listing(release, planted=""):
    """The rules as written, and by (owner, part) as applied. `planted` is one more file."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "planted")).write_text(planted)
        found = json.loads(output("rules", release, "--rules", path, "--format", "json"))

    def rule(file, line, **rest):
        is_planted = file == str(path)
        text = (planted.splitlines() if is_planted else lines_of(file))[line - 1]
        return Rule("planted" if is_planted else file, line, **rest, gives_reason="#" in text)

    applied = {}
    for one in found["applied"]:
        owner, part = one.pop("owner"), one.pop("part")
        applied[owner, part] = rule(**one, owners=[owner], parts=[part] if part else [])
    return [rule(**one) for one in found["written"]], applied


def built_in_rules():
    return listing(RELEASES[-1])[0]


def parse_rules(text):
    return [rule for rule in listing(RELEASES[-1], text)[0] if rule.file == "planted"]


def rules_in_force(release, planted=""):
    """{(owner, part): rule} for what the release declares. A whole owner's part is None."""
    return listing(release, planted)[1]


@dataclass
class Release:
    parts: dict  # every name that can own a rule: the names of its parameters or members
    symbols: dict  # function: symbol
    enumerators: set
    macros: list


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
    enumerators = set(re.findall(r"^enum \S+\.(\w+) value", text, re.MULTILINE))
    found = Release({}, {}, enumerators, re.findall(r"^constant (\w+) ", text, re.MULTILINE))
    pattern = r"^function (\w+) .*?symbol=(\w+).*?: .*?\1\((.*)\)$"
    for name, symbol, parameters in re.findall(pattern, text, re.MULTILINE):
        found.parts[name] = [] if parameters == "void" else parameter_names(parameters)
        found.symbols[name] = symbol
        for callback, its_own in re.findall(r"\(\*(\w+)\)\((.*?)\)", parameters):
            found.parts[f"{name}_{callback}"] = parameter_names(its_own)
    add_types(found.parts, text)
    found.parts["*"] = [part for name in found.symbols for part in found.parts[name]]
    return found
