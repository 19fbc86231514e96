"""Count the words for an entry of bpe, wordpiece or extend."""

from pathlib import Path

from tokmill.core.manifest import open_artifact
from tokmill.core.params import Params
from tokmill.core.stage import output, run_stage
from tokmill.vocab.base import read_base
from tokmill.words.count import DEFAULTS, count
from tokmill.words.pipeline import Pipeline
from tokmill.words.settings import CountEntry


def main(params: Params, name: str) -> str:
    section = params.section_of(name, ("bpe", "wordpiece", "extend"))
    entry = params.entry(section, name, CountEntry)
    if section == "extend":
        default = Pipeline.of(read_base(open_artifact(Path("data/models", entry.base)), name))
    else:
        default = DEFAULTS[section]
    with output(Path("data/counts", name)) as out:
        return count(
            open_artifact(Path("data/clean", entry.words.corpus)), entry.words, default, out
        )


if __name__ == "__main__":
    run_stage(main)
