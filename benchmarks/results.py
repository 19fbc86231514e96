"""The latest figures, in results.json; and the tables and the chart that are written from them."""

import json
import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
RESULTS = Path(__file__).with_name("results.json")
CHARTED = (
    "Train BPE on mixed.jsonl",
    "Chunk mixed.jsonl with the gpt2 split",
    "Chunk mixed.jsonl with a custom regex",
)


def table(rows):
    if "tool" not in rows[0]:  # a case's own columns
        cells = [rows[0], ["---", *["--:"] * (len(rows[0]) - 1)], *(row.values() for row in rows)]
        return "".join(f"| {' | '.join(each)} |\n" for each in cells)
    has_output = any(row["output"] for row in rows)
    cells = [["tool", "seconds", "ratio", "MB", "output"], ["---", "--:", "--:", "--:", "---"]]
    for row in rows:
        figures = ["", "", ""]
        if seconds := row["seconds"]:
            shown = f"{'≈' if row['runs'] == 1 else ''}{seconds:.1f}"
            figures = [shown, f"{seconds / rows[0]['seconds']:.2f}", f"{row['megabytes']:,}"]
        cells.append([row["tool"], *figures, row["output"]])
    return "".join(f"| {' | '.join(each[: 4 + has_output])} |\n" for each in cells)


def with_tables(page, results):
    """Each table goes right below the heading that has its title."""
    for title, rows in results.items():
        heading = f"### {title}\n"
        if heading not in page:
            raise SystemExit(f"docs/performance.md has no heading {heading.strip()!r}; add it")
        old = re.search(rf"{re.escape(heading)}(\n(\|.*\n)+)?", page)
        page = f"{page[: old.start()]}{heading}\n{table(rows)}{page[old.end() :]}"
    return page


def chart(results):
    parts, top = [], 0
    for title in filter(results.get, CHARTED):
        rows = [each for each in results[title] if each["runs"] and "," not in each["tool"]]
        longest = max(each["seconds"] for each in rows)
        parts.append(f'<text x="8" y="{top + 22}" font-weight="bold">{title} (seconds)</text>')
        top += 32
        for row in sorted(rows, key=lambda each: each["seconds"]):
            width = round(420 * row["seconds"] / longest)
            colour = "#2563eb" if row["tool"] == "tokmill" else "#b8b2ab"
            parts += [
                f'<text x="160" y="{top + 13}" text-anchor="end">{escape(row["tool"])}</text>',
                f'<rect x="168" y="{top}" width="{width}" height="17" fill="{colour}"/>',
                f'<text x="{172 + width}" y="{top + 13}">{row["seconds"]:.1f}</text>',
            ]
            top += 20
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="630" height="{top + 8}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="#fff"/>'
        f"{''.join(parts)}</svg>\n"
    )


def record(title, rows):
    results = (json.loads(RESULTS.read_bytes()) if RESULTS.exists() else {}) | {title: rows}
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    page = DOCS / "performance.md"
    page.write_text(with_tables(page.read_text("utf-8"), results), "utf-8")
    (DOCS / "performance.svg").write_text(chart(results))
