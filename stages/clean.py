"""Filter and de-duplicate a corpus, and hold some of it out."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.clean import CleanEntry, clean, output

    entry = params.entry("corpora", name, CleanEntry)
    with output(Path("data/clean", name)) as out:
        return clean(Path("data/raw", name), entry.clean, out)


if __name__ == "__main__":
    run_stage(main)
