"""The declarations of the libraries' headers.

The preprocessor expands them, pycparser finds their structure, and compiled code gives every
number: sizes, offsets, signs and values.
"""

import ctypes
import functools
import pickle
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from pycparser import c_ast, c_generator, c_parser

from described import LIBRARIES
from standin.toolchain import HEADERS, cache_folder, compile_c, published

POINTER_SIZE = 8
PER_THREAD = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"
FUNCTION_MACROS = r"cu[A-Z]|cuda\w+(Properties|SemaphoresAsync|CaptureInfo)$"
NO_VALUES = r"CUDART_(DEVICE|CB)|CUDART\w*API\w*|\w+Attr(ID|Value)|NVML_\w+_CAP_MIGRATION"
VECTOR_TYPES = r"u?(char|short|int|long|longlong|float|double)[1-4](_\d+a)?"
ATTRIBUTE = r"__stdcall|__attribute__\s*\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)"
STANDARD_INTEGERS = ("size_t", "uint8_t", "uint16_t", "uint32_t", "uint64_t", "int32_t", "int64_t")


@dataclass(eq=False, repr=False)
class Type:
    kind: str  # void, int, float, enum, handle, callback, record, pointer or array
    name: str = ""  # as the declaration spells it; empty for a type with no name
    size: int = 0
    signed: bool = False
    const: bool = False
    tag: str = ""  # of the struct behind a handle
    alignment: int = 0  # of a record
    target: "Type | None" = None  # of a pointer or an array
    length: int = 0  # of an array
    names: list = field(default_factory=list)  # a record's or an enum's tag and typedefs
    members: dict = field(default_factory=dict)  # of a record, anonymous unions flattened
    values: dict = field(default_factory=dict)  # of an enum

    def __repr__(self):
        return f"<{self.kind} {self.name or self.target or ''}>"


@dataclass
class Member:
    type: Type
    offset: int


@dataclass(eq=False)
class Function:
    library: str
    name: str  # what a C programmer writes
    symbol: str
    per_thread_symbol: str
    result: Type
    parameters: dict  # name to Type, in order
    prototype: str  # C text, with `@` for the function's name


@dataclass
class Header:
    functions: dict  # by public name
    retired: dict  # by symbol: older ABIs, which the library exports and the header hides
    types: dict  # by typedef name and by tag
    macros: dict  # name to integer value


@functools.cache
def header(library):
    path = cache_folder() / f"{library}.pickle"
    if not path.exists():
        with published(path) as scratch:
            scratch.write_bytes(pickle.dumps(read_header(library)))
    return pickle.loads(path.read_bytes())


@functools.cache
def functions():
    return {name: found for lib in HEADERS for name, found in header(lib).functions.items()}


@functools.cache
def types():
    return {name: found for lib in HEADERS for name, found in header(lib).types.items()}


def release():
    version = header("driver").macros["CUDA_VERSION"]
    return version // 1000, version % 1000 // 10


def include_line(library):
    names = [name for one in (*LIBRARIES[library].words["uses"], library) for name in HEADERS[one]]
    return "".join(f"#include <{name}>\n" for name in names)


def preprocess(library, *options):
    """Gives the syntax trees of the libraries that it uses, its own, and its object-like macros."""
    text = compile_c("-E", "-dD", "-D__inline__=inline", *options, source=include_line(library))
    owners = {
        Path(name).name: one
        for one in (library, *LIBRARIES[library].words["uses"])  # these keep a header of both
        for name in HEADERS[one]
    }
    code, macros, owner = [f"typedef int {name};" for name in STANDARD_INTEGERS], [], None
    for line in text.splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            owner = owners.get(Path(marker[1]).name)
            code.append(f'# 1 "{owner}"')
        elif "HGPUNV" in line:
            continue  # WGL, which only Windows declares, is not bound.
        elif owner == library and (
            macro := re.match(r"#define ([A-Za-z]\w*) +(?!__stdcall)\S", line)
        ):
            macros.append(macro[1])
        elif line.startswith("#undef"):
            macros = [name for name in macros if name != line.split()[1]]
        elif owner and not line.startswith("#"):
            code.append(re.sub(ATTRIBUTE, "", line))
    nodes = c_parser.CParser().parse("\n".join(code)).ext[len(STANDARD_INTEGERS) :]
    used = [node for node in nodes if node.coord.file != library]
    return used, [node for node in nodes if node.coord.file == library], macros


