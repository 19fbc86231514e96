"""Count the words that a model is trained on."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.count import SECTIONS, CountEntry, count, default_rules, output, read_like

    section = params.section_of(name, SECTIONS)
    entry = params.entry(section, name, CountEntry)
    like = read_like(params, section, name, entry.like)
    default = default_rules(section, name, Path("data/models", entry.base), like)
    corpus = Path("data/clean", entry.words.corpus)
    with output(Path("data/counts", name)) as out:
        return count(corpus, entry.words, default, out, like, section)


if __name__ == "__main__":
    run_stage(main)
