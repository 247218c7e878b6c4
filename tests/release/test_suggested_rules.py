"""Declared lengths, the suggestions that are easy to get wrong, and typos in a user's rules."""

import pytest

from generator.gen import TOOLKIT
from workshop import NEXT_RELEASE, generate

PRELUDE = """
#include <stdarg.h>
#include <stddef.h>
typedef enum { MY_OK } status;
typedef struct node_st *node;
typedef struct { int x; } point;
typedef float quad[4];
"""


@pytest.fixture
def bind(tmp_path):
    def run(declarations, rules=""):
        (tmp_path / "my.h").write_text(f"{PRELUDE}{declarations}\n")
        rules = f"@my header(my.h) soname(libmy.so) status(status)\n{rules}"
        return generate(tmp_path, tmp_path, "--library", "my", "--strict", rules=rules)

    return run


@pytest.mark.parametrize(
    "parameters, too_small, suggested",
    [
        ("float v[4]", "out", "out count(4)"),
        ("float v[4]", "inout", "out count(4)"),
        ("float v[4]", "out count(3)", "out count(4)"),
        ("float v[static 4]", "out", "out count(4)"),
        ("quad v", "out", "out count(4)"),
        ("const float v[4]", "in", "in count(4)"),
        ("const point v[2]", "in", "in count(2)"),
        ("point v[2]", "out", "out count(2)"),
        ("char v[64]", "out bytes(16) text", "out bytes(64) text"),
        ("const char v[16]", "nullable", "in bytes(16)"),
        ("int n, float v[n]", "out", "out count(n)"),
    ],
)
def test_a_declared_length_needs_room(bind, parameters, too_small, suggested):
    declaration = f"status get_box({parameters});"
    result = bind(declaration, f"get_box.v {too_small}")
    assert result.status == 1
    assert result.about("no rule makes room for them all")
    assert result.suggestions == [f"get_box.v {suggested}"]
    assert bind(declaration, result.suggestions[0]).status == 0


def test_a_callback_is_not_given_the_first_item_alone(bind):
    result = bind("typedef void (*visit)(const float v[4]);", "visit.v in")
    assert result.about("its rule passes only the first item")


def test_an_array_of_one_is_one_value(bind):
    assert bind("status get(float v[1]);", "get.v out").status == 0


@pytest.mark.parametrize(
    "declarations, expected",
    [
        (
            "status myGraphMemFreeNodeGetParams(node node, point *params_out);",
            [
                "myGraphMemFreeNodeGetParams.params_out out",
                "myGraphMemFreeNodeGetParams destroys_nothing",
            ],
        ),
        (
            "status myMalloc(void **devPtr, size_t size); status myFree(void *devPtr);",
            [
                "myMalloc.devPtr out nonnull(size) owned(myFree)",
                "myFree.devPtr in unconst address releases",
            ],
        ),
        (
            "status myMemset2D(void *devPtr, size_t pitch, int value);",
            ["myMemset2D.devPtr inout address"],
        ),
        ("status myFreezeCounter(node node); status myClosest(node node);", []),
        (
            "node node_new(void); void node_free(node);",
            ["node_new.return out nonnull owned(node_free)", "node_free.arg0 destroys"],
        ),
        ("void node_free(node n);", ["node_free.n destroys", "node owned(node_free)"]),
        ("char *name_of(node n);", ["name_of.return out text nullable borrowed"]),
        ("typedef struct { char *label; } tag;", ["tag.label text"]),
        ("typedef long id; id last(void); status get(id *found);", ["id number", "get.found out"]),
        ("status say(const char *text, va_list values);", ["say omit"]),
        ("status get(int *value, long double precision);", ["get omit"]),
    ],
)
def test_suggestions_are_accepted(bind, declarations, expected):
    assert bind(declarations).suggestions == expected
    pasted = bind(declarations, "\n".join(expected))
    assert (pasted.status, pasted.messages) == (0, [])


GUESSES = """
status squeeze(void *dst, size_t dstCapacity, const void *src, size_t srcSize);
status fill(float *out, size_t n);
status get_color(float *color);
status get_node(int index, node *found);
status ForceUnload(node device);
typedef struct pen *pen;
pen pen_new(void);
void pen_delete(pen old);
"""


