"""The figures for one tokenizer."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array, offsets_of
from tokmill.core.spans import Ids, Texts
from tokmill.core.unicode import class_edges, contains
from tokmill.core.work.tasks import in_background
from tokmill.count.sketch import Sketch
from tokmill.encode.encoder import Encoder
from tokmill.encode.inspection import text_tokens
from tokmill.report.figures import Interval, Metrics, OddTokens, Parity
from tokmill.report.leaks import Leaks, in_documents, in_parallel
from tokmill.report.losses import Loss, losses
from tokmill.report.ranking import Tally, extremes_interval, interval, ratio
from tokmill.report.sample import LETTERS, Sample, lengths_of
from tokmill.report.scripts import spellings, tokens_by_script
from tokmill.report.sizes import CHARTED, USUAL, Sizes
from tokmill.report.vocabulary import frequencies, look_over

Curve = dict[int, float]  # bytes per token, by vocabulary size


class Measured(NamedTuple):
    metrics: Metrics
    whole: Tally
    at_common_size: Tally | None
    by_source: dict[str, Tally]
    by_script: dict[str, Tally]
    curve: Curve
    curves: dict[str, Curve]  # by source
    tokens: OddTokens
    parallel: dict[str, Tally]  # by language
    leaks: Leaks | None  # None if its training text is not known
    parallel_leaks: Leaks | None
    has_unknown_base: bool  # extended or trimmed from a model whose training text is not known
    missing_bytes: list[int]


class _Encoded(NamedTuple):
    """Some documents."""

    ids: Ids
    tally: Tally
    losses: dict[int, Loss]


def renyi_efficiency(counts: Array, order: float = 2.5) -> float:
    """Zouhar et al. (2023): Rényi entropy over its largest possible value for the tokens seen."""
    shares = (counts[counts > 0] / counts.sum()).tolist()
    if len(shares) < 2:
        return 0.0
    entropy = math.log2(math.fsum(share**order for share in shares)) / (1 - order)
    return entropy / math.log2(len(shares))


def gini(values: Sequence[int]) -> float:
    """
    >>> gini([5, 5]), gini([0, 0, 0, 8])
    (0.0, 0.75)
    """
    ranked = sum((2 * at - len(values) + 1) * each for at, each in enumerate(sorted(values)))
    return ratio(ranked, len(values) * sum(values))


def _sums(values: Array, offsets: Array) -> Array:
    return np.diff(offsets_of(values)[offsets])


def _joined(parts: list[Ids]) -> Ids:
    lengths = np.concatenate([np.diff(each.offsets) for each in parts])
    return Ids(np.concatenate([each.ids for each in parts]), offsets_of(lengths))


def _costs(tokens: Array, unknown: Array, lost: Array) -> Array:
    """Lost text is never compression: it costs a token for each byte, as byte fallback would."""
    costs: Array = tokens + (lost - unknown).clip(0)
    return costs


def _encode(encoder: Encoder, batches: list[Texts]) -> _Encoded:
    parts = [encoder.encode(each).documents for each in batches]
    found, start = dict[int, Loss](), 0
    for batch, own in zip(batches, parts, strict=True):
        found |= {start + at: each for at, each in losses(encoder, batch, own).items()}
        start += batch.size
    ids, lost = _joined(parts), np.zeros(start, np.int64)
    lost[[*found]] = [each.bytes for each in found.values()]
    unknown = _sums(ids.ids == encoder.model.unknown_id, ids.offsets)
    costs, spaces = _costs(np.diff(ids.offsets), unknown, lost), (x.spaces for x in found.values())
    return _Encoded(ids, Tally(lengths_of(batches), costs, int(lost.sum()), sum(spaces)), found)


def _of_script(sample: Sample, name: str, tokens: Array, found: dict[int, Loss]) -> Tally:
    """`tokens`, which has no unknown ones, and `found` are by the documents of the whole sample."""
    stretches, edges = sample.by_script[name], class_edges(f"[{LETTERS[name]}]")
    every = sorted({each for loss in found.values() for each in loss.characters})
    own = {each for each in every if contains(edges, np.array(ord(each)))}
    lost = np.zeros(sample.documents, np.int64)
    for index, loss in found.items() if own else ():
        lost[index] = Loss({c: n for c, n in loss.characters.items() if c in own}, 0).bytes
    having = stretches.owners[np.diff(stretches.owners, prepend=-1) > 0]
    lengths = stretches.by_document(lengths_of(stretches.batches))
    return Tally(lengths, (tokens + lost)[having], int(lost[having].sum()), 0)


def _together(tallies: list[Tally]) -> Tally:
    lengths, costs, lost, spaces = zip(*tallies, strict=True)
    return Tally(np.concatenate(lengths), np.concatenate(costs), sum(lost), sum(spaces))


def _curve(tally: Tally, counts: Array, sizes: list[int], pieces: Array) -> Curve:
    seen = np.flatnonzero(counts)
    costs = counts[seen] @ (pieces[seen] - 1) + tally.costs.sum()
    return {size: ratio(tally.lengths.sum(), each) for size, each in zip(sizes, costs, strict=True)}


def _rounded(spread: Interval | None) -> Interval | None:
    return spread and Interval(round(spread.low, 4), round(spread.high, 4))


def _parity(tallies: dict[str, Tally]) -> Parity | None:
    if not tallies:
        return None
    tokens = {label: int(each.costs.sum()) for label, each in tallies.items()}
    costs, spread = [*tokens.values()], extremes_interval([x.costs for x in tallies.values()])
    return Parity(gini(costs), ratio(max(costs), min(costs)), tokens, _rounded(spread))


def measure(
    encoder: Encoder, sample: Sample, sizes: Sizes, common: int | None, sketch: Sketch | None
) -> Measured:
    """`common` is the size at which it is also compared with others."""
    size, unknown = encoder.model.size, encoder.model.unknown_id
    in_training = in_background(frequencies, encoder, sample.training or sample.batches)
    encoder.check(sample.batches[0], sample.where)
    wanted = sorted({*CHARTED, *USUAL, size, common or size})
    wanted = [each for each in wanted if sizes.least <= each <= size]
    pieces, counts = sizes.pieces(wanted), np.zeros(size, np.int64)
    by_source, found = dict[str, Tally](), dict[int, Loss]()
    texts = text_tokens(encoder.model)
    curves, more, in_scripts, spelled = {}, [], [], spellings(encoder.model, texts)
    for label, batches in sample.by_source.items():
        start = sum(len(each.costs) for each in by_source.values())
        ids, by_source[label], own = _encode(encoder, batches)
        found |= {start + index: each for index, each in own.items()}
        counts += (own_counts := np.bincount(ids.ids, minlength=size))
        curves[label] = _curve(by_source[label], own_counts, wanted, pieces)
        more.append(_sums(pieces[:, wanted.index(common or size)][ids.ids] - 1, ids.offsets))
        in_scripts.append(tokens_by_script(spelled, ids, sample.by_script))
    whole, tokens = _together([*by_source.values()]), int(counts.sum())
    by_script = {
        name: _of_script(sample, name, np.concatenate([each[name] for each in in_scripts]), found)
        for name in sample.by_script
    }
    vocabulary, missing = look_over(encoder, texts, in_training), encoder.model.missing_bytes
    leaks = in_documents(sketch, sample.by_source, sample.training) if sketch else None
    parallel_leaks = in_parallel(sketch, sample.parallel) if sketch and sample.parallel else None
    parallel = {label: _encode(encoder, [each]).tally for label, each in sample.parallel.items()}
    metrics = Metrics(
        vocab_size=size,
        bytes_per_token=whole.bytes_per_token,
        tokens=tokens,
        tokens_per_word=ratio(whole.costs.sum(), sample.words),
        unknown_rate=0.0 if unknown is None else int(counts[unknown]) / max(1, tokens),
        round_trip=(sample.documents - len(found)) / sample.documents,
        vocab_used=ratio(int(np.count_nonzero(counts)), size),
        renyi_efficiency=round(renyi_efficiency(counts), 4),
        unreachable_tokens=vocabulary.unreachable,
        rare_tokens=vocabulary.rare,
        by_source={label: each.bytes_per_token for label, each in by_source.items()},
        by_script={name: each.bytes_per_token for name, each in by_script.items()},
        interval=_rounded(interval(whole.lengths, whole.costs)),
        lost_rate=whole.lost_rate,
        split_character_rate=ratio(counts[vocabulary.splitting].sum(), tokens),
        trained_on=leaks.total.share if leaks else None,
        parity=_parity(parallel),
        parallel_trained_on=parallel_leaks.total.share if parallel_leaks else None,
        renyi_efficiency_2=round(renyi_efficiency(counts, 2), 4),
        missing_bytes=len(missing) or None,
    )
    return Measured(
        metrics,
        whole,
        whole._replace(costs=whole.costs + np.concatenate(more)) if common else None,
        by_source,
        by_script,
        _curve(whole, counts, wanted, pieces),
        curves,
        vocabulary.odd,
        parallel,
        leaks,
        parallel_leaks,
        bool(sketch and not sketch.whole),
        missing,
    )
