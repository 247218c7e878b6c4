"""Results as Markdown tables, padded so that they also read well in a terminal."""

import statistics
import textwrap

import busy_thread
import targets
import turns
from rows import BINDINGS, CONTESTANTS, CUBIND, FLAT_TENSORS, FLOOR, ROWS, SAFE, V2, typed_launch

WORST = 3
_HEADLINE = {
    "event record, binding alone": ("null", "event record"),
    "launch with 5 typed arguments, binding alone": ("null", typed_launch(5)),
    "launch on the GPU, with three PyTorch tensors": ("real", FLAT_TENSORS),
}


def _table(title, header, body, numeric=True):
    lines = [header, *body]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    right = [numeric and index > 0 for index in range(len(header))]
    columns = list(zip(widths, right, strict=True))
    lines.insert(1, ["-" * (width - 1) + (":" if flush else "-") for width, flush in columns])

    def padded(line):
        for cell, (width, flush) in zip(line, columns, strict=True):
            yield cell.rjust(width) if flush else cell.ljust(width)

    heading = f"### {title}\n\n" if title else ""
    return heading + "".join(f"| {' | '.join(padded(line))} |\n" for line in lines)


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
        "Installed size: all of cubind, the same modules of its peer", ["package", "MB"], body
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


def _worst(title, rows):
    """The rows where each layer does worst beside the peer, and how all rows are spread."""
    ratios = {layer: of for layer in turns.LAYERS if (of := turns.over_peer(rows, layer))}
    chosen = {row for of in ratios.values() for row in sorted(of, key=of.get)[-WORST:]}
    body = [
        [
            row,
            *(
                f"{rows[row][name]:,.0f}" if name in rows[row] else ""
                for name in (*ratios, BINDINGS)
            ),
            *(_quotient(of.get(row), 1) for of in ratios.values()),
        ]
        for row in sorted(chosen, key=lambda row: -max(of.get(row, 0) for of in ratios.values()))
    ]
    summaries = {
        "9 rows in 10 are below": lambda values: statistics.quantiles(values, n=10)[-1],
        "median": statistics.median,
        "1 row in 10 is below": lambda values: statistics.quantiles(values, n=10)[0],
        f"geometric mean of {len(rows)} rows": statistics.geometric_mean,
    }
    blanks = [""] * (len(ratios) + 1)
    body += [
        [f"*{label}*", *blanks, *(f"{summary(of.values()):.2f}" for of in ratios.values())]
        for label, summary in summaries.items()
    ]
    header = ["nanoseconds, worst first", *ratios, BINDINGS, *(f"{of} / peer" for of in ratios)]
    return _table(title, header, body)


def _queued(part):
    body = [
        [row, _figure(c, "ours"), _figure(c, "baseline"), _quotient(c["ours"], c["baseline"])]
        for row, c in part.items()
        if "error" not in c
    ]
    header = ["nanoseconds a launch or a batch", SAFE, "baseline", "ratio"]
    return _table("Queued work on the GPU", header, body)


def _scaling(part):
    growth = targets.growth(part)
    body = [
        [
            row,
            *(_figure(part["rows"][row], key, 1) for key in ("few", "many")),
            f"{growth[row]:.2f}",
        ]
        for row in sorted(growth, key=growth.get, reverse=True)[:WORST]
    ]
    header = ["nanoseconds an item", "of 100", f"of {part['many']:,}", "ratio"]
    note = "A collection takes {graph:.0f} ns for each live graph, and {list:.0f} for each list.\n"
    return f"{_table('Scaling: the worst rows', header, body)}\n{note.format(**part['collection'])}"


def _processes(part):
    body = [
        [name, _figure(cell, "ms", 1), _quotient(cell["ms"], part[BINDINGS]["ms"])]
        for name, cell in part.items()
    ]
    return _table("A whole process that calls NVRTC once", ["program", "ms", "ratio"], body)


