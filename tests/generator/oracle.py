"""A small use of everything that a release declares, and what gcc makes of it.

Nothing here comes from cubind-gen: the preprocessor lists the macros, pycparser the declarations,
and compiled code gives the values.
"""

import re
import subprocess
from dataclasses import dataclass

from pycparser import c_ast, c_generator, c_parser

from gen import HEADERS, ROOT, toolkit_of

STRICT = ["implicit-function-declaration", "incompatible-pointer-types", "int-conversion"]
FLAGS = ["-std=c11", "-ftrack-macro-expansion=0", *(f"-Werror={name}" for name in STRICT)]
EXTENSIONS = ["__attribute__(x)=", "__inline__=", "__restrict__=", "_Alignas(x)=", "__stdcall="]
STANDARD = ["size_t", *(f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64))]
STAND_INS = ["GL/gl.h", "vdpau/vdpau.h"]
RECORDS = (c_ast.Struct, c_ast.Union)


@dataclass(frozen=True)
class Use:
    """`lines` are a function's body and parameters. The use is on the last of them."""

    kind: str
    name: str
    lines: tuple
    path: tuple = ()


def keyword(node):
    return f"{type(node).__name__.lower()} {node.name}"


def spelt(node):
    return c_generator.CGenerator().visit(node)


class Release:
    def __init__(self, name, folder):
        self.folder = folder / name
        self.folder.mkdir(exist_ok=True)
        self.root = toolkit_of(name)
        folders = [*self.root.glob("nvidia/*/include"), *ROOT.glob("generator/libraries/*/include")]
        headers = [name for name in HEADERS if any(self.root.glob(f"nvidia/*/include/{name}"))]
        includes = "".join(f"#include <{name}>\n" for name in ["stddef.h", *STAND_INS, *headers])
        (self.folder / "all.h").write_text(includes)
        self.flags = [*FLAGS, *(f"-I{path}" for path in folders), "-include", "all.h"]
        self.own = {str(next(self.root.glob(f"nvidia/*/include/{name}"))) for name in headers}
        self.functions, self.types, self.enumerators, self.public = {}, {}, set(), set()
        self.read_declarations()
        self.macros = self.read_macros()
        self.layouts = self.measure_types()
        self.values = self.evaluate([*self.enumerators, *self.macros])
        assert self.values.keys() >= self.enumerators

    def gcc(self, text, *options):
        (self.folder / "a.c").write_text(text)
        command = ["gcc", *self.flags, *options, "a.c"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def preprocessed(self, *options):
        """Each file's path with a piece of its text, but for the system's headers."""
        text = self.gcc("", "-E", *options).stdout
        pieces = re.findall(r'^# \d+ "(.*)".*\n((?:(?!# \d).*\n)*)', text, re.MULTILINE)
        ours = str(self.root), str(ROOT / "generator")
        return [(path, piece) for path, piece in pieces if path.startswith(ours)]

    def read_declarations(self):
        text = "".join(f"typedef int {name};" for name in STANDARD)
        for path, piece in self.preprocessed(*(f"-D{macro}" for macro in EXTENSIONS)):
            text += f'\n# 1 "{path}"\n' + re.sub(r"^#.*", "", piece, flags=re.MULTILINE)
        for node in c_parser.CParser().parse(text).ext[len(STANDARD) :]:
            declaration = getattr(node, "decl", node)
            names = self.add_tags(declaration)
            if isinstance(declaration, c_ast.Typedef):
                self.types[declaration.name] = declaration.type
            elif isinstance(getattr(declaration, "type", None), c_ast.FuncDecl):
                self.functions[declaration.name] = declaration.type
            if node.coord.file in self.own:
                self.public |= {*names, getattr(declaration, "name", None)}

    def add_tags(self, node):
        names = []
        if isinstance(node, c_ast.Enumerator):
            self.enumerators.add(node.name)
            names.append(node.name)
        elif (getattr(node, "decls", None) or getattr(node, "values", None)) and node.name:
            self.types[keyword(node)] = node
            names.append(keyword(node))
        return names + [name for _, child in node.children() for name in self.add_tags(child)]

    def read_macros(self):
        """Each public macro, as it is written in a use, with its expansion."""
        macros = {}
        for path, piece in self.preprocessed("-dD"):
            for verb, name, parameters in re.findall(r"#(define|undef) (\w+)(\(.*?\))?", piece):
                macros.pop(name, None)
                if verb == "define" and path in self.own and not re.match(r"_|\w+_H$", name):
                    macros[name] = name + re.sub(r"[\w.]+", "0", parameters)
        text = self.gcc("".join(f"@ {use}\n" for use in macros.values()), "-E", "-P").stdout
        return dict(zip(macros.values(), map(str.strip, text.split("@")[1:]), strict=True))

    def failing(self, lines):
        """The indices of the lines that have an error."""
        errors = self.gcc("\n".join(lines), "-fsyntax-only").stderr
        return {int(line) - 1 for line in re.findall(r"^a\.c:(\d+):\d+: error", errors, re.M)}

    def evaluate(self, expressions):
        """The value of each that is a constant."""
        expressions = list(expressions)
        lines = [f"long long v{i} = (long long)({text});" for i, text in enumerate(expressions)]
        while bad := self.failing(lines):
            lines = ["" if i in bad else line for i, line in enumerate(lines)]
        result = self.gcc("\n".join(lines), "-S", "-o", "-", "-fno-zero-initialized-in-bss")
        assert result.returncode == 0, result.stderr
        assembly = result.stdout
        found = re.findall(r"^v(\d+):\n\s*\.(\w+)\s+(\S+)", assembly, re.MULTILINE)
        return {expressions[int(i)]: "0" if kind == "zero" else value for i, kind, value in found}

    def measure_types(self):
        values = self.evaluate(f"sizeof({name}) * 1000 + _Alignof({name})" for name in self.types)
        return {re.match(r"sizeof\((.*?)\)", text)[1]: value for text, value in values.items()}

    def resolved(self, node):
        while isinstance(node, c_ast.TypeDecl):
            node = node.type
        name = " ".join(node.names) if isinstance(node, c_ast.IdentifierType) else None
        if isinstance(node, RECORDS) and not node.decls:
            name = keyword(node)
        return self.resolved(self.types[name]) if name in self.types else node

    def members(self, node):
        """Those of an anonymous struct or union count as its parent's."""
        found = {}
        for member in getattr(self.resolved(node), "decls", None) or []:
            if member.name:
                found[member.name] = member.type
            elif not member.bitsize:
                found |= self.members(member.type)
        return found

    def paths(self, node):
        """Each member's path, and those within members whose types have no name."""
        for name, member in self.members(node).items():
            yield (name,)
            if isinstance(member.type, RECORDS) and member.type.decls:
                yield from ((name, *rest) for rest in self.paths(member))

    def shape(self, node, within=()):
        """All that a type is made of, without the names of types and parameters."""
        if isinstance(node, c_ast.TypeDecl):
            name = " ".join(getattr(node.type, "names", []))
            inner = self.shape(self.types.get(name, node.type), within)
            is_record = isinstance(self.resolved(node), RECORDS)
            layout = self.layouts.get(name) if is_record and isinstance(inner, list) else None
            return (*node.quals, layout, inner) if node.quals or layout else inner
        if isinstance(node, RECORDS):
            record = self.resolved(node)
            inner = {} if record in within else self.members(record)
            return [(name, self.shape(one, (*within, record))) for name, one in inner.items()]
        if isinstance(node, c_ast.FuncDecl):
            parts = [node, *(node.args.params if node.args else [])]
            return tuple(self.shape(part.type, within) for part in parts if hasattr(part, "type"))
        if isinstance(node, c_ast.PtrDecl | c_ast.ArrayDecl):
            length = spelt(node.dim) if getattr(node, "dim", None) else "*"
            return self.values.get(length, length), self.shape(node.type, within)
        return "enum" if isinstance(node, c_ast.Enum) else " ".join(node.names)

    def call(self, kind, name, function):
        parameters = (
            [one for one in function.args.params if spelt(one) != "void"] if function.args else []
        )
        declared = []
        for index, parameter in enumerate(one for one in parameters if hasattr(one, "type")):
            inner = parameter.type
            while not isinstance(inner, c_ast.TypeDecl):
                inner = inner.type
            inner.declname = f"a{index}"
            declared.append(
                spelt(c_ast.Decl(f"a{index}", [], [], [], [], parameter.type, None, None))
            )
        arguments = ", ".join(f"a{index}" for index in range(len(declared)))
        return Use(
            kind, name, (f"({', '.join(declared) or 'void'}) {{", f"{name}({arguments}); }}")
        )

    def candidates(self):
        for name in sorted(self.functions.keys() & self.public):
            if not name.startswith("_"):
                yield self.call("function", name, self.functions[name])
        for name in sorted(self.types.keys() & self.public):
            yield Use("type", name, (f"(void) {{ (void)sizeof({name}); }}",))
            yield Use("type", name, (f"(void) {{ {name} *pointer; }}",))
            for path in self.paths(self.types[name]):
                lines = f"({name} *v) {{", f"(void)v->{'.'.join(path)}; }}"
                yield Use("member", name, lines, path)
        for name in sorted(self.enumerators & self.public):
            yield Use("enumerator", name, (f"(void) {{ (void){name}; }}",))
        for name, expansion in self.macros.items():
            if expansion in self.functions:
                yield self.call("macro", name, self.functions[expansion])
            for form in ("(void)({});", "{} *pointer;", "{} int number;"):
                yield Use("macro", name, (f"(void) {{ {form.format(name)} }}",))

    def uses(self):
        """For each thing, the first of its candidates that compiles."""
        candidates = list(self.candidates())
        broken, chosen = self.broken(candidates), {}
        for use in candidates:
            if use not in broken:
                chosen.setdefault((use.name, use.path), use)
        return list(chosen.values())

    def broken(self, uses):
        lines, owners = source_of(uses)
        return {owners[index] for index in self.failing(lines)}

    def meanings(self, uses):
        """For each use, a number that it stands for or None, and all else that it depends on."""
        values = self.values
        found = {}
        for use in uses:
            name = self.macros.get(use.name, use.name)
            if name in self.functions:
                found[use] = None, (name, self.shape(self.functions[name]))
            elif name in self.types:
                node = self.types[name]
                for member in use.path:
                    node = self.members(node).get(member, node)
                found[use] = None if use.path else self.layouts.get(name), self.shape(node)
            else:
                found[use] = values.get(use.name), None if use.name in values else name
        return found


def source_of(uses):
    """The lines of a C file, and the use that each belongs to."""
    lines, owners = [], []
    for number, use in enumerate(uses):
        lines += [f"void use_{number}{use.lines[0]}", *use.lines[1:]]
        owners += [use] * len(use.lines)
    return lines, owners
