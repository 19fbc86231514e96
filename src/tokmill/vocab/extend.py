"""extend_bpe: go on training a BPE model, without moving an id.

Each distinct word is encoded with the base's merges, and the merge loop goes on from there. With
a coarser split than the base's, the new tokens can cross spaces: that is SuperBPE's second stage.
"""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import numpy as np
from pydantic import Field

from tokmill.core import machine
from tokmill.core.arrays import batches
from tokmill.core.console import warn
from tokmill.core.files import write_text
from tokmill.core.manifest import Artifact, Json
from tokmill.core.params import mistake
from tokmill.core.stage import Output
from tokmill.vocab.base import check_sizes, read_base
from tokmill.vocab.config import NEW_TOKENS, Config
from tokmill.vocab.merge import Symbols, check_memory, learn
from tokmill.vocab.settings import Training, VocabSize
from tokmill.vocab.spec import cut, id_count, token_ids
from tokmill.vocab.trained import save_model
from tokmill.vocab.word_models import WordModel, missing_bytes, word_model
from tokmill.words.counts import pipeline_of, read_counts
from tokmill.words.pattern import UnsupportedError
from tokmill.words.pipeline import spell, unspell
from tokmill.words.spans import Spans

SPACE = spell(b" ")
BATCH_BYTES = 1_000_000


class Extend(Training):
    """A byte-level BPE model, trained further."""

    base: str
    """An entry of `bpe`, `pretrained` or `extend`."""
    keep: VocabSize | None = None
    """Start from only the base's first tokens. By default all of them."""
    max_token_bytes: Annotated[int, Field(ge=2)] | None = None
    """The longest new token, inclusive."""
    max_words: Annotated[int, Field(ge=1)] | None = None
    """The most words, as spaces part them, in a new token. SuperBPE uses 4."""
    colon_rule: bool | None = None
    """No new token may hold a colon followed by a space. By default on if `max_words` is set."""


def _joiner(settings: Extend) -> Callable[[str, str], str | None]:
    colon_rule = settings.colon_rule if settings.colon_rule is not None else settings.max_words

    def join(left: str, right: str) -> str | None:
        text = left + right
        too_long = settings.max_token_bytes and len(text) > settings.max_token_bytes
        wordy = settings.max_words and sum(map(bool, text.split(SPACE))) > settings.max_words
        return None if too_long or wordy or (colon_rule and f":{SPACE}" in text) else text

    return join


def _kept(base: Json, settings: Extend, out: Output) -> Json:
    """The part of the base that stays, with every added token in the model's own vocabulary.

    The library would otherwise number them after the new tokens, and so move them.
    """
    spec = cut(base, settings.keep, f"extend.{out.name}.keep") if settings.keep else base
    late = base["added_tokens"][len(spec["added_tokens"]) :]
    moved = [each | {"id": id_count(spec) + index} for index, each in enumerate(late)]
    if moved:
        warn(
            f"{out.label}: keep moves the added token {moved[0]['content']} and any after it to "
            f"id {moved[0]['id']:,} on"
        )
    spec = spec | {"added_tokens": spec["added_tokens"] + moved}
    return spec | {"model": spec["model"] | {"vocab": token_ids(spec)}}


def _encoded(counts: Artifact, encode: WordModel) -> Iterator[Symbols]:
    with ThreadPoolExecutor(machine.workers()) as pool:
        for words, times in read_counts(counts):
            offsets = np.append(0, words.ends)
            parts = batches(offsets, BATCH_BYTES)
            spans = [Spans.of(words.data, offsets[start : stop + 1]) for start, stop in parts]
            for (start, stop), encoded in zip(parts, pool.map(encode, spans), strict=True):
                yield Symbols(*encoded, times[start:stop])


def _bytes_per_symbol(counts: Artifact, encode: WordModel) -> float:
    """From the first words: they are in hash order, so a fair sample."""
    words = next(read_counts(counts)).words.select(slice(2000))
    return float(words.ends[-1]) / max(1, len(encode(words).ids))


def extend_bpe(base: Artifact, counts: Artifact, settings: Extend, out: Output) -> str:
    whole = read_base(base, out.name)
    check_sizes(out.name, settings.vocab_size, settings.keep, id_count(whole))
    spec = _kept(whole, settings, out)
    old_size, old_ids = id_count(spec), spec["model"]["vocab"]
    check_sizes(out.name, settings.vocab_size, None, old_size)
    try:
        encode = word_model(spec)
    except UnsupportedError as error:
        raise mistake(
            f"extend.{out.name}.base", f"it has {error}; use one with all 256 bytes"
        ) from None
    if missing_bytes(spec):
        warn(f"{out.label}: the base lacks some bytes, which vanish from the new text too")
    by_id = {index: text for text, index in old_ids.items()}
    learned = learn(
        _encoded(counts, encode),
        check_memory(counts, settings.vocab_size, _bytes_per_symbol(counts, encode)),
        [by_id.get(index, f" unused {index}") for index in range(old_size)],  # no token has a space
        _joiner(settings),
        vocab_size=settings.vocab_size,
        min_frequency=settings.min_frequency,
        label=out.label,
    )
    new_ids = {text: index for index, text in enumerate(learned.tokens) if index >= old_size}
    model = spec["model"] | {
        "vocab": old_ids | new_ids,
        "merges": spec["model"]["merges"] + learned.merges,
    }
    write_text(out.folder / NEW_TOKENS, _new_tokens(learned.merges, old_ids, new_ids))
    Config.read(base.folder).write(out.folder)
    figures = {"kept": old_size, "merges": len(model["merges"])}
    spec = spec | pipeline_of(counts)._asdict() | {"model": model}
    line = save_model(out, spec, settings, learned, [base, counts], figures)
    across = sum(SPACE in text.strip(SPACE) for text in new_ids)
    return f"{line}: {old_size:,} kept and {len(new_ids):,} new" + (
        f", {across:,} across spaces" if across else ""
    )


def _new_tokens(merges: list[tuple[str, str]], old: dict[str, int], new: dict[str, int]) -> str:
    """A JSON list with one new token on each line."""
    pieces = {text: [index] for text, index in old.items()}
    for left, right in merges:
        pieces.setdefault(left + right, pieces[left] + pieces[right])
    rows = [
        {
            "id": index,
            "token": text,
            "text": unspell(text).decode(errors="replace"),
            "pieces": pieces[text],
        }
        for text, index in new.items()
    ]
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"
