"""report.html: one file with no script, which needs no network and is the same on every machine."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from tokmill.core.manifest import Artifact
from tokmill.core.phrases import plural, printable, size
from tokmill.corpus.shards import EXAMPLES_FILE, CleanFigures
from tokmill.encode.passages import PASSAGES, pieces
from tokmill.report.chart import draw_chart
from tokmill.report.figures import CurvePoint, Metrics, OddTokens
from tokmill.report.metrics import RARE
from tokmill.report.sample import Sample, size_of
from tokmill.report.settings import Gates

COLOURS = ("#2563eb", "#d9480f", "#0f8a6a", "#9333ea", "#b7791f", "#db2777", "#0e7490", "#57534e")
EXCERPT_CHARS = 220
EXCERPTS = 4
FEW_DOCUMENTS = 30


class Compared(NamedTuple):
    kind: str
    library: Any
    metrics: Metrics
    curve: list[tuple[int, float]]
    tokens: OddTokens
    failures: list[str]


def _passages(sample: Sample) -> dict[str, str]:
    """Ours, and from the middle of the first sources' first long documents."""
    passages = dict(PASSAGES)
    for source, batches in list(sample.by_source.items())[:EXCERPTS]:
        texts = batches[0].to_text()
        text = next((each for each in texts if len(each) > EXCERPT_CHARS), max(texts, key=len))
        start = text.rfind("\n", 0, max(0, (len(text) - EXCERPT_CHARS) // 2)) + 1
        passages[f"From {source}"] = text[start : start + EXCERPT_CHARS]
    return passages


def _warnings(sample: Sample, compared: dict[str, Compared]) -> list[str]:
    warnings = [
        f"{name} fails a gate: {failure}."
        for name, each in compared.items()
        for failure in each.failures
    ]
    if (documents := sum(batch.size for batch in sample.batches)) < FEW_DOCUMENTS:
        warnings.append(
            f"Only {plural(documents, 'document')} held out: "
            "the figures are rough. Raise clean.holdout."
        )
    for name, each in compared.items():
        metrics = each.metrics
        if metrics.round_trip < 1:
            warnings.append(
                f"{name} does not give back the exact text of {1 - metrics.round_trip:.1%} of "
                "documents."
            )
        if metrics.unknown_rate:
            warnings.append(
                f"{name} turns text into its unknown token: {metrics.unknown_rate:.3%} of tokens."
            )
        if metrics.unreachable_tokens:
            warnings.append(
                f"{name} has {plural(metrics.unreachable_tokens, 'token')} that no text can "
                "produce."
            )
        if (share := metrics.rare_tokens / metrics.vocab_size) > 0.1:
            warnings.append(
                f"{share:.0%} of the tokens of {name} occur fewer than {RARE} times in "
                f"{size(size_of(sample.training))} of training text."
            )
    return warnings


def _share(value: float) -> str:
    """With enough digits to tell it from none, and from all."""
    if value in (0, 1):
        return f"{value:.0%}"
    return f"{value:.1%}" if 0.001 <= value <= 0.999 else f"{value:.3%}"


def render_page(
    name: str,
    corpus: Artifact[CleanFigures],
    sample: Sample,
    compared: dict[str, Compared],
    curve: list[CurvePoint],
    gates: Gates,
) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "size": size,
        "number": "{:,}".format,
        "shown": lambda text: printable(text.replace("\t", "⇥")),
        "share": _share,
    }
    colours = {each: COLOURS[index % len(COLOURS)] for index, each in enumerate(compared)}
    ranked = dict(sorted(compared.items(), key=lambda item: -item[1].metrics.bytes_per_token))
    with (corpus.folder / EXAMPLES_FILE).open("rb") as lines:
        examples = [json.loads(line) for line in lines]
    template = environment.from_string(Path(__file__).with_suffix(".html.jinja").read_text("utf-8"))
    return template.render(
        name=name,
        corpus_name=corpus.label.partition("/")[2],
        corpus=corpus.figures,
        documents=sum(batch.size for batch in sample.batches),
        length=size_of(sample.batches),
        training=size_of(sample.training),
        rare=RARE,
        tokenizers=ranked,
        colours=colours,
        gates=gates.plain(),
        chart=draw_chart(curve, colours),
        groups={
            "by_source": {key: size_of(each) for key, each in sample.by_source.items()},
            "by_script": {key: size_of(each) for key, each in sample.by_script.items()},
        },
        highest=lambda group, row: max(
            getattr(each.metrics, group)[row] for each in ranked.values()
        ),
        passages={
            title: {key: pieces(each.library, text) for key, each in ranked.items()}
            for title, text in _passages(sample).items()
        },
        examples=examples,
        warnings=_warnings(sample, ranked),
    )
