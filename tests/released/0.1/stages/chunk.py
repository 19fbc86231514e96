"""Encode a corpus, and pack it into rows."""

from pathlib import Path

from tokmill.core.manifest import open_artifact
from tokmill.core.params import Params
from tokmill.core.stage import output, run_stage

# isort: split
from tokmill.chunks.chunk import chunk  # after core.stage, which sets NumPy up
from tokmill.chunks.settings import Chunks


def main(params: Params, name: str) -> str:
    settings = params.entry("chunks", name, Chunks)
    corpus = open_artifact(Path("data/clean", settings.corpus))
    tokenizer = open_artifact(Path("data/tokenizers", settings.tokenizer))
    with output(Path("data/chunks", name)) as out:
        return chunk(corpus, tokenizer, settings, out)


if __name__ == "__main__":
    run_stage(main)
