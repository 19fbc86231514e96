"""evaluate: compare tokenizers on held-out text."""

from pathlib import Path
from typing import NamedTuple

from tokmill.core.errors import TokmillError
from tokmill.core.files import write_json
from tokmill.core.phrases import size
from tokmill.core.work.manifest import Artifact, open_artifact
from tokmill.count.sketch import sketch_of
from tokmill.documents.figures import CleanFigures
from tokmill.models.families import read_model
from tokmill.pipeline.console import say, say_if_slow, timed
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params
from tokmill.pipeline.script import run_stage
from tokmill.report.compare import Entrant, compare
from tokmill.report.comparison import Comparison
from tokmill.report.figures import CurvePoint, ReportFigures
from tokmill.report.findings import findings
from tokmill.report.sample import draw_sample, size_of
from tokmill.report.settings import Evaluate

__all__ = ["Evaluate", "Params", "evaluate", "output", "run_stage"]


class Verdict(NamedTuple):
    line: str
    failures: list[str]

    def closing_line(self) -> str:
        """Call this once the report is in place: a failed gate is an error."""
        if self.failures:
            say(timed(self.line))
            raise TokmillError(
                "a gate failed: "
                f"{'; '.join(self.failures)}\n  improve the tokenizer, or loosen the gate"
            )
        return self.line


def _entrants(
    tokenizers: dict[str, Artifact[None]],
    corpus: Artifact[CleanFigures],
    settings: Evaluate,
    out: Output,
) -> dict[str, Entrant]:
    entrants = {}
    with out.progress("load", len(tokenizers)) as advance:
        for name, artifact in tokenizers.items():
            artifact.verify()
            gates = settings.gates if name in settings.tokenizers else None
            entrants[name] = Entrant(
                read_model(artifact.folder), sketch_of(artifact, corpus), gates
            )
            advance(1)
    return entrants


def _ranked(comparison: Comparison) -> str:
    barred = comparison.overall.barred
    metrics = {name: each.measured.metrics for name, each in comparison.tokenizers.items()}
    notes = {name: f" ({why})" for name, why in barred.items()}
    return ", ".join(
        f"{name} {metrics[name].bytes_per_token:.2f}{notes.get(name, '')}"
        for name in comparison.order
    )


def evaluate(corpus_folder: Path, folders: list[Path], settings: Evaluate, out: Output) -> Verdict:
    """`folders` are those of `settings.tokenizers`; the baselines lie beside them."""
    corpus = open_artifact(corpus_folder, CleanFigures)
    named = dict(zip(settings.tokenizers, folders, strict=True))
    named |= {name: folders[0].with_name(name) for name in settings.baselines or ()}
    tokenizers = {name: open_artifact(folder) for name, folder in named.items()}
    sample = draw_sample(corpus, settings.sample)
    if not sample.batches:
        holdout = f"corpora.{settings.corpus}.clean.holdout"
        setting = "sample" if corpus.figures.heldout.bytes else holdout
        raise TokmillError(f"{out.label}: there is no held-out text to compare on; raise {setting}")
    report = compare(
        _entrants(tokenizers, corpus, settings, out),
        sample,
        out.progress,
        lambda name, why: say_if_slow(tokenizers[name].label, why),
        (settings.corpus, corpus),
    )
    report.write(out.folder, out.name)
    comparison, compared = report.comparison, report.comparison.tokenizers
    measured = {name: each.measured for name, each in compared.items()}
    curve = [CurvePoint(k, *point) for k, each in measured.items() for point in each.curve.items()]
    write_json(out.folder / "curve.json", curve)
    out.warn(*(f"{each.what}. {each.advice}" for each in findings(comparison) if each.serious))
    failed = {name: [*map(str, each.failed)] for name, each in compared.items() if each.failed}
    figures = ReportFigures(
        documents=sample.documents,
        bytes=size_of(sample.batches),
        failed_gates=failed,
        odd_tokens={name: each.tokens for name, each in measured.items()},
        too_little=comparison.too_little or None,
    )
    out.describe(settings.plain(), figures, [corpus, *tokenizers.values()])
    line = f"bytes per token on {size(figures.bytes)} of held-out text: {_ranked(comparison)}"
    if sample.parallel:
        parities = ((name, each.metrics.parity) for name, each in measured.items())
        ratios = (f"{name} {each.worst_over_best:.2f}" for name, each in parities if each)
        line += f"; the worst language over the best: {', '.join(ratios)}"
    return Verdict(
        f"{out.label}: {line}; see its report.html",
        [f"{name}: {failure}" for name, failures in failed.items() for failure in failures],
    )
