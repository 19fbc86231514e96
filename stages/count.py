"""Count the words that a model is trained on."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.count import SECTIONS, CountEntry, count, default_rules, output

    section = params.section_of(name, SECTIONS)
    entry = params.entry(section, name, CountEntry)
    default = default_rules(section, name, base=Path("data/models", entry.base))
    with output(Path("data/counts", name)) as out:
        return count(Path("data/clean", entry.words.corpus), entry.words, default, out)


if __name__ == "__main__":
    run_stage(main)
