"""Train a byte-level BPE model from its word counts."""

from pathlib import Path

from tokmill.core.manifest import open_artifact
from tokmill.core.params import Params
from tokmill.core.stage import output, run_stage
from tokmill.vocab.bpe import Bpe, train_bpe


def main(params: Params, name: str) -> str:
    settings = params.entry("bpe", name, Bpe)
    with output(Path("data/models", name)) as out:
        return train_bpe(open_artifact(Path("data/counts", name)), settings, out)


if __name__ == "__main__":
    run_stage(main)