def test_pasting_everything_binds_nothing_on_a_guess(bind):
    proven = "status put(const float v[4]); status say(const char *format, ...);"
    result = bind(GUESSES + proven)
    assert [line for line in result.printed if line[0] != "#"] == ["put.v in count(4)", "say omit"]
    assert all(line.endswith("?") for line in result.printed if line[0] == "#")
    pasted = bind(GUESSES + proven, "\n".join(result.printed))
    assert pasted.status == 1
    assert pasted.messages == bind(GUESSES).messages


def test_guesses_that_used_to_corrupt_memory(bind):
    assert bind(GUESSES).suggestions == [
        "squeeze.dst out bytes(dstCapacity)",
        "squeeze.src in bytes(srcSize)",
        "fill.out out count(n)",
        "get_color.color out",
        "get_node.found out nonnull borrowed",
        "pen_new.return out nonnull owned(pen_delete)",
        "pen_delete.old destroys",
        "ForceUnload destroys_nothing",
    ]


def test_guesses_are_grouped_only_as_far_as_they_agree(bind):
    getters = "".join(f"status get_{name}(node n, float *value);" for name in "abc")
    assert bind(getters).suggestions == ["*.value out"]
    assert "Check all 3, from get_a.value to get_c.value." in bind(getters).printed[0]
    with_list = getters + "status get(float *value, size_t n);"
    assert bind(with_list).suggestions == ["get_*.value out", "get.value out count(n)"]


@pytest.mark.parametrize(
    "declarations, rules, suggested",
    [
        ("status f(const char *s, size_t len);", "", "f.s in bytes(len) text"),
        ("status f(const char *, size_t);", "", "f.arg0 in bytes(arg1) text"),
        ("status f(const char s[], unsigned k);", "", "f.s text"),
        ("status f(int k, node n, const char *s);", "", "f.s text"),
        ("typedef unsigned uInt; status f(const char *s, uInt k);", "", "f.s text"),
        ("status f(const char *s, size_t *k);", "f.k inout", "f.s text"),
        ("status f(const char *s, const char *end);", "", "f.s text"),
        ("status f(const char *s, int len);", "f.s nullable", "f.s in bytes(len) text"),
        ("status f(void *a, const char *s, int n);", "f.a out bytes(n)", "f.s in bytes(n) text"),
        ("const char *f(size_t *k);", "f.k out", "f.return out text nullable"),
        ("status f(const char **s, size_t *k);", "f.k out\nf.s out", "f.s out text"),
        (
            "status f(const char *const *s, const int *k, int n);",
            "f.k in count(n)\nf.s in count(n)",
            "f.s in count(n) text",
        ),
        ("typedef void (*f)(const char *s, int len);", "", "f.s in bytes(len)"),
        ("typedef void (*f)(int level, const char *s);", "", "f.s text"),
    ],
)
def test_a_string_that_may_have_a_length_needs_a_rule(bind, declarations, rules, suggested):
    declarations += "status other(void);"
    result = bind(declarations, rules)
    assert result.status == 1 and result.about("could")
    assert [line.strip() for line in result.suggestions] == [suggested]
    others = [line for line in rules.splitlines() if not line.startswith("f.s")]
    assert bind(declarations, "\n".join([*others, suggested])).messages == []


@pytest.mark.parametrize(
    "declaration, rules",
    [
        ("status f(node n, const char *s, const char *t, status e, float x, _Bool b);", ""),
        ("status f(const char *key, const void *value, size_t n);", "f.value in bytes(n)"),
        ("status f(const char *key, int *value);", "f.value out"),
        ("status f(const char *s, int flags);", "f.s path"),
        ("status f(const char *s, int flags);", "f.s in"),
        ("status f(const char *s, int flags);", "*.*(const char *) text"),
        ("const char *f(int code);", ""),
    ],
)
def test_a_string_that_has_no_length_is_bound(bind, declaration, rules):
    assert bind(declaration, rules).messages == []


def test_a_pattern_for_all_pointers_does_not_vouch_for_a_string(bind):
    assert bind("status f(const char *s, int len);", "*.* in").status == 1


@pytest.mark.parametrize("typedef", ["void *file", "struct open { int pos; } *file"])
def test_a_likely_handle_is_asked_about_before_its_functions(bind, typedef):
    header = f"typedef {typedef}; file my_open(void); void my_close(file f); status tell(int *at);"
    assert bind(header).suggestions == ["file handle", "tell.at out"]
    assert bind(header, "file handle").suggestions == [
        "tell.at out",
        "my_open.return out nonnull owned(my_close)",
        "my_close.f destroys",
    ]