_PARTS = {
    "functions": lambda part: _worst("Every function, null libraries", part["rows"]),
    "arguments": lambda part: _worst("Kinds of argument, null driver", part["rows"]),
    "nvml": lambda part: _worst("Every function of NVML, null library", part["rows"]),
    "scaling": _scaling,
    "process": _processes,
    "null": _calls,
    "real": _calls,
    "queued": _queued,
    "import": _imports,
    "size": _sizes,
    "nvrtc": _compiles,
    "free-threaded": _free_threaded,
    "gil": _busy_thread,
}


def figures(parts):
    def has_figures(part):
        return part.get("rows") or (
            part and "rows" not in part and not part.keys() & {"skipped", "error"}
        )

    return [
        table(parts[name]) for name, table in _PARTS.items() if has_figures(parts.get(name, {}))
    ]


def verdicts(parts):
    body, misses = [], []
    for target in targets.evaluate(parts):
        if target.worst() is None:
            continue
        ratio = f"{target.worst():.3f}"
        bound = f"{target.relation} {target.limit:g}"
        body.append([target.measure, bound, ratio, target.verdict()])
        misses += [[target.measure, row, f"{r:.3f}"] for row, r in target.misses().items() if row]
    result = [_table("Targets", ["measure", "target", "worst ratio", "result"], body, False)]
    if misses:
        result.append(_table("Rows that miss", ["measure", "row", "ratio"], misses, False))
    return result


def misses(parts):
    judged = [target for target in targets.evaluate(parts) if target.worst() is not None]
    body = [
        [
            target.measure,
            f"{target.relation} {target.limit:g}",
            f"{target.worst():.2f}",
            f"{len(target.misses())} of {len(target.ratios)}" if "" not in target.ratios else "",
            next(row for row, ratio in target.ratios.items() if ratio == target.worst()),
        ]
        for target in judged
        if target.misses()
    ]
    title = f"Targets: {len(judged) - len(body)} are met, and {len(body)} missed"
    return _table(title, ["missed", "target", "worst ratio", "rows", "worst row"], body, False)


def headline(parts):
    """The README's table."""
    names = CUBIND, SAFE, BINDINGS, V2, FLOOR
    body = [
        [label, *(_figure(cells.get(name), "ns") for name in names)]
        for label, (part, row) in _HEADLINE.items()
        if (cells := targets.lookup(parts, part, "rows", row))
    ]
    header = ["nanoseconds", CUBIND, SAFE, BINDINGS, "its private `_v2`", "unchecked C"]
    means = [
        statistics.geometric_mean(turns.over_peer(parts["functions"]["rows"], layer).values())
        for layer in turns.LAYERS
    ]
    count, process = len(parts["functions"]["rows"]), parts["process"]
    text = (
        f"Over {count} functions, a call takes {means[0]:.2f} of the time "
        f"of `{BINDINGS}` in the geometric mean, and {means[1]:.2f} in `{SAFE}`. A process that "
        f"calls NVRTC once takes {process[CUBIND]['ms']:.0f} ms, against "
        f"{process[BINDINGS]['ms']:.0f} ms."
    )
    return [_table(None, header, body), _paragraph(text)]


def _paragraph(text):
    return textwrap.fill(text, 110, break_on_hyphens=False) + "\n"


def machine(results):
    facts = results["machine"] | results["versions"]
    text = "; ".join(f"{key}: {value}" for key, value in facts.items())
    return _paragraph(f"Measured with {text}.")


def measured_parts(results):
    return [name for name, part in results["parts"].items() if "skipped" not in part]


def notes(tree, kind, path=()):
    """Every "error" or every "skipped" in the results, with its place."""
    for key, value in tree.items():
        if key == kind:
            yield f"{' / '.join(step for step in path if step != 'rows')}: {value}"
        elif isinstance(value, dict):
            yield from notes(value, kind, (*path, key))
