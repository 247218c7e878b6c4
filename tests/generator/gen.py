"""Runs cubind-gen as a user does."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from described import LIBRARIES, find_header

ROOT = Path(__file__).resolve().parents[2]
GENERATOR = os.environ["CUBIND_GEN"]
TOOLKIT = Path(os.environ["CUBIND_TOOLKIT"])
MANIFESTS = ROOT / "generated" / "api"
REQUIRED_HEADERS = ("cuda.h", "nvrtc.h", "nvJitLink.h")
HEADERS = [
    name
    for library in LIBRARIES.values()
    for name in (*library.headers, *filter(find_header, library.words["compare"]))
]
RELEASES = sorted(
    (path.stem for path in MANIFESTS.glob("*.txt")),
    key=lambda release: [int(number) for number in release.split(".")],
)


def run(*arguments, program=GENERATOR, env=None, **options):
    return subprocess.run(
        [program, *arguments],
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=120,
        **options,
    )


def output(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_refused(result, where, message):
    """`where` is the start of the location: a path, with or without a line."""
    assert result.returncode == 2, result.stderr
    assert result.stdout == ""
    pattern = rf"^{re.escape(str(where))}(:\d+)*: error: .*{message}"
    assert re.search(pattern, result.stderr, re.MULTILINE), result.stderr


def write_header(folder, text):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "api.h").write_text(text + "\n", encoding="utf-8")
    return folder


def run_api(folder, text):
    return run("api", "--include", write_header(folder, text), "--header", "api.h")


def manifest_of(folder, text):
    return output("api", "--include", write_header(folder, text), "--header", "api.h")


def findings(old, new, *options):
    report = output("diff", old, new, "--format", "json", "--fail-on", "never", *options)
    return json.loads(report)["findings"]


def findings_between(folder, old, new):
    folders = write_header(folder / "old", old), write_header(folder / "new", new)
    return findings(*folders, "--header", "api.h")


def path_of(finding):
    return ".".join(filter(None, (finding["name"], finding["part"])))


def summarize(found):
    return sorted(f"{finding['rule']} {path_of(finding)}" for finding in found)


def without_locations(found):
    def declaration(side):
        return side and side["declaration"]

    return [{**f, "old": declaration(f["old"]), "new": declaration(f["new"])} for f in found]


def real_header(name, root=TOOLKIT):
    return next(root.glob(f"nvidia/*/include/{name}"))


@cache
def with_includes(names):
    """Those headers, and all that they include from the toolkit."""
    found = list(names)
    for name in found:
        included = re.findall(r'#\s*include\s*["<](.+)[">]', find_header(name).read_text("latin-1"))
        beside = [f"{Path(name).parent}/{other}".removeprefix("./") for other in included]
        found += sorted({other for other in included + beside if find_header(other)} - set(found))
    return found


def copy_headers(folder, change=lambda content: content, names=HEADERS):
    for name in with_includes(tuple(names)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(change(real_header(name).read_bytes()))
    return folder


@cache
def toolkit_of(release):
    return Path(output(ROOT / "scripts" / "toolkit.py", release, program=sys.executable).strip())


def edit_header(path, old, new):
    """White space in `old` stands for any."""
    pattern = r"\s*".join(map(re.escape, old.split()))
    text, count = re.subn(pattern, lambda _: new, path.read_text(), count=1)
    assert count == 1, f"{old} is not in {path}"
    path.write_text(text)


def read_tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def run_generate(headers, out, *arguments, **options):
    return run("generate", "--include", headers, "--out", out, *arguments, **options)


def generated_tree(headers, out, *arguments, **options):
    result = run_generate(headers, out, "--strict", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return read_tree(out)


def binds(tree, name):
    """Whether the generated C has the name as a string, as it does for all that Python sees."""
    string = re.compile(rf'"{re.escape(name)}(\\0)?"'.encode())
    return any(string.search(text) for path, text in tree.items() if path.endswith(".c"))


def check_syntax(sources, *flags):
    compiler = os.environ.get("CC", "cc").split()
    subprocess.run([*compiler, "-std=c11", "-fsyntax-only", *flags, *sources], check=True)


def assert_console_examples(page, folder):
    """Runs a page's `$` lines. Three dots stand for any text, and alone on a line for any lines."""
    text = (ROOT / "docs" / page).read_text()
    blocks = "".join(re.findall(r"^```console\n(.*?)^```$", text, re.MULTILINE | re.DOTALL))
    examples = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", blocks, re.MULTILINE)
    assert examples
    variables = {"PATH": f"{Path(GENERATOR).parent}:{os.environ['PATH']}", "TOOLKIT": str(TOOLKIT)}
    for command, shown in examples:
        result = run("-c", f"exec 2>&1; {command}", program="sh", cwd=folder, env=variables)
        pattern = "".join(
            r"(.*\n)*" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n"
            for line in shown.splitlines()
        )
        assert re.fullmatch(pattern, result.stdout), result.stdout
        fails = re.search(r"error:|^break |which is later", shown, re.MULTILINE)
        assert result.returncode == bool(fails)
