"""Train a BPE model from its word counts."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.train_bpe import BpeEntry, output, train_bpe

    settings = params.entry("bpe", name, BpeEntry)
    with output(Path("data/models", name)) as out:
        return train_bpe(Path("data/counts", name), settings, out)


if __name__ == "__main__":
    run_stage(main)
