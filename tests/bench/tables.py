"""Results as Markdown tables, padded so that they also read well in a terminal."""

import busy_thread
import targets
from rows import CONTESTANTS, CUBIND, FLOOR, ROWS


def _table(title, header, body, numeric=True):
    lines = [header, *body]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    right = [numeric and index > 0 for index in range(len(header))]
    columns = list(zip(widths, right, strict=True))
    lines.insert(1, ["-" * (width - 1) + (":" if flush else "-") for width, flush in columns])

    def padded(line):
        for cell, (width, flush) in zip(line, columns, strict=True):
            yield cell.rjust(width) if flush else cell.ljust(width)

    return f"### {title}\n\n" + "".join(f"| {' | '.join(padded(line))} |\n" for line in lines)


def _figure(cell, key, digits=0, scale=1):
    if not cell:
        return ""
    return "failed" if "error" in cell else f"{cell[key] * scale:,.{digits}f}"


def _quotient(top, bottom):
    return f"{top / bottom:.2f}" if top and bottom else ""


def _calls(part):
    rows = {row: part["rows"][row] for row in ROWS if part["rows"].get(row)}
    names = [name for name in CONTESTANTS if any(name in cells for cells in rows.values())]
    body = [
        [
            row,
            *(_figure(cells.get(name), "ns") for name in names),
            _quotient(*(targets.lookup(cells, name, "ns") for name in (CUBIND, FLOOR))),
        ]
        for row, cells in rows.items()
    ]
    return _table(f"Calls: {part['driver']}", ["nanoseconds", *names, "cubind / floor"], body)


def _imports(part):
    keys = "ms", "MB", "runtime ms"
    body = [[name, *(_figure(cell, key, 1) for key in keys)] for name, cell in part.items()]
    header = ["package", "driver, nvrtc and nvjitlink: ms", "resident MB", "driver and runtime: ms"]
    return _table("Importing", header, body)


def _sizes(part):
    body = [[name, _figure(cell, "MB", 2)] for name, cell in part.items()]
    return _table(
        "Installed size: all of cubind, the same six modules of its peer", ["package", "MB"], body
    )


def _compiles(part):
    header = ["package", "ms a compile", "speed-up, processes", "threads", "% of a thread asleep"]
    keys = {"ms": 0, "processes": 2, "threads": 2, "asleep": 0}
    body = [[name, *(_figure(c, *key) for key in keys.items())] for name, c in part.items()]
    return _table("NVRTC in parallel", header, body)


def _free_threaded(part):
    body = [
        [
            row,
            *(_figure(cell, key, 2, 1e-6) for key in ("one", "two")),
            _quotient(cell.get("two"), cell.get("one")),
        ]
        for row, cell in part["rows"].items()
    ]
    header = ["millions a second", "one thread", "two threads", "ratio"]
    return _table(f"Free-threaded Python {part['python']}, null driver", header, body)


def _busy_thread(part):
    keys = ["alone", *busy_thread.SWITCH_INTERVALS]
    body = [[name, *(_figure(cell, key) for key in keys)] for name, cell in part.items()]
    title = f"Beside a thread that is busy in Python: {busy_thread.ROW}, null driver"
    return _table(title, ["mean nanoseconds", *keys], body)


_PARTS = {
    "null": _calls,
    "real": _calls,
    "import": _imports,
    "size": _sizes,
    "nvrtc": _compiles,
    "free-threaded": _free_threaded,
    "gil": _busy_thread,
}


def figures(parts):
    def has_figures(part):
        return part.get("rows") or (part and not part.keys() & {"skipped", "error"})

    return [
        table(parts[name]) for name, table in _PARTS.items() if has_figures(parts.get(name, {}))
    ]


def verdicts(parts):
    body, misses = [], []
    for target in targets.evaluate(parts):
        ratio = "" if target.worst() is None else f"{target.worst():.3f}"
        bound = f"{target.relation} {target.limit:g}"
        body.append([target.measure, bound, ratio, target.verdict()])
        misses += [[target.measure, row, f"{r:.3f}"] for row, r in target.misses().items() if row]
    result = [_table("Targets", ["measure", "target", "worst ratio", "result"], body, False)]
    if misses:
        result.append(_table("Rows that miss", ["measure", "row", "ratio"], misses, False))
    return result


def machine(results):
    facts = {"parts": ", ".join(measured_parts(results))} | results["machine"] | results["versions"]
    body = [[key, str(value)] for key, value in facts.items()]
    return _table("Machine and versions", ["item", "value"], body, False)


def measured_parts(results):
    return [name for name, part in results["parts"].items() if "skipped" not in part]


def notes(tree, kind, path=()):
    """Every "error" or every "skipped" in the results, with its place."""
    for key, value in tree.items():
        if key == kind:
            yield f"{' / '.join(step for step in path if step != 'rows')}: {value}"
        elif isinstance(value, dict):
            yield from notes(value, kind, (*path, key))
