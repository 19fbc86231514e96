"""Train a WordPiece model from word counts.

It is the BPE merge loop over characters, where all but a word's first carry `##`. Ids go to the
special tokens, the characters in order, their `##` forms in order, and then the merges. The
library numbers the `##` forms in hash order, which is why its own result varies from run to run.
"""

from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from tokmill.core.arrays import Array, offsets_of
from tokmill.core.phrases import plural
from tokmill.core.progress import Progress, silent
from tokmill.core.unicode import END
from tokmill.count.counts import Counts
from tokmill.models.assemble import SpecialToken, SpecialTokens
from tokmill.models.families import WordPiece
from tokmill.models.model import numbered
from tokmill.split.rules import WordRules
from tokmill.train.base import Trained
from tokmill.train.batches import Symbols, check_memory
from tokmill.train.merge.loop import learn
from tokmill.train.settings import FreshTraining

PREFIX = "##"
BERT_TOKENS = ("[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]")


class WordPieceTraining(FreshTraining):
    special_tokens: SpecialTokens = Field(
        default_factory=lambda: [SpecialToken(token=each) for each in BERT_TOKENS]
    )
    """The first ids, in order. By default `[UNK]`, `[PAD]`, `[CLS]`, `[SEP]`, `[MASK]`."""
    unk_token: str = "[UNK]"
    """The special token for a word that cannot be spelled."""
    max_word_chars: Annotated[int, Field(ge=1)] = 100
    """A longer word becomes the unknown token."""

    @model_validator(mode="after")
    def _has_unknown(self) -> Self:
        if self.unk_token not in (each.token for each in self.special_tokens):
            raise ValueError(f"special_tokens lacks {self.unk_token}; add it, or set unk_token")
        for each in self.special_tokens:
            if len(each.token.removeprefix(PREFIX)) == 1:
                raise ValueError(f"the token {each.token!r} is one character; make it longer")
        return self


def _characters(counts: Counts) -> Iterator[Symbols]:
    """The words as code points; all but a word's first have END added."""
    for words, times in counts:
        points = np.frombuffer(words.data.tobytes().decode().encode("utf-32-le"), np.int32) + END
        offsets = offsets_of(
            np.add.reduceat(words.data & 0xC0 != 0x80, words.starts, dtype=np.int32)
        )
        points[offsets[:-1]] -= END
        yield Symbols(points, offsets, times)


def _alphabet(seen: Array, rules: WordRules) -> dict[int, str]:
    """Both forms of every character, unless the split always isolates it."""
    split = rules.library().pre_tokenizer.pre_tokenize_str

    def can_continue(character: str) -> bool:
        pieces = (
            piece
            for before in ("a", "1", ".", " ", character)
            for piece, _ in split(before + character)
        )
        return any(len(piece) > 1 for piece in pieces)

    points = np.flatnonzero(seen[:END] | seen[END:]).tolist()
    inner = [point for point in points if seen[END + point] or can_continue(chr(point))]
    return {point: chr(point) for point in points} | {END + p: PREFIX + chr(p) for p in inner}


def learn_wordpiece(
    counts: Counts, settings: WordPieceTraining, progress: Progress = silent
) -> Trained:
    room = check_memory(counts.figures, settings.vocab_size)
    seen, too_long, longest = np.zeros(2 * END, bool), 0, 0
    words = list(_characters(counts))
    for points, offsets, times in words:
        seen[points] = True
        lengths = np.diff(offsets)
        too_long += int(times[lengths > settings.max_word_chars].sum())
        longest = max(longest, int(lengths.max()))
    warnings, too_long = [], -(-too_long // counts.scale)
    if too_long:
        warnings.append(
            f"{plural(too_long, 'word')} of {counts.figures.words:,} exceed "
            f"max_word_chars ({settings.max_word_chars}) and will become {settings.unk_token}; "
            f"the longest has {longest:,} characters"
        )
    alphabet, added = _alphabet(seen, counts.rules), settings.added
    settings.check_room(len(alphabet))
    ids = np.zeros(2 * END, np.int32)
    ids[list(alphabet)] = len(added) + np.arange(len(alphabet))

    def symbols() -> Iterator[Symbols]:
        while words:  # frees each group once it is laid out
            points, offsets, times = words.pop()
            yield Symbols(ids[points], offsets, times)

    learned = learn(
        symbols(),
        room,
        [*(each.content for each in added), *alphabet.values()],
        lambda left, right: left + right.removeprefix(PREFIX),
        vocab_size=settings.vocab_size,
        min_frequency=settings.min_frequency,
        scale=counts.scale,
        progress=progress,
    )
    model = WordPiece(
        rules=counts.rules,
        added=added,
        decoder={"type": "WordPiece", "prefix": PREFIX, "cleanup": False},
        unk_token=settings.unk_token,
        continuing_subword_prefix=PREFIX,
        max_input_chars_per_word=settings.max_word_chars,
        vocab=numbered(learned.tokens),
    )
    return Trained(model, model.figures(words_too_long=too_long), warnings + learned.warnings)
