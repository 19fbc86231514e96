"""Keep the tokens of a model that serve a corpus best."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.trim import TrimEntry, output, trim_model

    settings = params.entry("trim", name, TrimEntry)
    base = Path("data/models", settings.base)
    with output(Path("data/models", name)) as out:
        return trim_model(base, Path("data/counts", name), settings, out)


if __name__ == "__main__":
    run_stage(main)
