"""Train a BPE model from its word counts."""

from pathlib import Path

from tokmill.pipeline.train_bpe import BpeEntry, Params, output, run_stage, train_bpe


def main(params: Params, name: str) -> str:
    settings = params.entry("bpe", name, BpeEntry)
    with output(Path("data/models", name)) as out:
        return train_bpe(Path("data/counts", name), settings, out)


if __name__ == "__main__":
    run_stage(main)
