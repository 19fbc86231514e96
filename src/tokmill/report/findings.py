"""A report's warnings. Each says what was found, whether it matters, and what to do."""

from collections.abc import Iterator
from typing import NamedTuple

from tokmill.core.phrases import percent, plural, size, some
from tokmill.report.comparison import Compared, Comparison
from tokmill.report.leaks import MAX_TRAINED
from tokmill.report.ranking import MAX_LOST, MAX_SPACES, MIN_DOCUMENTS
from tokmill.report.sample import size_of
from tokmill.report.vocabulary import RARE

FEW_DOCUMENTS = 30
MANY_RARE = 0.1  # of the vocabulary
MANY_SPLIT = 0.1  # of the tokens in the text
UNFAIR = 1.5  # the worst language over the best
NEVER_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}
HELDOUT = "data/clean/NAME/heldout-*.parquet"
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
    found = [*_of_sample(comparison), *_of_unknown_training(comparison)]
    for name, each in comparison.tokenizers.items():
        found += [*_of_training(name, each, comparison), *_of_losses(name, each, comparison)]
        found += _of_vocabulary(name, each, comparison)
    return sorted(found, key=lambda each: not each.serious)


def _advice(comparison: Comparison, in_project: str, without: str) -> str:
    """Without a project there is no setting to change: only the text, or the tokenizer."""
    return in_project if comparison.corpus else without


def _of_sample(comparison: Comparison) -> Iterator[Finding]:
    sample, why = comparison.sample, "Other documents could give quite other figures"
    clean = f"corpora.{comparison.corpus_name}.clean"
    # The sample is drawn by size, so holding out more need not add a document to it.
    is_cut = comparison.corpus and sample.documents < comparison.corpus.heldout.documents
    first = "Raise sample in this entry of evaluate. If that is not enough: " if is_cut else ""
    if sample.documents < FEW_DOCUMENTS:
        more = f"Raise {clean}.holdout, or cut long files up with the source's setting documents"
        yield Finding(
            sample.documents < MIN_DOCUMENTS,
            f"The comparison rests on {plural(sample.documents, 'document')}",
            why,
            _advice(comparison, first + more, MORE_DOCUMENTS),
        )
    if comparison.too_little and len(sample.by_source | comparison.too_little) > 1:
        what = "Too little text is held out" if comparison.corpus else "There is too little text"
        more = (
            f"Set or raise {clean}.holdout_min, such as 200kB, which holds out up to a fifth of a "
            "source; cut long files up with the source's setting documents; or add text to them"
        )
        yield Finding(
            False,
            f"{what} to judge {some(comparison.too_little, 12)}",
            "A tokenizer could serve these badly, and no figure would show it",
            _advice(comparison, first + more, MORE_DOCUMENTS),
        )
    counts = {name: len(set(each.owners.tolist())) for name, each in sample.by_script.items()}
    few = [name for name, count in counts.items() if count < MIN_DOCUMENTS]
    if few and sample.documents >= MIN_DOCUMENTS:
        more = f"If they matter, give their text a source of its own, and set {clean}.holdout_min"
        yield Finding(
            False,
            f"Too few documents have {some(few, 12)} to judge by",
            why,
            _advice(comparison, first + more, "If they matter, give more documents that have them"),
        )


