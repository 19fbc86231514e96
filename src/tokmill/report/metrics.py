"""The figures for one tokenizer. docs/evaluate.md defines each."""

import math
from typing import NamedTuple

import numpy as np

from tokmill.core.arrays import Array
from tokmill.core.manifest import Json
from tokmill.report.sample import Sample, size_of
from tokmill.vocab.encoder import Encoder
from tokmill.vocab.spec import id_count, is_byte_level_bpe, token_ids, unknown_id
from tokmill.vocab.word_models import word_model
from tokmill.words.pattern import UnsupportedError
from tokmill.words.pipeline import unspell
from tokmill.words.spans import Spans

RENYI_POWER = 2.5
RARE = 10  # a token seen fewer times in the training text
LISTED = 24


class Measured(NamedTuple):
    metrics: Json
    curve: list[tuple[int, float]]  # vocabulary size, bytes per token
    tokens: dict[str, list[Json]]  # some that are unreachable, rare, longest


def renyi_efficiency(counts: Array) -> float:
    """Zouhar et al. (2023): Rényi entropy over its largest possible value for the tokens seen."""
    shares = (counts[counts > 0] / counts.sum()).tolist()
    if len(shares) < 2:
        return 0.0
    entropy = math.log2(math.fsum(share**RENYI_POWER for share in shares)) / (1 - RENYI_POWER)
    return entropy / math.log2(len(shares))


def _frequencies(encoder: Encoder, batches: list[Spans], size: int) -> Array:
    counts = np.zeros(size, np.int64)
    for batch in batches:
        counts += np.bincount(encoder.encode(batch).documents.ids, minlength=size)
    return counts


def _round_trips(encoder: Encoder, batch: Spans) -> int:
    decoded = encoder.library.decode_batch(encoder.encode(batch).documents.to_lists(), False)
    return sum(one == other for one, other in zip(decoded, batch.to_text(), strict=True))


def _ratio(top: float, bottom: float) -> float:
    return round(float(top / bottom), 4) if bottom else 0.0


def measure(encoder: Encoder, sample: Sample) -> Measured:
    size, batches = id_count(encoder.spec), sample.batches
    encoder.check(batches[0], "held-out text")
    by_source = {name: _frequencies(encoder, each, size) for name, each in sample.by_source.items()}
    counts = np.sum(list(by_source.values()), axis=0)
    length, tokens, unknown = size_of(batches), int(counts.sum()), unknown_id(encoder.spec)
    lists, totals = _odd_tokens(encoder, _frequencies(encoder, sample.training, size))
    metrics = {
        "vocab_size": size,
        "bytes_per_token": _ratio(length, tokens),
        "tokens": tokens,
        "tokens_per_word": _ratio(tokens, sample.words),
        # These two are not rounded: one failure in a million must not pass for none.
        "unknown_rate": 0.0 if unknown is None else int(counts[unknown]) / max(1, tokens),
        "round_trip": sum(_round_trips(encoder, each) for each in batches)
        / sum(each.size for each in batches),
        "vocab_used": _ratio(int(np.count_nonzero(counts)), size),
        "renyi_efficiency": round(renyi_efficiency(counts), 4),
        **totals,
        "by_source": {
            name: _ratio(size_of(sample.by_source[name]), each.sum())
            for name, each in by_source.items()
        },
        "by_script": {
            name: _ratio(size_of(each), _frequencies(encoder, each, size).sum())
            for name, each in sample.by_script.items()
        },
    }
    points = [
        (at, _ratio(length, needed)) for at, needed in tokens_by_size(encoder.plain_spec, counts)
    ]
    return Measured(metrics, points, lists)


def tokens_by_size(spec: Json, counts: Array) -> list[tuple[int, int]]:
    """How many tokens the text would need if the vocabulary were cut to several sizes.

    Undoing the last merge turns each of its tokens into its two parts, and so on backwards. That
    is exact if each merge makes a new token, in order of id; other models get only their own size.
    """
    size, tokens, model = len(counts), int(counts.sum()), spec["model"]
    points = [(size, tokens)]
    if not is_byte_level_bpe(spec) or model.get("ignore_merges"):
        return points
    vocab = model["vocab"]
    merges = [(vocab[left], vocab[right], vocab[left + right]) for left, right in model["merges"]]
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


def _odd_tokens(encoder: Encoder, trained: Array) -> tuple[dict[str, list[Json]], Json]:
    """Tokens whose embeddings would see little or no training, and how many there are."""
    spec = encoder.spec
    added = {each["id"] for each in spec["added_tokens"]}
    to_bytes = unspell if is_byte_level_bpe(spec) else str.encode
    content = {
        index: to_bytes(text) for text, index in token_ids(spec).items() if index not in added
    }
    unreachable = []
    if is_byte_level_bpe(spec):
        try:
            alone = word_model(encoder.plain_spec)(Spans.from_bytes([*content.values()])).to_lists()
            unreachable = [
                index for index, ids in zip(content, alone, strict=True) if ids != [index]
            ]
        except UnsupportedError:
            pass  # a lossy alphabet with an unknown token
    seen = trained.tolist()
    rare = [index for index in content.keys() - set(unreachable) if seen[index] < RARE]
    chosen = {
        "unreachable": sorted(unreachable),
        "rare": sorted(rare, key=lambda index: (seen[index], -len(content[index]), index)),
        "longest": sorted(content, key=lambda index: (-len(content[index]), index)),
    }
    lists = {
        kind: [
            {
                "id": index,
                "text": content[index].decode(errors="backslashreplace"),
                "bytes": len(content[index]),
                "seen": seen[index],
            }
            for index in ids[:LISTED]
        ]
        for kind, ids in chosen.items()
    }
    return lists, {"unreachable_tokens": len(unreachable), "rare_tokens": len(rare)}
