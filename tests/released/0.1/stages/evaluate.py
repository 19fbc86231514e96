"""Compare tokenizers on held-out text, and check their gates."""

from pathlib import Path

from tokmill.core.manifest import open_artifact
from tokmill.core.params import Params
from tokmill.core.stage import output, run_stage
from tokmill.report.evaluate import evaluate
from tokmill.report.settings import Evaluate


def main(params: Params, name: str) -> str:
    settings = params.entry("evaluate", name, Evaluate)
    corpus = open_artifact(Path("data/clean", settings.corpus))
    tokenizers = [open_artifact(Path("data/tokenizers", each)) for each in settings.tokenizers]
    with output(Path("data/reports", name)) as out:
        verdict = evaluate(corpus, tokenizers, settings, out)
    return verdict.closing_line()


if __name__ == "__main__":
    run_stage(main)
