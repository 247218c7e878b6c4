"""Makes a random C header, with the types and the names that real libraries use."""

import random

PRELUDE = """\
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
typedef enum { MY_OK, MY_FAILED } myStatus;
"""
NUMBERS = "int unsigned size_t int64_t uint8_t short long float double bool char".split()
COUNTS = "int unsigned size_t".split()
NAMES = """count num numItems items nodes numNodes size sizes bytes len length name names data
    userData value values out dst src result error log params extra flags attr attribute options
    handle stream graph node list rank buffer ptr devPtr type input lambda self str int_ object
    status args""".split()
VERBS = """Get Set Create Destroy Free Release Retain Alloc Malloc Memset Launch Add Query Register
    Unregister Freeze Import Export Load Close GetAttribute SetAttribute GetAttributes Exchange
    GetFreeCount Copy List""".split()
NOUNS = ["", "Node", "Log", "LogSize", "Items", "Graph", "Buffer"]


class Header:
    def __init__(self, seed, size):
        self.random = random.Random(seed)
        self.types = {kind: [] for kind in ("enum", "handle", "scalar", "struct", "callback")}
        self.text = PRELUDE
        for index in range(size // 3):
            kinds = list(self.types)
            kind = kinds[index] if index < len(kinds) else self.pick([*kinds, "struct", "struct"])
            name = f"my{kind.title()}{index}"
            self.text += f"typedef {getattr(self, kind)(name)};\n"
            self.types[kind].append(name)
        functions = {self.function_name() for _ in range(size)}
        self.text += "".join(f"{self.function(name)};\n" for name in sorted(functions))

    def pick(self, choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def names(self, least, most):
        return self.random.sample(NAMES, self.random.randint(least, most))

    def value(self):
        kind = self.pick(["number", "number", "enum", "handle", "handle", "scalar", "struct"])
        return self.pick(self.types.get(kind) or NUMBERS)

    def variable(self, name, unnamed=False):
        shown = "" if unnamed else name
        const = self.pick(["", "", "const "])
        if name.startswith(("num", "count", "size", "len", "bytes", "rank")) and self.chance(0.8):
            return f"{self.pick(COUNTS)} {self.pick(['', '', '*'])}{shown}"
        forms = {
            f"{self.value()} {shown}": 8,
            f"{const}{self.value()} *{shown}": 8,
            f"{const}{self.pick(['void', 'void', 'char'])} *{shown}": 5,
            f"{const}{self.pick(['void', 'char', self.value()])} **{shown}": 2,
            f"{const}{self.value()} {shown}[{self.pick([1, 2, 16])}]": 2,
            f"{self.pick(self.types['callback'] or NUMBERS)} {shown}": 1.5,
            f"void (*{shown})(int code, void *context)": 0.4,
            f"float {shown}[2][3]": 0.2,
            f"long double {shown}": 0.1,
        }
        return self.random.choices(list(forms), list(forms.values()))[0]

    def parameters(self, most):
        unnamed = self.chance(0.1)
        variables = [self.variable(name, unnamed) for name in self.names(0, most)]
        return ", ".join(variables + ["..."] * (bool(variables) and self.chance(0.02))) or "void"

    def members(self, names):
        return " ".join(f"{self.variable(name)};" for name in names)

    def enum(self, name):
        endings = self.random.sample(["SIZE", "MODE", "POINTER", "NODES", "DATA", "MAX"], 3)
        return f"enum {{ {', '.join(f'{name.upper()}_{end}' for end in endings)} }} {name}"

    def handle(self, name):
        return f"struct {name}_st *{name}"

    def scalar(self, name):
        return f"{self.pick(['int', 'uint64_t'])} {name}"

    def struct(self, name):
        first, *others = self.names(2, 6)
        body = self.members(others)
        body = self.pick([body, body, f"union {{ {body} }};", f"struct {{ {body} }} inner;"])
        return f"struct {{ {self.members([first])} {body} }} {name}"

    def callback(self, name):
        return f"{self.pick(['void', 'void', 'int'])} (*{name})({self.parameters(3)})"

    def function_name(self):
        return f"my{self.pick(NOUNS[:2])}{self.pick(VERBS)}{self.pick(NOUNS)}"

    def function(self, name):
        results = ["void", self.value(), "const char *", "void *", "float *"]
        result = "myStatus" if self.chance(0.7) else self.pick(results)
        return f"{result} {name}({self.parameters(self.pick([1, 3, 5]))})"
