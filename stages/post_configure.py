"""Make a model into a folder that AutoTokenizer loads."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.post_configure import TokenizerEntry, output, post_configure

    settings = params.entry("tokenizers", name, TokenizerEntry)
    with output(Path("data/tokenizers", name)) as out:
        return post_configure(Path("data/models", settings.model), settings, out)


if __name__ == "__main__":
    run_stage(main)