def expand(library, names, *options):
    source = include_line(library) + "@ " + " ".join(names)
    expanded = compile_c("-E", "-P", *options, source=source).rpartition("@")[2]
    return dict(zip(names, expanded.split(), strict=True))


def evaluate(library, expressions):
    """A library gives the values, since a program for another platform could not be started."""
    lines = [f"*values++ = (long long)({expression});\n" for expression in expressions]
    source = "#include <stddef.h>\n" + include_line(library)
    source += f"void evaluate(long long *values) {{\n{''.join(lines)}}}"
    path = cache_folder() / f"{library}-values.library"
    with published(path) as scratch:
        compile_c("-shared", "-fPIC", "-o", scratch, source=source)
    values = (ctypes.c_longlong * len(expressions))()
    ctypes.CDLL(str(path)).evaluate(values)
    return dict(zip(expressions, values, strict=True))


def is_body(node):
    return isinstance(node, c_ast.FuncDef)


def prototypes(nodes):
    found = (node for node in nodes if isinstance(node, c_ast.Decl))
    return {node.name: node for node in found if isinstance(node.type, c_ast.FuncDecl)}


def public_names(library, declared, macros):
    """Maps each name that a C programmer may call to its symbol."""
    if library == "nvjitlink":
        return {re.sub(r"^__|_\d+_\d+$", "", symbol): symbol for symbol in declared}
    renamed = expand(library, [name for name in macros if re.match(FUNCTION_MACROS, name)])
    renamed = {name: symbol for name, symbol in renamed.items() if symbol in declared}
    hidden = {to for name, to in renamed.items() if to != name and re.search(r"_v\d+$", to)}
    renamed = {name: symbol for name, symbol in renamed.items() if name not in hidden}
    return {symbol: symbol for symbol in declared if symbol not in hidden} | renamed


def read_header(library):
    used, nodes, macros = preprocess(library)
    # The bindings come from the headers as they are for Linux.
    declared = {name: node for name, node in prototypes(nodes).items() if "WGL" not in name}
    symbols = public_names(library, declared, macros)
    per_thread, hidden = symbols, {}
    if library in ("driver", "runtime"):
        per_thread = expand(library, list(symbols), PER_THREAD)
        inline = {node.decl.name for node in preprocess(library, PER_THREAD)[1] if is_body(node)}
        # The driver's inline wrapper adds a flag, and the runtime's call the other symbol.
        suffix = "_ptsz" if library == "runtime" else ""
        per_thread |= {
            name: symbols[name] + suffix for name in symbols if per_thread[name] in inline
        }
    if library == "driver":
        hidden = prototypes(preprocess(library, "-D__CUDA_API_VERSION_INTERNAL")[1])
    current = {*symbols.values(), *per_thread.values()}
    constants = [
        name
        for name in macros
        if (name.isupper() or name.startswith("cuda"))
        and not (re.match(FUNCTION_MACROS, name) or re.fullmatch(NO_VALUES, name))
    ]

    def build(ask):
        resolver = Resolver([*used, *nodes], ask)
        return Header(
            functions={
                name: resolver.function(library, name, declared[symbol], per_thread[name])
                for name, symbol in symbols.items()
            },
            retired={
                symbol: resolver.retired_function(library, node)
                for symbol, node in hidden.items()
                if symbol not in current
            },
            types=resolver.named_types(library),
            macros={name: ask(name) for name in constants},
        )

    # The first pass only gathers the questions for the compiler.
    questions = {}
    build(lambda expression: questions.setdefault(expression, 0))
    return build(evaluate(library, list(questions)).__getitem__)


