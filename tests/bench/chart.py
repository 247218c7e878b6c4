"""An SVG bar chart of a few rows, with one panel for each driver."""

from xml.sax.saxutils import escape

from rows import (
    BINDINGS,
    CORE,
    CTYPES,
    CUBIND,
    CUPY,
    FLAT_TENSORS,
    FLOOR,
    SAFE,
    TORCH,
    TRITON,
    typed_launch,
)
from targets import lookup

ROWS = (
    "get current context",
    "event record",
    "alloc and free, async",
    "launch, packed arguments",
    typed_launch(5),
    FLAT_TENSORS,
)
COLOURS = {
    FLOOR: "#3d444d",
    CUBIND: "#0969da",
    SAFE: "#6cb6ff",
    **dict.fromkeys((BINDINGS, CTYPES, CORE, CUPY, TRITON, TORCH), "#b1b8c0"),
}
MARGIN, LABEL_WIDTH, BAR_WIDTH, PANEL_WIDTH, LINE = 16, 96, 250, 420, 16


def _text(x, y, text, attributes=""):
    return f'<text x="{x:.0f}" y="{y}"{attributes}>{escape(text)}</text>'


def _times(part, row):
    times = {name: lookup(part, "rows", row, name, "ns") for name in COLOURS}
    return {name: ns for name, ns in times.items() if ns}


def _bars(left, top, times):
    start = left + LABEL_WIDTH
    for index, (name, ns) in enumerate(times.items(), 1):
        y, width = top + index * LINE, BAR_WIDTH * ns / max(times.values())
        yield _text(start - 6, y, name, ' text-anchor="end"')
        yield (
            f'<rect x="{start}" y="{y - 10}" width="{width:.1f}" height="12"'
            f' fill="{COLOURS[name]}"/>'
        )
        yield _text(start + width + 5, y, f"{ns:,.0f}")


def draw(parts):
    """None if the results hold none of the chart's rows."""
    drivers = [parts.get(name, {}) for name in ("null", "real")]
    panels = {
        MARGIN + index * PANEL_WIDTH: part
        for index, part in enumerate(p for p in drivers if any(_times(p, row) for row in ROWS))
    }
    if not panels:
        return None
    bold = ' font-weight="bold"'
    shapes = [_text(x, 26, part["driver"], bold + ' font-size="14"') for x, part in panels.items()]
    y = 52
    for row in ROWS:
        groups = {x: times for x, part in panels.items() if (times := _times(part, row))}
        for x, times in groups.items():
            shapes += [_text(x, y, row, bold), *_bars(x, y + 2, times)]
        if groups:
            y += (max(map(len, groups.values())) + 2) * LINE
    caption = "Nanoseconds; shorter is better. Each group has its own scale."
    width, height = MARGIN + len(panels) * PANEL_WIDTH, y + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12"'
            ' fill="#1f2328" role="img">',
            "<title>Time of a call in each binding</title>",
            f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
            *shapes,
            _text(MARGIN, y, caption, ' fill="#59636e"'),
            "</svg>\n",
        ]
    )
