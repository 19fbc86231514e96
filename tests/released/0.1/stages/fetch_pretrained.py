"""Fetch a tokenizer from the Hub or from a folder."""

from pathlib import Path

from tokmill.core.hub import pinned_commits
from tokmill.core.params import Params
from tokmill.core.stage import output, run_stage
from tokmill.vocab.pretrained import Pretrained, fetch_pretrained


def main(params: Params, name: str) -> str:
    settings = params.entry("pretrained", name, Pretrained)
    with output(Path("data/models", name)) as out:
        return fetch_pretrained(settings, out, pinned_commits(Path("data/pins.json")))


if __name__ == "__main__":
    run_stage(main)
