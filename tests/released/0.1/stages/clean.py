"""Filter and de-duplicate a corpus, and hold some of it out."""

from pathlib import Path

from tokmill.core.manifest import open_artifact
from tokmill.core.params import Params
from tokmill.core.stage import output, run_stage
from tokmill.corpus.clean import clean
from tokmill.corpus.rules import CleanEntry


def main(params: Params, name: str) -> str:
    entry = params.entry("corpora", name, CleanEntry)
    with output(Path("data/clean", name)) as out:
        return clean(open_artifact(Path("data/raw", name)), entry.clean, out)


if __name__ == "__main__":
    run_stage(main)
