"""Read a corpus's sources into Parquet shards."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.fetch import FetchEntry, fetch, output, pinned_commits

    entry = params.entry("corpora", name, FetchEntry)
    with output(Path("data/raw", name)) as out:
        return fetch(entry.sources, out, pinned_commits(Path("data/pins.json")))


if __name__ == "__main__":
    run_stage(main)
