"""Train a BPE model further, from its word counts."""

from pathlib import Path

from tokmill.core.manifest import open_artifact
from tokmill.core.params import Params
from tokmill.core.stage import output, run_stage
from tokmill.vocab.extend import Extend, extend_bpe


def main(params: Params, name: str) -> str:
    settings = params.entry("extend", name, Extend)
    base = open_artifact(Path("data/models", settings.base))
    with output(Path("data/models", name)) as out:
        return extend_bpe(base, open_artifact(Path("data/counts", name)), settings, out)


if __name__ == "__main__":
    run_stage(main)
