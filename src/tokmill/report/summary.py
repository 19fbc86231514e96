"""A comparison as plain text, for a terminal."""

import json
from collections.abc import Iterator

from tokmill.core.phrases import percent, plural, printable, size, some, table
from tokmill.encode.inspection import TokenSpan
from tokmill.report.comparison import Comparison
from tokmill.report.differences import Difference
from tokmill.report.findings import findings
from tokmill.report.metrics import Measured
from tokmill.report.ranking import MIN_DOCUMENTS
from tokmill.report.sample import Sample, size_of
from tokmill.report.sizes import are_alike

ROWS = 12  # of a table by source or by script
TOKENS = 5  # of each kind of change
TOKEN_CHARS = 24


def extent(sample: Sample) -> str:
    found = f"{plural(sample.documents, 'document')} ({size(size_of(sample.batches))})"
    return f"{found}, a sample of {size(sum(sample.whole.values()))}" if sample.whole else found


def _estimate(measured: Measured, whole: dict[str, int]) -> str:
    """The tokens in all of the text. Source by source, since a small one is sampled more."""
    tallies = measured.by_source.items()
    costs = sum(each.costs.sum() * whole[label] / each.lengths.sum() for label, each in tallies)
    tokens = measured.metrics.tokens * costs / max(1, measured.whole.costs.sum())
    return f"{float(f'{tokens:.3g}'):,.0f}"


def _overview(comparison: Comparison) -> list[str]:
    whole = comparison.sample.whole if comparison.sample.documents >= MIN_DOCUMENTS else None
    heads = ["vocabulary", "tokens", *(["in all, about"] if whole else []), "bytes/token"]
    rows = [["tokenizer", *heads, "text lost", "round trip"]]
    for name in comparison.order:
        metrics = (measured := comparison.tokenizers[name].measured).metrics
        row = [name, f"{metrics.vocab_size:,}", f"{metrics.tokens:,}"]
        row += [_estimate(measured, whole)] if whole else []
        shares = percent(measured.whole.lost_rate), percent(metrics.round_trip)
        rows.append([*row, f"{metrics.bytes_per_token:.2f}", *shares])
    note = "The sample has more of small sources; the tokens in all weigh each by its size."
    return [*table(rows), *([note] if whole and len(whole) > 1 else [])]


def _verdict(comparison: Comparison) -> Iterator[str]:
    standing, tokenizers = comparison.overall, comparison.tokenizers
    if standing.winner and standing.second:
        pair = standing.winner, standing.second
        first, second = (tokenizers[each].measured.metrics.vocab_size for each in pair)
        kind = "larger" if first > second else "smaller"
        yield (
            f"{pair[0]} needs the fewest tokens: {percent(standing.saving)} fewer than {pair[1]}"
            + ("." if are_alike(first, second) else f", with a {kind} vocabulary.")
        )
        yield from comparison.caveats
    elif standing.second:
        yield f"No winner, since {standing.why_no_winner}."
    if standing.barred and len(tokenizers) > 1:
        yield f"Not ranked: {'; '.join(f'{name} {why}' for name, why in standing.barred.items())}."
    if any(each.measured.whole.lost for each in tokenizers.values()):
        yield "In bytes/token, each byte that is lost counts as a token."


def _breakdown(comparison: Comparison, kind: str) -> list[str]:
    """`kind` is `source` or `script`. One row alone would only repeat the overview."""
    names, tokenizers = comparison.order, comparison.tokenizers
    columns = [getattr(tokenizers[name].measured, f"by_{kind}") for name in names]
    sizes = {label: int(each.lengths.sum()) for label, each in columns[0].items()}
    rows = [[f"bytes/token by {kind}", "text", *names]]
    for label in sorted(sizes, key=lambda label: -sizes[label])[:ROWS]:
        cells = (
            f"{f'({percent(each.lost_rate)} lost) ' if each.lost else ''}{each.bytes_per_token:.2f}"
            for each in (column[label] for column in columns)
        )
        rows.append([label, size(sizes[label]), *cells])
    more = [f"and {len(sizes) - ROWS:,} more in the report"] if len(sizes) > ROWS else []
    return [*table(rows), *more] if len(sizes) > 1 else []


def _quoted(text: str) -> str:
    shown = json.dumps(text[:TOKEN_CHARS], ensure_ascii=False).replace("\\\\x", "\\x")
    return shown + "…" * (len(text) > TOKEN_CHARS)


def _cut(spans: list[TokenSpan]) -> tuple[str, str]:
    """Its text and its ids, as `tokmill show` prints them."""
    text = "│".join(each.text for each in spans).translate(str.maketrans("\n\t ", "↵⇥·"))
    return text, " ".join("+".join(map(str, each.ids)) for each in spans if each.ids)


def _difference(found: Difference) -> Iterator[str]:
    yield f"From {found.old} to {found.new}"
    tokens, *texts = found.sentences
    yield f"  {tokens}"
    for kind, changes in found.tokens.items():
        if changes.total:
            listed = (f"{_quoted(each.text)} ({each.ids})" for each in changes.first)
            yield f"    {kind}: {some(listed, TOKENS)}"
    yield from (f"  {each}" for each in texts)
    width = max(len(found.old), len(found.new))
    for number, example in enumerate(found.examples):
        yield from [""] if number else []
        for name, spans in zip((found.old, found.new), example, strict=True):
            text, ids = _cut(spans)
            yield from (f"    {name:{width}}  {text}", f"    {'':{width}}  {ids}")


def _faults(comparison: Comparison) -> Iterator[str]:
    for each in findings(comparison):
        what = each.what if each.what.endswith("...") else f"{each.what}."
        yield f"warning: {what} {each.advice}." if each.serious else f"note: {what}"


def summary(comparison: Comparison, differences: list[Difference]) -> str:
    """Whatever a terminal would obey is spelled out."""
    blocks = [
        [f"On {extent(comparison.sample)}:"],
        _overview(comparison),
        [*_verdict(comparison)],
        _breakdown(comparison, "source"),
        _breakdown(comparison, "script"),
        *([*_difference(each)] for each in differences),
        [*_faults(comparison)],
    ]
    lines = (line for block in blocks if block for line in ("", *block))
    return "\n".join(printable(each).replace("\n", "\\n") for each in lines).lstrip("\n")
