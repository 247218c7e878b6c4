"""Plants changes in a random header, among others that mean nothing, and expects just those."""

import copy
import random
from dataclasses import dataclass, field

import pytest

from gen import findings, findings_between, manifest_of, summarize, without_locations

SCALARS = ("char", "short", "int", "unsigned", "long", "float", "double")


@dataclass
class Variable:
    name: str
    base: str
    consts: list = field(default_factory=list)  # of each pointee, the innermost first

    def __str__(self):
        levels = "".join(" const *" if is_const else " *" for is_const in self.consts)
        return f"{self.base}{levels} {self.name}"


def variables(rng, prefix, types):
    return [
        Variable(
            f"{prefix}{number}",
            rng.choice(types),
            [rng.random() < 0.5 for _ in range(rng.choice((0, 0, 1, 1, 2, 3)))],
        )
        for number in range(rng.randint(2, 5))
    ]


def flip_const(rng, owner, candidates):
    pointers = [variable for variable in candidates if variable.consts]
    if not pointers:
        return []
    variable = rng.choice(pointers)
    index = rng.randrange(len(variable.consts))
    variable.consts[index] ^= True
    gained = "const-gained" if index == len(variable.consts) - 1 else "const-gained-deep"
    return [f"{gained if variable.consts[index] else 'const-lost'} {owner}.{variable.name}"]


def retype(rng, variable):
    """To a type that no typedef can have stood for."""
    variable.base = rng.choice(("signed char", "unsigned short", "long long"))


class Function:
    def __init__(self, rng, name, types):
        self.name, self.parameters = name, variables(rng, "p", types)
        self.version, self.attribute = rng.randint(1, 2), ""

    def render(self, rng):
        rename = f"#define {self.name} {self.name}_v{self.version}\n" if self.version > 1 else ""
        parameters = rng.choice((", ", " /* */ ,\n")).join(map(str, self.parameters))
        return f"{rename}{self.attribute} int {self.name}({parameters});"

    def mutate(self, rng):
        parameter = rng.choice(self.parameters)
        match rng.randrange(7):
            case 0:
                retype(rng, parameter)
            case 1:
                self.parameters.remove(parameter)
            case 2:
                self.version += 1
                return [f"symbol-changed {self.name}"]
            case 3:
                self.attribute = "__attribute__((deprecated))"
                return [f"deprecated {self.name}"]
            case 4:
                old_name, parameter.name = parameter.name, "renamed"
                return [f"parameter-renamed {self.name}.{old_name}"]
            case _:
                return flip_const(rng, self.name, self.parameters)
        return [f"signature-changed {self.name}"]


class Callback:
    def __init__(self, rng, name, types):
        self.name, self.parameters = name, variables(rng, "p", types)

    def render(self, rng):
        return f"typedef void (*{self.name})({', '.join(map(str, self.parameters))});"

    def mutate(self, rng):
        if rng.random() < 0.7:
            return flip_const(rng, self.name, self.parameters)
        retype(rng, rng.choice(self.parameters))
        return [f"signature-changed {self.name}"]


class Struct:
    def __init__(self, rng, name, types):
        self.name, self.members = name, variables(rng, "m", types)
        self.spare, self.attribute = "long reserved[4];", ""

    def render(self, rng):
        members = [rng.choice(("{};", "union {{ {}; }};")).format(m) for m in self.members]
        tag = rng.choice(("", f"{self.name}_st", f"{self.name}_v1_st"))
        body = f"{{ {self.spare} {' '.join(members)} }}"
        return f"typedef struct {self.attribute} {tag} {body} {self.name};"

    def mutate(self, rng):
        member = rng.choice(self.members)
        match rng.randrange(8):
            case 0:
                retype(rng, member)
            case 1:
                self.spare = "long reserved[4]; long added[64];"
            case 2:
                self.members.reverse()
            case 3:
                self.members.remove(member)
                return [f"member-removed {self.name}.{member.name}", f"?layout-changed {self.name}"]
            case 4:
                return self.only_alone("reserved-used", spare="long used; long reserved[3];")
            case 5:
                return self.only_alone(
                    "alignment-changed", attribute="__attribute__((aligned(64)))"
                )
            case _:
                return flip_const(rng, self.name, self.members)
        return [f"layout-changed {self.name}"]

    def only_alone(self, rule, **change):
        """These two cannot be told from a change of layout in a member's own type."""
        if any(member.base not in SCALARS and not member.consts for member in self.members):
            return []
        vars(self).update(change)
        return [f"{rule} {self.name}"]


