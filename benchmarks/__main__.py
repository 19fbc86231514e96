"""make bench: prints the tables of docs/performance.md, and draws its chart."""

import argparse
import json
from pathlib import Path

from benchmarks.cases import CASES, ROOT, Bench
from benchmarks.runner import race

CHARTED = ("Train BPE on mixed.jsonl", "Chunk mixed.jsonl", "Chunk mixed.jsonl with a custom regex")


def draw(rows, path):
    import altair as alt

    def panel(work):
        shown = [
            each
            for each in rows
            if each["work"] == work and each["runs"] and "," not in each["tool"]
        ]
        base = alt.Chart(
            {"values": shown}, title=alt.Title(f"{work} (seconds)", anchor="start"), width=480
        ).encode(
            alt.X("seconds:Q", axis=None),
            alt.Y("tool:N", title=None).sort(
                [each["tool"] for each in sorted(shown, key=lambda each: each["seconds"])]
            ),
        )
        colour = (
            alt.when(alt.datum.tool == "tokmill")
            .then(alt.value("#2563eb"))
            .otherwise(alt.value("#b8b2ab"))
        )
        return base.mark_bar().encode(color=colour) + base.mark_text(align="left", dx=4).encode(
            alt.Text("seconds:Q", format=".1f")
        )

    alt.vconcat(*map(panel, CHARTED)).configure_view(stroke=None).configure_axis(
        domain=False, ticks=False, labelFontSize=12, labelPadding=6
    ).save(path)


def main():
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument(
        "--folder",
        type=Path,
        default=ROOT / ".tokmill/bench",
        help="for outputs and the peers; needs 20 GB",
    )
    parser.add_argument(
        "--corpus",
        type=Path,
        help="a folder with mixed.jsonl and large.jsonl; what is missing is built",
    )
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--repeat-long", action="store_true", help="repeat the runs of over 20 seconds too"
    )
    parser.add_argument(
        "--skip", nargs="+", default=[], metavar="TOOL", help="such as 'tokenizers 0.23'"
    )
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(given.folder.resolve(), (given.corpus or given.folder).resolve())
    rows = []
    for name in given.only:
        for title, entries in CASES[name](bench):
            entries = [each for each in entries if each.name not in given.skip]
            rows += race(title, entries, bench.folder, given.rounds, given.repeat_long)
            (bench.folder / "results.json").write_text(json.dumps(rows, indent=1))
    if {"train", "chunk"} <= set(given.only):
        draw(rows, bench.folder / "performance.svg")
        print(f"\nThe chart is {bench.folder / 'performance.svg'}")


main()
