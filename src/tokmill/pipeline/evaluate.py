"""evaluate: compare tokenizers on held-out text."""

from pathlib import Path
from typing import NamedTuple

from tokmill.core.errors import TokmillError
from tokmill.core.files import write_json, write_text
from tokmill.core.machine import library_only
from tokmill.core.manifest import Artifact, open_artifact
from tokmill.core.phrases import size
from tokmill.corpus.shards import CleanFigures
from tokmill.encode.encoder import Encoder
from tokmill.models.families import read_model
from tokmill.pipeline.console import say, say_if_slow
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params
from tokmill.pipeline.script import run_stage
from tokmill.report.figures import METRICS, CurvePoint, ReportFigures
from tokmill.report.metrics import measure
from tokmill.report.page import Compared, render_page
from tokmill.report.sample import Sample, draw_sample, size_of
from tokmill.report.settings import Evaluate, Gates

__all__ = ["Evaluate", "Params", "evaluate", "output", "run_stage"]


class Verdict(NamedTuple):
    line: str
    failures: list[str]

    def closing_line(self) -> str:
        """Call this once the report is in place: a failed gate is an error."""
        if self.failures:
            say(self.line)
            raise TokmillError(
                "a gate failed: "
                f"{'; '.join(self.failures)}\n  improve the tokenizer, or loosen the gate"
            )
        return self.line


def _compare(tokenizer: Artifact[None], sample: Sample, gates: Gates) -> Compared:
    tokenizer.verify()
    encoder = Encoder(read_model(tokenizer.folder), slow=library_only())
    say_if_slow(tokenizer.label, encoder.why_slow)
    measured = measure(encoder, sample)
    return Compared(
        encoder.model.family, encoder.library, *measured, gates.failures(measured.metrics)
    )


def evaluate(corpus_folder: Path, folders: list[Path], settings: Evaluate, out: Output) -> Verdict:
    corpus = open_artifact(corpus_folder, CleanFigures)
    tokenizers = [open_artifact(folder) for folder in folders]
    sample = draw_sample(corpus, settings.sample)
    if not sample.batches:
        holdout = f"corpora.{settings.corpus}.clean.holdout"
        setting = "sample" if corpus.figures.heldout.bytes else holdout
        raise TokmillError(f"{out.label}: there is no held-out text to compare on; raise {setting}")
    compared = {
        name: _compare(tokenizer, sample, settings.gates)
        for name, tokenizer in zip(settings.tokenizers, tokenizers, strict=True)
    }
    write_json(out.folder / METRICS, {name: each.metrics for name, each in compared.items()})
    curve = [CurvePoint(name, *point) for name, each in compared.items() for point in each.curve]
    write_json(out.folder / "curve.json", curve)
    page = render_page(out.name, corpus, sample, compared, curve, settings.gates)
    write_text(out.folder / "report.html", page)
    length = size_of(sample.batches)
    figures = ReportFigures(
        documents=sum(batch.size for batch in sample.batches),
        bytes=length,
        failed_gates={name: each.failures for name, each in compared.items() if each.failures},
        odd_tokens={name: each.tokens for name, each in compared.items()},
    )
    out.describe(settings.plain(), figures, [corpus, *tokenizers])
    values = {name: each.metrics.bytes_per_token for name, each in compared.items()}
    ranked = ", ".join(
        f"{name} {values[name]:.2f}" for name in sorted(values, key=lambda name: -values[name])
    )
    return Verdict(
        f"{out.label}: bytes per token on {size(length)} of held-out text: {ranked}; "
        "see its report.html",
        [f"{name}: {failure}" for name, each in compared.items() for failure in each.failures],
    )
