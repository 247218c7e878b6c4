"""Input beyond the limits is refused, and below them the cost grows in step with the size."""

import os
import resource
import subprocess

import pytest

from gen import (
    GENERATOR,
    MANIFESTS,
    REQUIRED_HEADERS,
    assert_refused,
    copy_headers,
    manifest_of,
    run,
    run_api,
    write_header,
)


def chain(first, link, count):
    return first + "".join(link.format(old=number, new=number + 1) for number in range(count))


def typedefs(depth):
    return chain("typedef int t0;", "typedef t{old} t{new};", depth)


def structs(depth):
    return chain("struct s0 { int a; };", "struct s{new} {{ struct s{old} a; }};", depth - 1)


def members(count):
    return chain("struct s {", "int m{new};", count) + "};"


def macros(depth):
    return chain("#define M0 1\n", "#define M{new} M{old}\n", depth)


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize(
    "make, limit", [(typedefs, 64), (structs, 64), (members, 2048), (macros, 256)]
)
def test_at_a_limit_and_just_beyond(tmp_path, make, limit):
    assert manifest_of(tmp_path, make(limit)).count("\n") > limit
    assert_refused(run_api(tmp_path, make(limit + 1)), tmp_path / "api.h", f"limit of {limit} ")


FAR_BEYOND = {
    "pointers": "int " + "*" * 5000 + "f(void);",
    "operators": "enum { A = " + "~" * 500_000 + "1 };",
    "parentheses": "enum { A = " + "(" * 100_000 + "1" + ")" * 100_000 + " };",
    "typedefs": typedefs(20_000),
    "doubling callbacks": chain("typedef int t0;", "typedef int (*t{new})(t{old}, t{old});", 60),
    "doubling structs": chain("struct s0 {};", "struct s{new} {{ struct s{old} a, b; }};", 60),
    "doubling macros": chain("#define M0 1\n", "#define M{new} M{old} + M{old}\n", 60),
    "a huge struct": "struct s { char bytes[1L << 40]; };",
    "including itself": '#include "api.h"',
}


@pytest.mark.parametrize("case", FAR_BEYOND)
def test_far_beyond_is_refused_quickly(tmp_path, case):
    start = processor_seconds()
    result = run_api(tmp_path, FAR_BEYOND[case])
    assert_refused(result, tmp_path / "api.h", "(limit|maximum|too deeply)")
    assert processor_seconds() - start < 3


@pytest.mark.skipif(bool(os.environ.get("CUBIND_SANITIZE")), reason="needs a limit on memory")
def test_clang_is_stopped_when_a_macro_multiplies(tmp_path):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))

    write_header(tmp_path, "#define D(x) x + x\nenum { A = " + "D(" * 60 + "1" + ")" * 60 + " };")
    result = run("api", "--include", tmp_path, "--header", "api.h", preexec_fn=cap_memory)
    assert_refused(result, tmp_path / "api.h", "takes more than the limit")


def test_files_that_are_too_large(tmp_path):
    manifest = MANIFESTS / "13.0.txt"
    for name, megabytes, arguments in [
        ("api.h", 32, ("api", "--include", tmp_path, "--header", "api.h")),
        ("manifest", 64, ("diff", manifest, tmp_path / "manifest")),
        ("accept", 4, ("diff", manifest, manifest, "--accept", tmp_path / "accept")),
    ]:
        with (tmp_path / name).open("wb") as file:
            file.truncate(1 << 34)
        assert_refused(run(*arguments), tmp_path / name, f"limit of {megabytes << 20} bytes")


UNIT = """
typedef enum e{new}_enum {{ A{new}, B{new} = VALUE, E{new}_MAX }} e{new};
typedef struct s{new}_st {{ e{new} kind; union {{ int a; float b; }} u; }} s{new};
#define C{new} ((void *){new})
#define f{new} f{new}_v2
CUresult f{new}(s{new} item, e{new} NAME);
"""


def write_units(folder, units, value, name):
    """The real headers, with made-up declarations at the end of cuda.h."""
    text = chain("", UNIT.replace("VALUE", value).replace("NAME", name), units)
    with (copy_headers(folder, names=REQUIRED_HEADERS) / "cuda.h").open("a") as header:
        header.write(text)
    return folder


def cost(folder, command, units):
    """The least processor time of two runs, and the peak memory."""
    new = write_units(folder / "new", units, "2", "after")
    if command == "diff":
        arguments = [write_units(folder / "old", units, "1", "before"), new, "--fail-on=never"]
        expected = f": {units} break, {2 * units} review, 0 ok"
    else:
        arguments = ["--include", new, "--out", folder / "out"]
        expected = " 0 declarations left out"
    usages = []
    for _ in range(2):
        with (folder / "report").open("w") as report:
            child = subprocess.Popen([GENERATOR, command, *arguments], stdout=report)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        assert child.returncode == 0
        assert expected in (folder / "report").read_text()
        usages.append(usage)
    return min(usage.ru_utime + usage.ru_stime for usage in usages), usages[0].ru_maxrss >> 10


@pytest.mark.matrix
@pytest.mark.parametrize("command", ["diff", "generate"])
@pytest.mark.parametrize("units", [200, 1000])
def test_ten_times_the_declarations_cost_at_most_twelve_times_as_much(tmp_path, command, units):
    small, large = cost(tmp_path, command, units), cost(tmp_path, command, 10 * units)
    print(f"\n{command}, {units} and {10 * units} units: {small} and {large} (seconds, MiB)")
    assert large[0] < 12 * small[0]
    assert large[1] < 12 * small[1]
