"""The chart of bytes per token by vocabulary size.

Curves often coincide. So each is drawn whole, and then again in dashes that fall into the gaps of
all the others: alone it looks solid, and together they are striped. Dots at one place become rings.
"""

import math
from collections.abc import Mapping
from html import escape

MOST_STEPS = 6  # between the lowest value and the highest
MOST_LABELS = 6  # along the sizes, so that they fit a phone
TOP, BELOW = 8, 24  # pixels above and below the plot; page.css leaves room at its sides
DASH = 7  # pixels
DOT, RING = 4, 3  # a dot's radius, and what it grows by to show round another


def _ticks(low: float, high: float) -> list[float]:
    """Round values that enclose a range.

    >>> _ticks(1.3, 4.1), _ticks(4, 4)
    ([1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5], [3.6, 3.8, 4.0, 4.2, 4.4])
    """
    if high - low < 0.01:
        low, high = low - 0.35, high + 0.35
    steps = (digit * 10.0**power for power in range(-3, 9) for digit in (1, 2, 5))
    step = next(each for each in steps if (high - low) / each < MOST_STEPS)
    return [round(n * step, 3) for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _dots(places: Mapping[str, tuple[float, float]], colours: Mapping[str, str]) -> list[str]:
    """A place is in percent and pixels. A percent is two pixels or more."""
    hollow = list(colours)[len(set(colours.values())) :]  # as in parts.jinja
    radii: dict[str, int] = {}
    for name, (x, y) in places.items():
        near = (n for n in radii if math.hypot(2 * (x - places[n][0]), y - places[n][1]) < DOT)
        radii[name] = max((radii[each] + RING for each in near), default=DOT)
    return [
        f'<circle class="{colours[name]}{" hollow" * (name in hollow)}" r="{radii[name]}" '
        f'cx="{places[name][0]}%" cy="{places[name][1]}"><title>{escape(name)}</title></circle>'
        for name in sorted(radii, key=radii.__getitem__, reverse=True)
    ]


def draw_chart(
    curves: Mapping[str, Mapping[int, float]], colours: Mapping[str, str], height: int
) -> str:
    """An SVG that is as wide as its place. Only the plot stretches, so labels keep their size."""
    sizes = [size for curve in curves.values() for size in curve]
    values = [value for curve in curves.values() for value in curve.values()]
    first = min(sizes).bit_length() - 1
    last = max(first + 1, (max(sizes) - 1).bit_length())
    ticks, bottom = _ticks(min(values), max(values)), height - BELOW

    def x(size: int) -> float:
        """In percent."""
        return round(100 * (math.log2(size) - first) / (last - first), 1)

    def y(value: float) -> float:
        return round(bottom - (bottom - TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    powers = [1 << power for power in range(first, last + 1)]
    grid = [f"M{x(size)} {TOP}V{bottom}" for size in powers]
    grid += [f"M0 {y(tick)}H100" for tick in ticks]
    lines, dashes = [f'<path class="grid" d="{"".join(grid)}"/>'], []
    cut = [name for name, curve in curves.items() if len(curve) > 1]
    for turn, name in enumerate(cut):
        points = " ".join(f"{x(size)},{y(value)}" for size, value in curves[name].items())
        line = f'<polyline class="{colours[name]}" points="{points}"'
        lines.append(f"{line}/>")
        pattern = f"0 {DASH * turn} {DASH} {DASH * (len(cut) - turn - 1)}"
        dashes.append(f'{line} stroke-dasharray="{pattern}"/>')
    marks = _dots({name: (x(max(c)), y(c[max(c)])) for name, c in curves.items()}, colours)
    for size in powers[:: -math.ceil(len(powers) / MOST_LABELS)]:
        label = f"{size // 1024}k" if size >= 1024 else size
        marks.append(f'<text x="{x(size)}%" y="{height - 6}" text-anchor="middle">{label}</text>')
    marks += [f'<text x="-6" y="{y(n)}" dy="4" text-anchor="end">{n:g}</text>' for n in ticks]
    return (
        f'<svg height="{height}" role="img" aria-label="Bytes per token by vocabulary size">'
        f'<svg viewBox="0 0 100 {height}" preserveAspectRatio="none">'
        f"{''.join(lines + dashes)}</svg>{''.join(marks)}</svg>"
    )
