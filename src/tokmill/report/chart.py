"""The chart of bytes per token by vocabulary size."""

import math
from collections.abc import Mapping

MOST_STEPS = 6  # between the lowest value and the highest
MOST_LABELS = 6  # along the sizes, so that they fit a phone
TOP, BELOW = 8, 24  # pixels above and below the plot; page.css leaves room at its sides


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


def draw_chart(
    curves: Mapping[str, Mapping[int, float]], colours: Mapping[str, str], height: int
) -> str:
    """An SVG that is as wide as its place. Only the plot stretches, so labels keep their size."""
    sizes = [size for curve in curves.values() for size in curve]
    values = [value for curve in curves.values() for value in curve.values()]
    first = min(sizes).bit_length() - 1
    last = max(first + 1, (max(sizes) - 1).bit_length())
    ticks, bottom = _ticks(min(values), max(values)), height - BELOW

    def x(size: int) -> str:
        """In percent."""
        return f"{100 * (math.log2(size) - first) / (last - first):.1f}"

    def y(value: float) -> str:
        return f"{bottom - (bottom - TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]):.1f}"

    powers = [1 << power for power in range(first, last + 1)]
    grid = [f"M{x(size)} {TOP}V{bottom}" for size in powers]
    grid += [f"M0 {y(tick)}H100" for tick in ticks]
    lines, marks = [f'<path class="grid" d="{"".join(grid)}"/>'], []
    for name, curve in curves.items():
        points = " ".join(f"{x(size)},{y(value)}" for size, value in curve.items())
        lines.append(f'<polyline class="{colours[name]}" points="{points}"/>')
        own = max(curve)
        marks.append(f'<circle class="{colours[name]}" cx="{x(own)}%" cy="{y(curve[own])}" r="4"/>')
    for size in powers[:: -math.ceil(len(powers) / MOST_LABELS)]:
        label = f"{size // 1024}k" if size >= 1024 else size
        marks.append(f'<text x="{x(size)}%" y="{height - 6}" text-anchor="middle">{label}</text>')
    marks += [f'<text x="-6" y="{y(n)}" dy="4" text-anchor="end">{n:g}</text>' for n in ticks]
    return (
        f'<svg height="{height}" role="img" aria-label="Bytes per token by vocabulary size">'
        f'<svg viewBox="0 0 100 {height}" preserveAspectRatio="none">{"".join(lines)}</svg>'
        f"{''.join(marks)}</svg>"
    )
