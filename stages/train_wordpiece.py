"""Train a WordPiece model from its word counts."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.train_wordpiece import WordPieceEntry, output, train_wordpiece

    settings = params.entry("wordpiece", name, WordPieceEntry)
    with output(Path("data/models", name)) as out:
        return train_wordpiece(Path("data/counts", name), settings, out)


if __name__ == "__main__":
    run_stage(main)
