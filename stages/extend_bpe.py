"""Train a BPE model further, from its word counts."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.extend_bpe import ExtendEntry, extend_bpe, output

    settings = params.entry("extend", name, ExtendEntry)
    base = Path("data/models", settings.base)
    with output(Path("data/models", name)) as out:
        return extend_bpe(base, Path("data/counts", name), settings, out)


if __name__ == "__main__":
    run_stage(main)
