"""A report's warnings. Each says what was found, whether it matters, and what to do."""

from collections.abc import Iterator
from typing import NamedTuple

from tokmill.core.phrases import percent, plural, size, some
from tokmill.report.comparison import MAX_TRAINED, Compared, Comparison
from tokmill.report.ranking import MAX_LOST, MAX_SPACES, MIN_DOCUMENTS
from tokmill.report.sample import size_of
from tokmill.report.vocabulary import RARE

FEW_DOCUMENTS = 30
MANY_RARE = 0.1  # of the vocabulary
MANY_SPLIT = 0.1  # of the tokens in the text
UNFAIR = 1.5  # the worst language over the best
MORE_DOCUMENTS = "Give more documents, or cut long ones into several"
GATE_ADVICE = {
    "min_bytes_per_token": "Raise its vocab_size, or train it on text more like this",
    "max_unknown_rate": "Use byte-level BPE or byte fallback, or train it on more of this text",
    "min_round_trip": "Use a model over bytes, with no normalize and a split that keeps spaces",
}


class Finding(NamedTuple):
    serious: bool
    what: str
    why: str
    advice: str


def failed_gates(comparison: Comparison) -> list[Finding]:
    return [
        Finding(
            True,
            f"{name} fails a gate: {gate}",
            f"The stage fails, and make publish refuses {name}",
            f"{GATE_ADVICE[gate.name]}; or loosen {gate.name}",
        )
        for name, each in comparison.tokenizers.items()
        for gate in each.failed
    ]


def findings(comparison: Comparison) -> list[Finding]:
    """But for failed gates. The serious ones come first."""
    found = [*_of_sample(comparison)]
    for name, each in comparison.tokenizers.items():
        found += [*_of_training(name, each, comparison), *_of_losses(name, each, comparison)]
        found += _of_vocabulary(name, each, comparison)
    return sorted(found, key=lambda each: not each.serious)


def _advice(comparison: Comparison, in_project: str, without: str) -> str:
    """Without a project there is no setting to change: only the text, or the tokenizer."""
    return in_project if comparison.corpus else without


def _of_sample(comparison: Comparison) -> Iterator[Finding]:
    clean, documents = f"corpora.{comparison.corpus_name}.clean", comparison.sample.documents
    if documents < FEW_DOCUMENTS:
        yield Finding(
            documents < MIN_DOCUMENTS,
            f"The comparison rests on {plural(documents, 'document')}",
            "Other documents could give quite other figures",
            _advice(
                comparison,
                f"Raise {clean}.holdout, or cut long files up with the source's setting documents",
                MORE_DOCUMENTS,
            ),
        )
    if comparison.too_little and len(comparison.sample.by_source | comparison.too_little) > 1:
        held = " is held out" if comparison.corpus else ""
        yield Finding(
            False,
            f"Too little text{held} to judge {some(comparison.too_little, 12)}",
            "A tokenizer could serve these badly, and no figure would show it",
            _advice(
                comparison,
                f"Set or raise {clean}.holdout_min, such as 200kB, or add text to them",
                MORE_DOCUMENTS,
            ),
        )
    tokenizers = comparison.tokenizers.items()
    if unknown := [
        f"the base of {name}" if each.has_unknown_base else name
        for name, each in tokenizers
        if each.measured.metrics.trained_on is None or each.has_unknown_base
    ]:
        yield Finding(
            False,
            f"It is not known whether this text was among the training text of {some(unknown, 8)}",
            "If it was, the figures are too good; that is likely only for public text",
            "Compare on text that is not public too",
        )


def _of_training(name: str, each: Compared, comparison: Comparison) -> Iterator[Finding]:
    measured, sources = each.measured, each.seen_sources
    for trained, what, among in (
        (measured.trained, "held-out documents" if comparison.corpus else "documents", sources),
        (measured.parallel_trained, "parallel texts", {}),
    ):
        if not (trained and trained.seen):
            continue
        why = "So few hardly change its figures"
        if trained.share > MAX_TRAINED:
            why = "Its figures are too good"
        elif among:
            why = "Its figures for those sources are too good"
        shares = some((f"{percent(share)} of {label}" for label, share in among.items()), 4)
        yield Finding(
            trained.share > MAX_TRAINED or bool(among),
            f"{name} was trained on {trained.seen:,} of the {trained.checked:,} {what} that "
            "could be checked" + (f" ({shares})" if len(measured.by_source) > 1 and among else ""),
            why,
            _advice(
                comparison,
                "Compare on the corpus that it was trained from, or on other sources",
                "Compare on other text",
            ),
        )