class Enum:
    def __init__(self, rng, name, types):
        self.name, self.sentinel = name, 100
        self.values = {f"{name}_{number}": number for number in range(rng.randint(2, 5))}

    def render(self, rng):
        items = [*self.values.items(), (f"{self.name}_MAX", self.sentinel)]
        rng.shuffle(items)
        body = ", ".join(f"{name} = {rng.choice((str, hex))(value)}" for name, value in items)
        return f"typedef enum {rng.choice(('', self.name + '_enum'))} {{ {body} }} {self.name};"

    def mutate(self, rng):
        name = rng.choice(list(self.values))
        match rng.randrange(4):
            case 0:
                self.values[name] += 10
                return [f"value-changed {name}"]
            case 1:
                del self.values[name]
                return [f"enumerator-removed {name}"]
            case 2:
                self.values[f"{name}_NEW"] = 50
                return [f"enumerator-added {name}_NEW"]
        self.sentinel += 1
        return [f"sentinel-moved {self.name}_MAX"]


class Alias:
    def __init__(self, rng, name, types):
        self.name, self.variable = name, Variable(name, rng.choice(SCALARS))

    def render(self, rng):
        return f"typedef {self.variable};"

    def mutate(self, rng):
        retype(rng, self.variable)
        return [f"type-changed {self.name}"]


class Macro:
    def __init__(self, rng, name, types):
        self.name, self.value = name, rng.randint(-9, 9)

    def render(self, rng):
        return f"#define {self.name} " + rng.choice(("{}", "({})", "((long){})")).format(self.value)

    def mutate(self, rng):
        self.value += 1
        return [f"value-changed {self.name}"]


def plant(seed):
    rng = random.Random(seed)
    old, new, planted, types = [], [], [], list(SCALARS)
    for number in range(60):
        kind = rng.choice((Function, Function, Struct, Struct, Callback, Enum, Alias, Macro))
        item = kind(rng, f"{kind.__name__}{number}", types)
        noun = {Function: "function", Macro: "constant"}.get(kind, "type")
        fate = rng.random()
        if fate < 0.1:
            (old if fate < 0.05 else new).append(item.render(rng))
            planted.append(f"{noun}-{'removed' if fate < 0.05 else 'added'} {item.name}")
            continue
        changed = copy.deepcopy(item)
        if fate < 0.5:
            planted += changed.mutate(rng)
        old.append(item.render(rng))
        new.append(changed.render(rng))
        if noun == "type":
            types.append(item.name)
    return "\n".join(old), "\n".join(new), sorted(planted)


def check(seed, folder):
    old, new, planted = plant(seed)
    found = findings_between(folder, old, new)
    # `?` marks a removal's change of layout, which padding may hide.
    certain = [line for line in planted if not line.startswith("?")]
    listed = [line for line in summarize(found) if f"?{line}" not in planted]
    assert listed == certain, f"seed {seed}"
    for side, text in (("old", old), ("new", new)):
        (folder / f"{side}.txt").write_text(manifest_of(folder / side, text))
    from_manifests = findings(folder / "old.txt", folder / "new.txt")
    assert without_locations(from_manifests) == without_locations(found), f"seed {seed}"


@pytest.mark.parametrize("seed", range(20))
def test_finds_exactly_what_was_planted(seed, tmp_path):
    check(seed, tmp_path)


@pytest.mark.matrix
def test_many_more_seeds(tmp_path):
    for seed in range(20, 300):
        check(seed, tmp_path)
