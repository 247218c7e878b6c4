"""A well-formed rule that does not fit its declaration is reported, and never binds it."""

import pytest

from workshop import generate, next_release

SUPPORT = """
typedef enum { MODE_A } Mode;
typedef void (*Notify)(void *data);
typedef void (*Bare)(int number);
typedef struct { Notify fn; void *data; } Hooked;
typedef struct { int *items; int n; } Listed;
"""
SUPPORT_RULES = """
Mode.MODE_A type(int32)
Notify.data context
Hooked.fn callback(data)
Listed.items in unconst count(n)
"""

# Parameters, their rules (separated by semicolons, with @ for the function), and the reason.
FUNCTIONS = [
    ("int *p", "@.p nonnull", "its rule has none of 'in', 'out' and 'inout'"),
    ("const int *p", "@.p out", "it points to const, so CUDA cannot write"),
    ("const int *p", "@.p inout", "it points to const, so CUDA cannot write"),
    ("const char *p", "@.p out bytes(4)", "it points to const, so CUDA cannot write"),
    ("int *p, int n", "@.p in count(n)", "does not point to const"),
    ("int *p", "@.p out unconst", "'unconst' goes with 'in'"),
    ("int p", "@.p out", "'out' does not fit its type"),
    ("int *p", "@.p out path", "'path' does not fit its type"),
    ("int p", "@ number", "'number' does not fit its type"),
    ("int p", "@.q out", "it has no parameter 'q'"),
    ("int p", "@ answers(NOTHING)", "there is no enumerator NOTHING"),
    ("int p, ...", "", "any number"),
    ("long double p", "", "no rule can express its type"),
    (", ".join(f"int p{n}" for n in range(65)), "", "more than 64 arguments"),
    ("void *p", "@.p out", "does not say how much it points at"),
    ("const void *p", "@.p in", "does not say how much it points at"),
    ("int ***p", "@.p out borrowed", "no rule can express what it points at"),
    ("const int *p", "@.p in count(n)", "no parameter 'n' that can give its length"),
    ("const int *p, float n", "@.p in count(n)", "no parameter 'n' that can give its length"),
    ("int *p, int *n", "@.p out count(n); @.n out", "no parameter 'n' that can give its length"),
    ("int *p, int n", "@.p out count(n) query", "a query needs 'n' to be inout"),
    ("CUstream *p, int n", "@.p inout count(n)", "only a list of numbers or structs"),
    ("const Hooked *p, int n", "@.p in count(n)", "a list cannot hold callbacks"),
    ("char *p", "@.p out size_from(nothing)", "nothing is missing or left out"),
    ("char *p", "@.p out size_from(cuInit)", "cuInit cannot be called for its size"),
    ("void *p, int m", "@.p out chosen_by(m)", "no enum parameter 'm' that can choose"),
    ("Mode *k, void **p", "@.p inout options(k)", "its rule has no 'count'"),
    ("size_t *p, int v", "@.p inout size_of(v)", "no parameter 'v' with a chosen type"),
    ("void **p", "@.p in unconst kernel_params(f)", "there is no kernel 'f'"),
    ("Bare p", "", "it is a callback, and has no rule that says so"),
    ("Notify p", "@.p callback(data) once", "there is no void * parameter 'data'"),
    ("Notify p, void *d", "@.p callback(d)", "must say for how long CUDA may call back"),
    ("const Hooked *p", "@.p in", "must say for how long CUDA may call back"),
    ("Notify p", "@.p callback during_call", "a context must be named both here"),
    ("Bare p", "@.p callback once", "can only be called 'during_call'"),
    ("Notify p, void *d, int s", "@.p callback(d) queued(s)", "there is no handle 's'"),
    ("CUstream *p", "@.p out nonnull(n) borrowed", "there is no integer parameter 'n'"),
    ("int p", "@.p per_thread(A, B)", "A is no flag for it"),
    ("CUstream *p", "@.p out", "neither 'owned' nor 'borrowed'"),
    ("int *p", "@.p out borrowed", "only a handle or an address is owned or borrowed"),
    ("CUstream *p", "@.p out borrowed(q)", "there is no input 'q'"),
    ("CUstream *p", "@.p out owned(nothing)", "nothing is missing or left out"),
    ("CUstream *p", "@.p out owned(cuStreamQuery)", "no parameter of cuStreamQuery 'destroys'"),
    ("CUstream *p", "@.p out owned(cuEventDestroy)", "cuEventDestroy takes other arguments"),
    ("CUstream *p", "@.p out owned(cuStreamDestroy, q)", "there is no parameter 'q'"),
    ("int p", "@.p as(CUdeviceptr)", "'as' does not fit its type"),
    ("void **p", "@.p out borrowed as(Nothing)", "it cannot stand for a Nothing"),
    ("int p", "@.p type(address)", "the only 'type' of a parameter is 'address'"),
    ("void *p, int n", "@.p out pitched(n, n, n, n, n)", "is 'pitched' by 3 or 8 terms"),
    ("void *p, int n", "@.p out pitched(n, n, q)", "there is no parameter 'q'"),
    ("void *const *p, int n", "@.p in count(n) reads_each(n)", "there is no list of sizes 'n'"),
]