class Resolver(c_ast.NodeVisitor):
    """Turns syntax into Types. `ask` gives the value of a C constant expression."""

    def __init__(self, nodes, ask):
        self.ask = ask
        self.typedefs = {node.name: node for node in nodes if isinstance(node, c_ast.Typedef)}
        self.bodies = {}  # by tag
        self.resolved = {}  # by the node that has the body
        for node in nodes:
            self.visit(node)

    def generic_visit(self, node):
        if getattr(node, "decls", None) or isinstance(node, c_ast.Enum) and node.values:
            self.bodies[node.name] = node
        super().generic_visit(node)

    def named_types(self, library):
        found = {tag: self.tagged(node, "") for tag, node in self.bodies.items() if tag}
        for name in self.typedefs:
            found[name] = self.named(name)
            if name not in found[name].names and found[name].kind in ("record", "enum"):
                found[name].names.append(name)
        nodes = self.bodies | self.typedefs
        return {
            name: declared
            for name, declared in found.items()
            if nodes[name].coord.file == library and not re.fullmatch(VECTOR_TYPES, name)
        }

    def function(self, library, name, node, per_thread_symbol):
        listed = [parameter for parameter in node.type.args.params if parameter.name]
        text = c_generator.CGenerator().visit(node).removeprefix("extern ")
        return Function(
            library=library,
            name=name,
            symbol=node.name,
            per_thread_symbol=per_thread_symbol,
            result=self.resolve(node.type.type),
            parameters={parameter.name: self.resolve(parameter.type) for parameter in listed},
            prototype=text.replace(f"{node.name}(", "@("),
        )

    def retired_function(self, library, node):
        try:
            return self.function(library, node.name, node, node.name)
        except KeyError:  # Its types are hidden too. That it was reached is all a test needs.
            status = self.named("CUresult")
            return Function(library, node.name, node.name, node.name, status, {}, "int @(void)")

    def resolve(self, node, spelling=""):
        """`spelling` names the type in C, for a struct or an enum that has no tag."""
        if isinstance(node, c_ast.ArrayDecl):
            item = self.resolve(node.type, spelling and f"__typeof__((*({spelling} *)0)[0])")
            length = self.ask(c_generator.CGenerator().visit(node.dim))
            return Type("array", size=item.size * length, target=item, length=length)
        if isinstance(node, c_ast.PtrDecl):
            if isinstance(node.type, c_ast.FuncDecl):
                return Type("callback", size=POINTER_SIZE)
            pointee = getattr(node.type, "type", None)
            if self.is_incomplete(pointee):
                return self.handle(pointee.name)
            target = self.resolve(node.type)
            if target.name == "VdpGetProcAddress":
                return target
            return Type("pointer", size=POINTER_SIZE, const="const" in node.quals, target=target)
        if isinstance(node.type, c_ast.IdentifierType):
            found = self.named(" ".join(node.type.names))
        elif self.is_incomplete(node.type):
            found = self.handle(node.type.name)
        else:
            found = self.tagged(node.type, spelling)
        return replace(found, const="const" in node.quals)

    def is_incomplete(self, node):
        return isinstance(node, c_ast.Struct) and node.name and node.name not in self.bodies

    def handle(self, tag):
        """A parameter may spell out the struct in place of its typedef."""
        return Type("handle", f"{tag}_t", POINTER_SIZE, tag=tag)

    def named(self, name):
        if name in self.typedefs:
            return replace(self.resolve(self.typedefs[name].type, name), name=name)
        if name == "void":
            return Type("void", name, size=1)
        if name.startswith("CU"):
            raise KeyError(name)
        return self.number("float" if name in ("float", "double") else "int", name, name)

    def number(self, kind, name, spelling):
        return Type(kind, name, self.ask(f"sizeof({spelling})"), self.ask(f"({spelling})-1 < 0"))

    def tagged(self, node, spelling):
        if node.name:
            node = self.bodies[node.name]
            spelling = f"{type(node).__name__.lower()} {node.name}"
        if node in self.resolved:
            return self.resolved[node]
        if isinstance(node, c_ast.Enum):
            found = self.resolved[node] = self.number("enum", node.name or "", spelling)
            found.values.update({item.name: self.ask(item.name) for item in node.values})
        else:
            found = Type("record", node.name or "", self.ask(f"sizeof({spelling})"))
            found.alignment = self.ask(f"_Alignof({spelling})")
            self.resolved[node] = found
            found.members.update(self.members(node, spelling))
        found.names.extend([node.name] if node.name else [])
        return found

    def members(self, node, spelling):
        for member in node.decls:
            if member.name is None:
                yield from self.members(member.type, spelling)
            else:
                inner = self.resolve(member.type, f"__typeof__((({spelling} *)0)->{member.name})")
                yield member.name, Member(inner, self.ask(f"offsetof({spelling}, {member.name})"))
