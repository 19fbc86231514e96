"""The figures for one tokenizer."""

import math
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.spans import Texts
from tokmill.core.tasks import in_threads
from tokmill.encode import reach
from tokmill.encode.encoder import Encoder
from tokmill.encode.reach import text_tokens
from tokmill.models.bpe import Bpe
from tokmill.models.model import Model
from tokmill.report.figures import Metrics, OddToken, OddTokens
from tokmill.report.sample import Sample, size_of

RENYI_POWER = 2.5
RARE = 10  # a token seen fewer times in the training text
LISTED = 24
MUCH_TEXT = 10_000_000  # bytes; for less, this thread's warm word cache beats more threads


class Measured(NamedTuple):
    metrics: Metrics
    curve: list[tuple[int, float]]  # vocabulary size, bytes per token
    tokens: OddTokens


def renyi_efficiency(counts: Array) -> float:
    """Zouhar et al. (2023): Rényi entropy over its largest possible value for the tokens seen."""
    shares = (counts[counts > 0] / counts.sum()).tolist()
    if len(shares) < 2:
        return 0.0
    entropy = math.log2(math.fsum(share**RENYI_POWER for share in shares)) / (1 - RENYI_POWER)
    return entropy / math.log2(len(shares))


def _frequencies(encoder: Encoder, batches: list[Texts], size: int) -> Array:
    counts = np.zeros(size, np.int64)
    run = in_threads if size_of(batches) > MUCH_TEXT else map

    def tally(texts: Texts) -> Array:
        return np.bincount(encoder.encode(texts).documents.ids, minlength=size)

    for each in run(tally, batches):
        counts += each
    return counts


def _round_trips(encoder: Encoder, batch: Texts) -> int:
    decoded = encoder.library.decode_batch(encoder.encode(batch).documents.to_lists(), False)
    return sum(one == other for one, other in zip(decoded, batch.to_text(), strict=True))


def _ratio(top: float, bottom: float) -> float:
    return round(float(top / bottom), 4) if bottom else 0.0


def measure(encoder: Encoder, sample: Sample) -> Measured:
    size, batches = encoder.model.size, sample.batches
    encoder.check(batches[0], sample.where)
    by_source = {name: _frequencies(encoder, each, size) for name, each in sample.by_source.items()}
    counts = np.sum(list(by_source.values()), axis=0)
    length, tokens, unknown = size_of(batches), int(counts.sum()), encoder.model.unknown_id
    odd, unreachable, rare = _odd_tokens(encoder, _frequencies(encoder, sample.training, size))
    whole = sum(_round_trips(encoder, each) for each in batches)
    metrics = Metrics(
        vocab_size=size,
        bytes_per_token=_ratio(length, tokens),
        tokens=tokens,
        tokens_per_word=_ratio(tokens, sample.words),
        unknown_rate=0.0 if unknown is None else int(counts[unknown]) / max(1, tokens),
        round_trip=whole / sum(each.size for each in batches),
        vocab_used=_ratio(int(np.count_nonzero(counts)), size),
        renyi_efficiency=round(renyi_efficiency(counts), 4),
        unreachable_tokens=unreachable,
        rare_tokens=rare,
        by_source={
            name: _ratio(size_of(sample.by_source[name]), each.sum())
            for name, each in by_source.items()
        },
        by_script={
            name: _ratio(size_of(each), _frequencies(encoder, each, size).sum())
            for name, each in sample.by_script.items()
        },
    )
    points = [(at, _ratio(length, needed)) for at, needed in tokens_by_size(encoder.plain, counts)]
    return Measured(metrics, points, odd)


def tokens_by_size(model: Model, counts: Array) -> list[tuple[int, int]]:
    """How many tokens the text would need if the vocabulary were cut to several sizes.

    Undoing the last merge turns each of its tokens into its two parts, and so on backwards. That
    is exact if each merge makes a new token, in order of id; other models get only their own size.
    """
    tokens = int(counts.sum())
    points = [(len(counts), tokens)]
    if not isinstance(model, Bpe) or model.ignore_merges or model.is_marked:
        return points
    vocab = model.vocab
    merges = [(vocab[left], vocab[right], vocab[left + right]) for left, right in model.merges]
    table = np.array(merges, np.int64).reshape(-1, 3)
    if (np.diff(table[:, 2]) <= 0).any() or (table[:, :2].max(axis=1) >= table[:, 2]).any():
        return points
    wanted = {base << power for power in range(22) for base in (256, 320, 384, 448)}
    held = counts.tolist()
    for left, right, made in reversed(merges):
        held[left] += held[made]
        held[right] += held[made]
        tokens += held[made]
        if made in wanted:
            points.append((made, tokens))
    return points[::-1]


def _odd_tokens(encoder: Encoder, trained: Array) -> tuple[OddTokens, int, int]:
    """Some of each kind; and how many tokens in all are unreachable, and rare."""
    model, seen = encoder.model, trained.tolist()
    content = {model.ids[token]: text for token, text in text_tokens(model).items()}
    unreachable = sorted(model.ids[token] for token in reach.unreachable(encoder.plain))
    rare = [index for index in content.keys() - set(unreachable) if seen[index] < RARE]

    def listed(ids: list[int]) -> list[OddToken]:
        return [
            OddToken(i, content[i].decode(errors="backslashreplace"), len(content[i]), seen[i])
            for i in ids[:LISTED]
        ]

    odd = OddTokens(
        listed(unreachable),
        listed(sorted(rare, key=lambda index: (seen[index], -len(content[index]), index))),
        listed(sorted(content, key=lambda index: (-len(content[index]), index))),
    )
    return odd, len(unreachable), len(rare)