def _of_losses(name: str, each: Compared, comparison: Comparison) -> Iterator[Finding]:
    metrics, whole = each.measured.metrics, each.measured.whole
    rows = each.measured.by_script | each.measured.by_source
    if whole.lost or metrics.unknown_rate:
        worst = max(rows, key=lambda row: rows[row].lost_rate)
        most = rows[worst].lost_rate
        where = f", and {percent(most)} of {worst}" if most > 2 * whole.lost_rate else ""
        unknown = f"; {percent(metrics.unknown_rate)} of its tokens are the unknown token"
        yield Finding(
            most > 10 * MAX_LOST or whole.lost_rate > MAX_LOST,
            f"{name} loses {percent(whole.lost_rate)} of the text{where}"
            f"{unknown if metrics.unknown_rate else ''}",
            "A model can neither read nor write what is lost. Here, each such byte is a token",
            _advice(
                comparison,
                "Use byte-level BPE or byte fallback, and strip no accents",
                "For such text, choose a tokenizer that loses none",
            ),
        )
    drops_spaces = whole.space_rate > MAX_SPACES
    if drops_spaces or (metrics.round_trip < 1 and not whole.lost and not metrics.unknown_rate):
        dropped = f", and drops {percent(whole.space_rate)} as whitespace" if drops_spaces else ""
        yield Finding(
            drops_spaces,
            f"{name} does not give back the exact text of {percent(1 - metrics.round_trip)} of "
            f"the documents{dropped}",
            "To change case, normal form or whitespace is usual for a model that reads, such as "
            "BERT, and harms one that writes text or code",
            _advice(
                comparison,
                f"For a model that writes: {GATE_ADVICE['min_round_trip'].lower()}",
                "For a model that writes, choose a tokenizer with a round trip of 100%",
            ),
        )


def _of_vocabulary(name: str, each: Compared, comparison: Comparison) -> Iterator[Finding]:
    metrics = each.measured.metrics
    if metrics.unreachable_tokens:
        yield Finding(
            False,
            f"{name} has {plural(metrics.unreachable_tokens, 'token')} that no text can produce",
            "Their embeddings are never trained, which costs a little memory and no quality",
            _advice(comparison, "Leave them, or remove them with an entry under trim", "Nothing"),
        )
    # Otherwise most tokens were learned from other text.
    is_own = comparison.corpus and each.gates is not None and not each.has_unknown_base
    training = size_of(comparison.sample.training)
    if is_own and training and (share := metrics.rare_tokens / metrics.vocab_size) > MANY_RARE:
        yield Finding(
            False,
            f"{share:.0%} of the tokens of {name} occur fewer than {RARE} times in "
            f"{size(training)} of training text",
            "This matters only if the model itself will see about so little text, or other text",
            "Then lower vocab_size, or train the tokenizer on more text",
        )
    if (metrics.split_character_rate or 0) > MANY_SPLIT:
        yield Finding(
            False,
            f"{percent(metrics.split_character_rate or 0)} of the tokens that {name} gives hold "
            "only part of a character",
            "No text is lost, but such text is long, and a model may write broken characters",
            _advice(
                comparison,
                "Raise vocab_size; or, if those scripts have their own sources, set "
                "words.temperature",
                "Choose a tokenizer that was trained on those scripts, or extend this one",
            ),
        )
    if (parity := metrics.parity) and parity.worst_over_best > UNFAIR:
        tokens = parity.tokens
        yield Finding(
            False,
            f"With {name}, {max(tokens, key=tokens.__getitem__)} needs "
            f"{parity.worst_over_best:.1f} times the tokens of "
            f"{min(tokens, key=tokens.__getitem__)} for the same text",
            "Its readers pay that much more, and fit that much less in a context",
            _advice(
                comparison,
                "If all these languages matter, train or extend with balance: parity",
                "If all these languages matter, choose a tokenizer that was trained on them all",
            ),
        )
