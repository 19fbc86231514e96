"""Compare tokenizers on held-out text, and check their gates."""

from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.evaluate import Evaluate, evaluate, output

    settings = params.entry("evaluate", name, Evaluate)
    corpus = Path("data/clean", settings.corpus)
    tokenizers = [Path("data/tokenizers", each) for each in settings.tokenizers]
    with output(Path("data/reports", name)) as out:
        verdict = evaluate(corpus, tokenizers, settings, out)
    return verdict.closing_line()


if __name__ == "__main__":
    run_stage(main)
