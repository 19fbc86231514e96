"""Fetch a tokenizer from the Hub or from a folder."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.fetch_pretrained import (
        Pretrained,
        fetch_pretrained,
        output,
        pinned_commits,
    )

    settings = params.entry("pretrained", name, Pretrained)
    with output(Path("data/models", name)) as out:
        return fetch_pretrained(settings, out, pinned_commits(Path("data/pins.json")))


if __name__ == "__main__":
    run_stage(main)
