"""Go on training a BPE model, without moving an id.

Each distinct word is encoded with the base's merges, and the merge loop goes on from there. With
a coarser split than the base's, the new tokens can cross spaces: that is SuperBPE's second stage.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from tokmill.core.arrays import batches
from tokmill.core.errors import SettingError, within
from tokmill.core.progress import Progress, silent
from tokmill.core.settings import VocabSize
from tokmill.core.spans import Spans
from tokmill.core.tasks import in_threads
from tokmill.encode.word_models import WordModel, word_model
from tokmill.models.bpe import ByteBpe
from tokmill.models.new_tokens import NewToken
from tokmill.train.base import check_sizes
from tokmill.train.memory import check_memory
from tokmill.train.merge import Symbols, learn
from tokmill.train.settings import Training
from tokmill.train.trained import Trained
from tokmill.words.byte_symbols import spell, unspell
from tokmill.words.counts import Counts
from tokmill.words.pattern import UnsupportedError

SPACE = spell(b" ")
BATCH_BYTES = 1_000_000


class Extension(Training):
    keep: VocabSize | None = None
    """Start from only the base's first tokens. By default all of them."""
    max_token_bytes: Annotated[int, Field(ge=2)] | None = None
    """The longest new token, inclusive."""
    max_words: Annotated[int, Field(ge=1)] | None = None
    """The most words, as spaces part them, in a new token. SuperBPE uses 4."""
    colon_rule: bool | None = None
    """No new token may hold a colon followed by a space. By default on if `max_words` is set."""


@dataclass(frozen=True)
class Extended(Trained):
    new_tokens: list[NewToken]

    @property
    def across_spaces(self) -> int:
        return sum(SPACE in each.token.strip(SPACE) for each in self.new_tokens)


def _joiner(settings: Extension) -> Callable[[str, str], str | None]:
    colon_rule = settings.colon_rule if settings.colon_rule is not None else settings.max_words

    def join(left: str, right: str) -> str | None:
        text = left + right
        too_long = settings.max_token_bytes and len(text) > settings.max_token_bytes
        wordy = settings.max_words and sum(map(bool, text.split(SPACE))) > settings.max_words
        return None if too_long or wordy or (colon_rule and f":{SPACE}" in text) else text

    return join


def _kept(base: ByteBpe, keep: int | None) -> tuple[ByteBpe, list[str]]:
    """The part of the base that stays, with every added token in the model's own vocabulary.

    The library would otherwise number them after the new tokens, and so move them.
    """
    with within("keep"):
        model = base.cut(keep) if keep else base
    late = base.added[len(model.added) :]
    moved = tuple(replace(each, id=model.size + index) for index, each in enumerate(late))
    warnings = []
    if moved:
        first = moved[0]
        warnings.append(
            f"keep moves the added token {first.content} and any after it to id {first.id:,} on"
        )
    model = replace(model, added=model.added + moved)
    return replace(model, vocab=model.ids), warnings


def _encoded(counts: Counts, encode: WordModel) -> Iterator[Symbols]:
    for words, times in counts:
        offsets = np.append(0, words.ends)
        parts = batches(offsets, BATCH_BYTES)
        spans = [Spans.of(words.data, offsets[start : stop + 1]) for start, stop in parts]
        for (start, stop), encoded in zip(parts, in_threads(encode, spans), strict=True):
            yield Symbols(*encoded, times[start:stop])


def _bytes_per_symbol(counts: Counts, encode: WordModel) -> float:
    """From the first words: they are in hash order, so a fair sample."""
    words = next(iter(counts)).words.select(slice(2000))
    return float(words.ends[-1]) / max(1, len(encode(words).ids))


def extend(
    base: ByteBpe, counts: Counts, settings: Extension, progress: Progress = silent
) -> Extended:
    check_sizes(settings.vocab_size, settings.keep, base.size)
    old, warnings = _kept(base, settings.keep)
    check_sizes(settings.vocab_size, None, old.size)
    try:
        encode = word_model(old)
    except UnsupportedError as error:
        raise SettingError("base", f"it has {error}; use one with all 256 bytes") from None
    if old.missing_bytes:
        warnings.append("the base lacks some bytes, which vanish from the new text too")
    by_id = {index: text for text, index in old.ids.items()}
    learned = learn(
        _encoded(counts, encode),
        check_memory(counts.figures, settings.vocab_size, _bytes_per_symbol(counts, encode)),
        [by_id.get(index, f" unused {index}") for index in range(old.size)],  # no token has a space
        _joiner(settings),
        vocab_size=settings.vocab_size,
        min_frequency=settings.min_frequency,
        progress=progress,
    )
    new_ids = {text: index for index, text in enumerate(learned.tokens) if index >= old.size}
    merges = [*old.merges, *learned.merges]
    model = replace(old, rules=counts.rules, vocab=old.ids | new_ids, merges=merges)
    return Extended(
        model,
        model.figures(kept=old.size, merges=len(merges)),
        warnings + learned.warnings,
        _new_tokens(learned.merges, old.ids, new_ids),
    )


def _new_tokens(
    merges: list[tuple[str, str]], old: dict[str, int], new: dict[str, int]
) -> list[NewToken]:
    pieces = {text: [index] for text, index in old.items()}
    for left, right in merges:
        pieces.setdefault(left + right, pieces[left] + pieces[right])
    return [
        NewToken(index, text, unspell(text).decode(errors="replace"), pieces[text])
        for text, index in new.items()
    ]
