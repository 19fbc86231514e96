"""Train a Unigram model from its word counts."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.train_unigram import UnigramEntry, output, train_unigram

    settings = params.entry("unigram", name, UnigramEntry)
    with output(Path("data/models", name)) as out:
        return train_unigram(Path("data/counts", name), settings, out)


if __name__ == "__main__":
    run_stage(main)