MEMBERS = [
    ("const int *m; int n;", "@.m out count(n)", "it points to const"),
    ("const int *m;", "@.m in", "does not say how much it points at"),
    ("const int *m; float n;", "@.m in count(n)", "there is no integer 'n' beside it"),
    ("int *m;", "@.m in unconst kernel_params", "it is not a void **"),
    ("int m;", "@.m in", "'in' does not fit its type"),
    ("long m : 60;", "", "no rule can express its type"),
    ("Notify m;", "@.m callback(data)", "the void * member that goes with it"),
    ("Mode t; union { Listed m; int i; };", "", "must say 'when' this arm is in use"),
    ("int t; int m;", "@.m when(t, MODE_A)", "there is no enum 't' beside it"),
    ("Mode t; int m;", "@.m when(t, MODE_Z)", "there is no enumerator MODE_Z"),
    ("void *m;", "@.m out as(Mode)", "it cannot stand for a Mode"),
    ("void *m; int n;", "@.m out pitched(n, n, n)", "a member is 'pitched' by 5 or 8 terms"),
    ("void *m; int n;", "@.m out bytes(n) in_items_of(n)", "'in_items_of' needs 'pitched'"),
]

ENUMERATORS = [
    ("type(nothing)", "there is no type nothing"),
    ("none type(int32)", "'type' does not fit"),
    ("text bytes(KEY0)", "its size is no number"),
    ("out bytes(MODE_A)", "MODE_A is not of the same enum"),
    ("out bytes(KEY0)", "only an option's size can be given by another"),
]

TYPES = [
    ("typedef enum { ONLY } @;", "@ number", "'number' does not fit"),
    ("typedef struct @_st *@;", "@ accepts(CUresult)", "CUresult is no handle"),
    ("typedef struct @_st *@;", "@ owned(cuStreamDestroy)", "is left out or takes no"),
]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    keys = [f"KEY{index}" for index in range(len(ENUMERATORS))]
    header = [
        SUPPORT,
        f"typedef enum {{ {', '.join(keys)} }} Key;",
        "CUresult ask(Key k, void *v);",
    ]
    rules = [SUPPORT_RULES, "ask.v out chosen_by(k)"]
    rules += (f"Key.{key} {words}" for key, (words, _) in zip(keys, ENUMERATORS, strict=True))
    for cases, name, pattern in (
        (FUNCTIONS, "function{}x", "CUresult @({});"),
        (MEMBERS, "Struct{}x", "typedef struct {{ {} }} @;"),
        (TYPES, "Type{}x", "{}"),
    ):
        for index, (declaration, words, _) in enumerate(cases):
            header.append(pattern.format(declaration).replace("@", name.format(index)))
            rules += words.replace("@", name.format(index)).split(";")
    folder = tmp_path_factory.mktemp("misfits")
    return generate(next_release(folder, "\n".join(header)), folder, rules="\n".join(rules))


@pytest.mark.parametrize("index", range(len(FUNCTIONS)))
def test_function(result, index):
    message = result.about(f"warning: function{index}x is left out")
    assert "cuda.h:" in message
    assert FUNCTIONS[index][2] in message
    assert not result.binds(f"function{index}x")


@pytest.mark.parametrize("index", range(len(MEMBERS)))
def test_member(result, index):
    assert MEMBERS[index][2] in result.about(f"warning: Struct{index}x.m is left out")
    assert "    m: " not in result.stub.split(f"class Struct{index}x(")[1].split("\n\n")[0]


@pytest.mark.parametrize("index", range(len(ENUMERATORS)))
def test_enumerator(result, index):
    assert ENUMERATORS[index][1] in result.about(f"warning: KEY{index} cannot be used")


@pytest.mark.parametrize("index", range(len(TYPES)))
def test_type(result, index):
    message = result.about(f"Type{index}x")
    assert "own.rules:" in message
    assert "is ignored" in message
    assert TYPES[index][2] in message


def test_the_rest_is_bound(result):
    assert result.status == 0
    assert len(result.messages) == len(FUNCTIONS) + len(MEMBERS) + len(ENUMERATORS) + len(TYPES)
    assert result.binds("ask")
    assert result.binds("cuInit")
