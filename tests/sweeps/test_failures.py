"""After a failure no output is read and nothing leaks. After a success outputs are checked."""

import contextlib

import pytest

import cubind
from cubind import driver, nvjitlink
from examples import (
    FUNCTIONS,
    Example,
    every_function,
    every_parameter,
    every_value,
    is_passed,
    python_name,
    value_type,
)
from leaks import assert_no_leak
from lifetimes import dead_handle, is_destroyable, status_of
from standin.calls import TEXT_OUTPUTS
from standin.shapes import Role, matches, shapes

VALID_AFTER_FAILURE = (
    "*.resultInfo *.errorIndex *.failIdx *.symbolStatus *.driverStatus nvrtc*.errorLog"
)
CREATORS = (
    "*Create *Create_v? *CreateWith* *CreateProgram cuModuleLoad* cuLibraryLoad* cuImport* "
    "cuGraphAdd*Node cuGraphAddNode* cuGraphClone cuGraphInstantiate* cuIpcOpenEventHandle "
    "cuMemPoolImportFromShareableHandle cuDevicePrimaryCtxRetain cuDevResourceGenerateDesc "
    "cu*Register*Callback cuDeviceRegisterAsyncNotification cudaMalloc*Array cuGraphics*Register* "
    "cuEGLStream*Connect* cuEventCreateFromEGLSync"
)
# These report the number that exists, which may be more than was asked for.
QUERIES = "cuGraphGetNodes cuGraphGetRootNodes cuGraphGetEdges* cuGraphNodeGetDependen*"
COUNTS_WRITTEN = {
    "cuDeviceGetCliqueInfo": "count",
    "cuLogsDumpToMemory": "size",
}
HEAP_SIZED = 70

has_status = every_function(lambda function: function.result.kind == "enum")


def outputs(function, condition):
    found = shapes(function).items()
    return [
        n for n, s in found if s.role is Role.OUT and condition(n, function.parameters[n].target)
    ]


def created(function):
    creates = matches(CREATORS, function.name)
    return outputs(function, lambda _, item: creates and item.kind == "handle")


def texts(function):
    return outputs(function, lambda name, _: matches(TEXT_OUTPUTS, f"{function.name}.{name}"))


def strings(function):
    def is_string(name, item):
        return item.kind == "pointer" and item.target.name == "char" and name != "errorLog"

    return outputs(function, is_string)


def reference_counted(example):
    found = list(example.arguments.values())
    found += [item for given in found if isinstance(given, list) for item in given]
    return [item for item in found if type(item) not in (int, bool)]


@has_status
def test_a_failure_gives_none_for_each_poisoned_output(standin, function):
    example = Example(cubind, function)
    valid = [
        n for n in example.output_names() if matches(VALID_AFTER_FAILURE, f"{function.name}.{n}")
    ]

    def fail(call):
        call.poison()
        call.give(**{name: call.outputs[name] for name in valid})
        return 2

    standin.handlers[function.name] = fail
    if function.library == "nvjitlink":
        with pytest.raises(nvjitlink.nvJitLinkError) as caught:
            example()
        assert caught.value.status == 2
        return
    status, *results = example()
    assert status == 2
    given = standin.calls_of(function.name)[0].outputs
    for name, result in zip(example.output_names(), results, strict=True):
        if name in valid:
            assert example.wrong_output(name, result, given[name]) is None
        else:
            assert result is None, name


@has_status
def test_a_status_from_a_newer_library_comes_through(standin, function):
    standin.handlers[function.name] = lambda call: 12345
    try:
        status = Example(cubind, function)()[0]
    except nvjitlink.nvJitLinkError as error:
        status = error.status
    assert status == 12345
    assert status.name is None


@every_function(lambda function: outputs(function, lambda _, item: item.kind == "enum"))
def test_an_enum_value_from_a_newer_library_comes_through(standin, function):
    names = outputs(function, lambda _, item: item.kind == "enum")
    standin.give(function.name, **dict.fromkeys(names, 12345))
    example = Example(cubind, function)
    results = dict(zip(example.output_names(), example()[1:], strict=True))
    assert [(results[name], results[name].name) for name in names] == [(12345, None)] * len(names)


@every_function()
@pytest.mark.parametrize("status", [0, 1])
def test_a_call_leaks_nothing(standin, function, status):
    for length in (0, 1, HEAP_SIZED) if any(s.count for s in shapes(function).values()) else (3,):
        example = Example(cubind, function, length)

        def call(example=example):
            # Native stand-ins fill only handles, so a success can also end in PostCallError.
            with contextlib.suppress(nvjitlink.nvJitLinkError, cubind.PostCallError):
                result = example()
                # These keep their options until they are destroyed.
                if result[0] == 0 and function.name == "cuLinkCreate":
                    driver.cuLinkDestroy(result[1])
                elif result[0] == 0 and "LibraryLoad" in function.name:
                    driver.cuLibraryUnload(result[1])

        if function.name.startswith("cuLinkAdd") and status == 0:
            continue  # The link state keeps the options: see test_options.py.
        with standin.native(status) as count:
            assert_no_leak(standin, call, reference_counted(example))
            assert count() > 0


