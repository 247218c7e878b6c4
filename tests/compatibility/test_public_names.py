"""Every name, keyword and value of an earlier release of cubind is still there."""

import importlib
import re
from pathlib import Path

import pytest

from cubind import driver
from public_names import attributes, parameters, read

MAJOR, MINOR = driver.CUDA_VERSION // 1000, driver.CUDA_VERSION % 1000 // 10
RECORDED = sorted((Path(__file__).parent / "fixtures").iterdir())
UNPLACED = re.compile("unexpected keyword|invalid keyword|no keyword")


def takes_keyword(function, keyword):
    """An alias is in no signature. The value fits no parameter, so nothing is called."""
    with pytest.raises(TypeError) as caught:
        function(**{keyword: ...})
    return not UNPLACED.search(str(caught.value))


def function_breaks(function, old):
    new = parameters(function)
    breaks = [f"needs {name}" for name in new[len(old) :] if name[-1] != "=" and name[0] != "*"]
    for position, spelling in enumerate(old):
        name, now = spelling.rstrip("="), new[position] if position < len(new) else None
        if now is None or spelling.endswith("=") and not now.endswith("="):
            breaks.append(f"has lost {spelling}")
        elif now.rstrip("=") != name:
            moved = name in [other.rstrip("=") for other in new]
            if moved or not takes_keyword(function, name):
                breaks.append(f"has {now} in place of {name}")
    return breaks


def breaks(module, name, description):
    if name not in module.__all__:
        return ["is gone"]
    thing = getattr(module, name)
    if description.startswith("("):
        return function_breaks(thing, description.strip("()").split())
    if description.startswith(":"):
        present = {form for word in attributes(thing) for form in (word, word.partition("=")[0])}
        return [f"has lost {word}" for word in description.split()[1:] if word not in present]
    return [] if description in ("=", f"= {thing!r}") else [f"is {thing!r}"]


def without_values(description):
    return (
        description if description.startswith("(") else re.sub(r"=-?\d+|(?<==) .*", "", description)
    )


@pytest.mark.parametrize("folder", RECORDED, ids=lambda folder: folder.name)
def test_every_released_name_still_works(folder):
    recorded = read(folder / "names.txt", *folder.glob(f"names-cuda{MAJOR}.txt"))
    version = recorded.pop(("cubind.driver", "CUDA_VERSION"))
    if version != f"= {driver.CUDA_VERSION}":
        if int(version[2:]) > driver.CUDA_VERSION:
            pytest.skip(f"CUDA {MAJOR}.{MINOR} is older than the release that was recorded")
        # NVIDIA changes some values with each release, such as that of a last enumerator.
        recorded = {key: without_values(text) for key, text in recorded.items()}
    assert len(recorded) > (1900 if MAJOR == 12 else 2000)
    found = [
        f"{module}.{name} {problem}"
        for (module, name), description in recorded.items()
        for problem in breaks(importlib.import_module(module), name, description)
    ]
    assert found == []


@pytest.mark.parametrize(
    ("name", "description", "expected"),
    [
        ("cuNothing", "()", "is gone"),
        ("cuInit", "()", "needs Flags"),
        ("cuInit", "(Flags more)", "has lost more"),
        ("cuInit", "(Flags=)", "has lost Flags="),
        ("cuInit", "(options)", "has Flags in place of options"),
        ("cuMemcpyDtoD", "(srcDevice dstDevice ByteCount)", "has dstDevice in place of srcDevice"),
        ("CUoffset3D", ": w", "has lost w"),
        ("CUresult", ": CUDA_SUCCESS=1", "has lost CUDA_SUCCESS=1"),
        ("CU_STREAM_LEGACY", "= 7", "is 1"),
    ],
)
def test_a_break_is_found(name, description, expected):
    assert expected in breaks(driver, name, description)


def test_an_alias_is_no_break():
    assert breaks(driver, "cuDeviceGetName", "(len dev)") == []
