"""Train a Unigram model from its word counts."""

from pathlib import Path

from tokmill.pipeline.train_unigram import Params, UnigramEntry, output, run_stage, train_unigram


def main(params: Params, name: str) -> str:
    settings = params.entry("unigram", name, UnigramEntry)
    with output(Path("data/models", name)) as out:
        return train_unigram(Path("data/counts", name), settings, out)


if __name__ == "__main__":
    run_stage(main)
