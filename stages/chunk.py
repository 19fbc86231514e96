"""Encode a corpus, and pack it into rows."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.chunk import Chunks, chunk, output

    settings = params.entry("chunks", name, Chunks)
    corpus = Path("data/clean", settings.corpus)
    tokenizer = Path("data/tokenizers", settings.tokenizer)
    with output(Path("data/chunks", name)) as out:
        return chunk(corpus, tokenizer, settings, out)


if __name__ == "__main__":
    run_stage(main)
