"""The chart of bytes per token by vocabulary size."""

import math

from tokmill.report.figures import CurvePoint

WIDTH, HEIGHT = 550, 322
LEFT, RIGHT, TOP, BOTTOM = 54, WIDTH - 16, 8, HEIGHT - 44  # the edges of the plot
MOST_TICKS = 7
GREY = "#78716c"


def _ticks(low: float, high: float) -> list[float]:
    """Round values that enclose a range.

    >>> _ticks(1.3, 4.1), _ticks(4, 4)
    ([1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5], [3.7, 3.8, 3.9, 4.0, 4.1, 4.2, 4.3])
    """
    if high - low < 0.01:
        low, high = low - 0.3, high + 0.3
    steps = (digit * 10.0**power for power in range(-3, 9) for digit in (1, 2, 5))
    step = next(each for each in steps if (high - low) / each < MOST_TICKS)
    return [round(n * step, 3) for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _text(x: float, y: float, content: str, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{more}>{content}</text>'


def draw_chart(curve: list[CurvePoint], colours: dict[str, str]) -> str:
    """An SVG whose layout never depends on measuring text, so not on the machine's fonts."""
    sizes, values = [each.vocab_size for each in curve], [each.bytes_per_token for each in curve]
    first = min(sizes).bit_length() - 1
    last = max(first + 1, (max(sizes) - 1).bit_length())
    ticks = _ticks(min(values), max(values))

    def x(size: int) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(size) - first) / (last - first)

    def y(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0])

    powers = [1 << power for power in range(first, last + 1)]
    grid = [f"M{x(size):.1f} {TOP}V{BOTTOM}" for size in powers]
    grid += [f"M{LEFT} {y(tick):.1f}H{RIGHT}" for tick in ticks]
    parts = [
        f'<path d="{"".join(grid)}" stroke="{GREY}" stroke-opacity="0.2"/>',
        *(_text(x(n), BOTTOM + 19, f"{n // 1024}k" if n >= 1024 else str(n)) for n in powers),
        *(_text(LEFT - 6, y(tick) + 4, f"{tick:g}", ' text-anchor="end"') for tick in ticks),
        _text((LEFT + RIGHT) / 2, HEIGHT - 6, "vocabulary size"),
        _text(-(TOP + BOTTOM) / 2, 13, "bytes per token", ' transform="rotate(-90)"'),
    ]
    for name, colour in colours.items():
        own = [each for each in curve if each.tokenizer == name]
        points = [(f"{x(each.vocab_size):.1f}", f"{y(each.bytes_per_token):.1f}") for each in own]
        line = " ".join(map(",".join, points))
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        radius = 2.5 if len(points) > 1 else 5
        parts += [f'<circle cx="{a}" cy="{b}" r="{radius}" fill="{colour}"/>' for a, b in points]
    return (
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" fill="{GREY}" font-size="13" '
        'text-anchor="middle" aria-label="Bytes per token by vocabulary size">'
        f"{''.join(parts)}</svg>"
    )