@every_function(lambda function: any(map(is_passed, shapes(function).values())))
def test_a_refused_argument_leaks_nothing(standin, function):
    example = Example(cubind, function, HEAP_SIZED if len(function.parameters) > 2 else 3)
    for name in example.arguments:
        good = example.arguments[name]
        bad = [*good[:-1], ...] if isinstance(good, list) else ...

        def call(name=name, bad=bad):
            try:
                example(**{name: bad})
            except TypeError:
                return
            raise AssertionError(f"{name} took {bad}")

        with standin.native() as count:
            assert_no_leak(standin, call, reference_counted(example), rounds=16)
            assert count() == 0 or any(s.count == "reported" for s in example.shapes.values())


@every_parameter(lambda _, shape: shape.count)
def test_a_short_list_or_buffer_leaks_nothing(standin, function, name):
    example = Example(cubind, function, HEAP_SIZED)
    short = example.arguments[name][:-1]

    def call():
        example.refuses(standin, cubind.LengthError, **{name: short})
        standin.reset()

    assert_no_leak(standin, call, [short, *reference_counted(example)], rounds=16)


@every_value(is_destroyable, per_type=True)
def test_a_dead_handle_leaks_nothing(standin, function, name):
    example = Example(cubind, function)
    example.arguments[name] = dead_handle(value_type(function, name).name)
    with standin.native() as count:
        assert_no_leak(standin, lambda: status_of(example), reference_counted(example), rounds=16)
        assert count() == 0


@pytest.mark.parametrize("leak", ["object", "malloc", "reference"])
def test_the_leak_check_sees_a_leak(standin, leak):
    kept, watched = [None] * 10_000, object()
    slots = iter(range(len(kept)))
    make = {"object": object, "malloc": lambda: bytearray(600), "reference": lambda: watched}[leak]
    with pytest.raises(AssertionError, match="kept"):
        assert_no_leak(standin, lambda: kept.__setitem__(next(slots), make()), [watched])


def assert_breach(example):
    with pytest.raises(
        cubind.PostCallError, match=f"{example.function.name}|{python_name(example.function)}"
    ):
        example()


@every_function(created)
def test_a_created_handle_must_not_be_null(standin, function):
    standin.give(function.name, **dict.fromkeys(created(function), 0))
    assert_breach(Example(cubind, function))


@pytest.mark.parametrize(
    "name", ["cuMemAlloc", "cuMemAllocManaged", "cuMemAllocPitch", "cuMemAllocAsync"]
)
def test_an_empty_allocation_may_be_null(standin, name):
    standin.give(name, dptr=0)
    example = Example(cubind, FUNCTIONS[name])
    size = next(iter(example.arguments))
    assert int(example(**{size: 0})[1]) == 0


@pytest.mark.parametrize("name", ["cuCtxGetCurrent", "cuCtxPopCurrent", "cuStreamGetGreenCtx"])
def test_a_handle_that_may_be_absent_can_be_null(standin, name):
    example = Example(cubind, FUNCTIONS[name])
    standin.give(name, **dict.fromkeys(example.output_names(), 0))
    assert int(example()[1]) == 0


@every_function(texts)
def test_text_must_end_inside_its_buffer(standin, function):
    standin.give(function.name, **dict.fromkeys(texts(function), b"x" * 8))
    assert_breach(Example(cubind, function, 8))


@every_function(lambda function: matches("nv*Log nv*GetPTX nv*LinkedPtx", function.name))
def test_text_must_end_inside_the_callers_buffer(standin, function):
    example = Example(cubind, function)
    *_, name = example.arguments
    standin.give(function.name, **{name: b"x" * len(example.arguments[name])})
    assert_breach(example)


@every_function(strings)
def test_a_returned_string_must_not_be_null(standin, function):
    standin.give(function.name, **dict.fromkeys(strings(function), 0))
    assert_breach(Example(cubind, function))


@every_function(lambda function: function.name in COUNTS_WRITTEN)
def test_a_count_of_items_written_must_fit(standin, function):
    standin.give(function.name, **{COUNTS_WRITTEN[function.name]: 4})
    assert_breach(Example(cubind, function, 3))


@every_function(lambda function: matches(QUERIES, function.name))
@pytest.mark.parametrize(("asked", "total"), [(0, 5), (3, 5), (5, 3), (3, 0)])
def test_a_query_gives_as_many_entries_as_were_asked_for(standin, function, asked, total):
    example = Example(cubind, function, asked)
    *lists, count = example.output_names()

    def answer(call):
        call.give(**{count: total})
        for name in lists:
            item = function.parameters[name].target
            if item.kind == "handle" and asked:
                call.give(**{name: [7] * min(asked, total)})

    standin.unanswered.add(function.name)
    standin.handlers[function.name] = answer
    status, *results, reported = example()
    assert (status, reported) == (0, total)
    assert [len(result) for result in results] == [asked] * len(lists)
    assert [int(node) for node in results[0]] == ([7] * total + [0] * asked)[:asked]
    assert bool(standin.calls[0].words[lists[0]]) == bool(asked)


def test_a_split_that_reports_more_groups_gives_only_those_asked_for(standin):
    standin.give("cuDevSmResourceSplitByCount", nbGroups=9)
    _, groups, count, _ = Example(cubind, FUNCTIONS["cuDevSmResourceSplitByCount"], 3)()
    assert (len(groups), count) == (3, 9)


@every_function(lambda function: matches(QUERIES, function.name))
def test_a_query_asks_for_the_total_by_default(standin, function):
    example = Example(cubind, function)
    *lists, count = example.output_names()
    standin.give(function.name, **{count: 9})
    assert example.callable(1) == (0, *[[]] * len(lists), 9)