def test_a_renamed_parameter_keeps_its_rule(bind):
    result = bind("status get(int *total);", "get.count inout")
    assert result.suggestions == ["get.total|count inout"]


def test_a_right_rule_that_waits_for_another_is_not_replaced(bind):
    declarations = "status open_it(void **it); status close_it(void *it);"
    result = bind(declarations, "open_it.it out owned(close_it)")
    assert result.suggestions == ["close_it.it in unconst address releases"]


def test_a_list_of_floats_that_takes_one_has_a_valid_stub(bind):
    result = bind("status put(const float *v, int n);", "put.v in count(n) or_one")
    stub = (result.out / "python/my/__init__.pyi").read_text()
    assert "v: _t.Items[_t.Float] | float | None" in stub


def test_a_typo_in_the_rules_of_an_own_library(bind):
    result = bind("status get(void);", "gett omit\npoint.y omit\npoint.x omit")
    assert result.status == 0
    assert [message.partition("no effect: ")[2] for message in result.messages] == [
        "gett is not in the headers",
        "point.y is not in the headers",
    ]


def test_a_subject_that_no_release_has_gets_a_warning(tmp_path):
    typos = {
        "cuMemcpyHtoDD.srcHost in bytes(ByteCount)": "cuMemcpyHtoDD",
        "cuInit|cuInitt destroys_nothing": "cuInitt",
        "CUlaunchConfig.atrs omit": "CUlaunchConfig.atrs",
        "CUjit_option.CU_JIT_MAX_REGISTER none": "CUjit_option.CU_JIT_MAX_REGISTER",
        "CUhostFn.userDate context": "CUhostFn.userDate",
        "*.bytse keyword(size)": "*.bytse",
    }
    fine = [
        "nvrtcGetNVVMSize destroys_nothing",  # only in CUDA 12
        "cuTensorMapEncodeIm2colWide destroys_nothing",  # not in its first releases
        "nvrtcSetFlowCallback_callback.arg0 context",
        f"cuFromTheFuture omit since({NEXT_RELEASE})",
    ]
    result = generate(TOOLKIT, tmp_path, "--strict", rules="\n".join([*typos, *fine]))
    assert result.status == 0
    assert result.messages == [
        f"{tmp_path}/own.rules:{line}:1: warning: this rule has no effect: {name} is not in the "
        "headers, nor in any known release"
        for line, name in enumerate(typos.values(), 1)
    ]


def test_the_runtimes_allocation_and_fill(tmp_path):
    hidden = "cudaMalloc.devPtr fills_bytes\ncudaMemset.devPtr fills_bytes"
    assert generate(TOOLKIT, tmp_path, "--strict", rules=hidden).suggestions == [
        "cudaMalloc.devPtr out nonnull(size) as(CUdeviceptr) owned(cudaFree)",
        "cudaMemset.devPtr out bytes(count)",
    ]


def test_a_pointer_to_a_function_typedef_is_no_typo(bind):
    header = "typedef int reader(void *data); status use(reader *read, void *data);"
    assert bind(header, "use.read callback(data) during_call\nuse_read.data context").messages == []


def test_a_length_further_on_is_noticed_too(bind):
    result = bind("status pack(const char *src, int level, int srcSize);")
    assert result.suggestions == ["pack.src in bytes(srcSize) text"]


def test_a_typo_is_named_although_another_rule_is_missing(bind):
    result = bind("status pack(const void *src, int size, int *out);", "pack.src in bytes(sise)")
    assert result.about("there is no parameter 'sise'")
    assert sorted(result.suggestions) == ["pack.out out", "pack.src in bytes(size)"]


def test_a_destroy_function_is_not_blamed_for_its_creator(bind):
    header = "status make(node *n, int *flags); void node_free(node n);"
    result = bind(header, "make.n out owned(node_free)\nnode_free.n destroys")
    assert result.suggestions == ["make.flags out"]
    assert not any("seems to destroy" in message for message in result.messages)


def test_a_callback_can_stop_with_a_negative_answer(bind):
    assert bind("typedef int (*each)(int item);", "each stops_with(-1)").messages == []
