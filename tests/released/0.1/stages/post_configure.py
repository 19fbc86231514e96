"""Make a model into a folder that AutoTokenizer loads."""

from pathlib import Path

from tokmill.core.manifest import open_artifact
from tokmill.core.params import Params
from tokmill.core.stage import output, run_stage
from tokmill.vocab.configure import Tokenizer, post_configure


def main(params: Params, name: str) -> str:
    settings = params.entry("tokenizers", name, Tokenizer)
    with output(Path("data/tokenizers", name)) as out:
        return post_configure(open_artifact(Path("data/models", settings.model)), settings, out)


if __name__ == "__main__":
    run_stage(main)
