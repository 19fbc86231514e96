"""evaluate: compare tokenizers on held-out text."""

from typing import NamedTuple

from tokmill.core.console import say, size
from tokmill.core.errors import TokmillError
from tokmill.core.files import write_json, write_text
from tokmill.core.manifest import Artifact, verify, write_manifest
from tokmill.core.stage import Output
from tokmill.report.metrics import measure
from tokmill.report.page import Compared, render_page
from tokmill.report.sample import draw_sample, size_of
from tokmill.report.settings import Evaluate
from tokmill.vocab.encoder import Encoder
from tokmill.vocab.spec import read_spec
from tokmill.words.splitter import slow_notice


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


def evaluate(
    corpus: Artifact, tokenizers: list[Artifact], settings: Evaluate, out: Output
) -> Verdict:
    sample = draw_sample(corpus, settings.sample)
    if not sample.batches:
        setting = (
            "sample"
            if corpus.manifest["heldout"]["bytes"]
            else f"corpora.{settings.corpus}.clean.holdout"
        )
        raise TokmillError(f"{out.label}: there is no held-out text to compare on; raise {setting}")
    compared = {}
    for name, tokenizer in zip(settings.tokenizers, tokenizers, strict=True):
        verify(tokenizer)
        encoder = Encoder(read_spec(tokenizer.folder))
        if encoder.why_slow:
            say(slow_notice(tokenizer.label, encoder.why_slow))
        measured = measure(encoder, sample)
        compared[name] = Compared(
            tokenizer.manifest["type"],
            encoder.library,
            *measured,
            settings.gates.failures(measured.metrics),
        )

    write_json(out.folder / "metrics.json", {name: each.metrics for name, each in compared.items()})
    curve = [
        {"tokenizer": name, "vocab_size": vocab_size, "bytes_per_token": value}
        for name, each in compared.items()
        for vocab_size, value in each.curve
    ]
    write_json(out.folder / "curve.json", curve)
    write_text(
        out.folder / "report.html",
        render_page(out.name, corpus, sample, compared, curve, settings.gates),
    )
    length = size_of(sample.batches)
    figures = {
        "documents": sum(batch.size for batch in sample.batches),
        "bytes": length,
        "failed_gates": {name: each.failures for name, each in compared.items() if each.failures},
        "odd_tokens": {name: each.tokens for name, each in compared.items()},
    }
    write_manifest(out.folder, out.label, settings.plain(), figures, inputs=[corpus, *tokenizers])
    values = {name: each.metrics["bytes_per_token"] for name, each in compared.items()}
    ranked = ", ".join(
        f"{name} {values[name]:.2f}" for name in sorted(values, key=lambda name: -values[name])
    )
    return Verdict(
        f"{out.label}: bytes per token on {size(length)} of held-out text: {ranked}; "
        "see its report.html",
        [f"{name}: {failure}" for name, each in compared.items() for failure in each.failures],
    )
