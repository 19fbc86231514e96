"""make bench: prints the tables of docs/performance.md; with --write, puts them there."""

import argparse
from pathlib import Path

from benchmarks.bench import ROOT, Bench
from benchmarks.cases import CASES
from benchmarks.results import record, table
from benchmarks.runner import LONG_SECONDS, race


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
        "--repeat-long", action="store_true", help=f"repeat the runs of over {LONG_SECONDS} s too"
    )
    parser.add_argument(
        "--skip", nargs="+", default=[], metavar="TOOL", help="such as 'tokenizers 0.23'"
    )
    parser.add_argument("--write", action="store_true", help="update the docs and their chart")
    given = parser.parse_args()
    if given.write and given.rounds < 3:
        parser.error("--write needs at least three rounds")
    given.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(given.folder.resolve(), (given.corpus or given.folder).resolve())
    for name in given.only:
        for title, entries in CASES[name](bench):
            if isinstance(entries[0], dict):  # measured by the case itself
                rows = entries
            else:
                entries = [each for each in entries if each.name not in given.skip]
                rows = race(entries, bench.folder, given.rounds, given.repeat_long)
            print(f"\n### {title}\n\n{table(rows)}", end="", flush=True)
            if given.write:
                record(title, rows)


main()
