"""Read a corpus's sources into Parquet shards."""

from pathlib import Path

from tokmill.core.hub import pinned_commits
from tokmill.core.params import Params
from tokmill.core.stage import output, run_stage
from tokmill.corpus.fetch import fetch
from tokmill.corpus.sources import FetchEntry


def main(params: Params, name: str) -> str:
    entry = params.entry("corpora", name, FetchEntry)
    with output(Path("data/raw", name)) as out:
        return fetch(entry.sources, out, pinned_commits(Path("data/pins.json")))


if __name__ == "__main__":
    run_stage(main)