def _of_unknown_training(comparison: Comparison) -> Iterator[Finding]:
    tokenizers = {name: each.measured for name, each in comparison.tokenizers.items()}
    if unknown := [
        f"the base of {name}" if each.has_unknown_base else name
        for name, each in tokenizers.items()
        if not each.leaks or each.has_unknown_base
    ]:
        yield Finding(
            False,
            f"It is not known whether this text was among the training text of {some(unknown, 8)}",
            "If it was, the figures are too good. Only a project's own tokenizers can tell",
            "Compare on text that they cannot have seen",
        )
    for name, each in tokenizers.items():
        leaks, parallel = each.leaks, each.parallel_leaks
        if not leaks or (leaks.total.share or 0) > MAX_TRAINED:
            continue
        doubts = [label for label, found in leaks.by_label.items() if found.is_in_doubt]
        if leaks.total.is_in_doubt:
            doubts = ["this text"]
        elif parallel and parallel.total.is_in_doubt:
            doubts.insert(0, "the parallel text")
        if doubts:
            yield Finding(
                False,
                f"It is not known whether {name} was trained on {some(doubts, 8)}",
                "Its sketch of its training text tells too little about texts so short or so few, "
                "or is from release 0.2. If it was, those figures are too good",
                "Make sure that its corpus has none of that text, or compare on more",
            )


def _of_training(name: str, each: Compared, comparison: Comparison) -> Iterator[Finding]:
    measured, sources = each.measured, each.seen_sources
    elsewhere = "Compare on the corpus that it was trained from, or on other sources"
    for leaks, what, among, advice in (
        (
            measured.leaks,
            "held-out documents" if comparison.corpus else "documents",
            sources,
            elsewhere,
        ),
        (
            measured.parallel_leaks,
            "parallel texts",
            {},
            "Take the parallel text out of its corpus, or use other parallel text",
        ),
    ):
        if not (leaks and leaks.total.seen):
            continue
        trained, why = leaks.total, "So few hardly change its figures"
        if is_much := (trained.share or 0) > MAX_TRAINED:
            why = "Its figures are too good"
        elif among:
            why = "Its figures for those sources are too good"
        elif trained.is_in_doubt:
            why = "Those are few, but there may be more"
        shares = some((f"{percent(share)} of {label}" for label, share in among.items()), 4)
        yield Finding(
            is_much or bool(among),
            f"{name} was trained on {trained.seen:,} of the {trained.checked:,} {what} that "
            "could be checked"
            + (f" ({shares})" if len(measured.by_source) > 1 and among else "")
            + (", as their parts show" if trained.by_parts else ""),
            why,
            _advice(comparison, advice, f"Compare on other text, such as its project's {HELDOUT}"),
        )


def _of_losses(name: str, each: Compared, comparison: Comparison) -> Iterator[Finding]:
    metrics, whole = each.measured.metrics, each.measured.whole
    rows = each.measured.by_script | each.measured.by_source
    if whole.lost or metrics.unknown_rate:
        most = max(each.lost_rate for each in rows.values())
        worse = [row for row in rows if rows[row].lost_rate > 2 * whole.lost_rate]
        worst = max(worse, key=lambda row: rows[row].lost, default=None)
        where = "" if worst is None else f", and {percent(rows[worst].lost_rate)} of {worst}"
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
            f"{name} changes the text of {percent(1 - metrics.round_trip)} of the documents"
            + dropped,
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
    if missing := each.measured.missing_bytes:
        occurring = [f"0x{byte:02X}" for byte in missing if byte not in NEVER_IN_UTF8]
        yield Finding(
            False,
            f"{name} has no token for {len(missing)} of the 256 bytes"
            + (
                f", of which text can hold {len(occurring)}: {some(occurring, 8)}"
                if occurring
                else ""
            ),
            "Such a byte is lost from any text that has it"
            if occurring
            else "UTF-8 has none of them",
            _advice(
                comparison,
                "If your text may have them, extend it with add_missing_bytes: true",
                "If your text may have them, call tokmill.extend with add_missing_bytes=True",
            )
            if occurring
            else "Nothing",
        )
    if metrics.unreachable_tokens:
        yield Finding(
            False,
            f"{name} has {plural(metrics.unreachable_tokens, 'token')} that no text can produce",
            "Their embeddings are never trained, which costs a little memory and no quality",
            _advice(comparison, "Leave them, or remove them with an entry under trim", "Nothing"),
        )
    # Otherwise most tokens were learned from other text.
    is_own = comparison.corpus and each.gates is not None and not each.measured.has_unknown_base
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
