"""Train a BPE model from word counts: over bytes, or over characters as Llama 2 has it.

Ids go to the special tokens, the 256 bytes, the characters from the commonest on, and the merges.
Each token's text merges into that token, so SentencePiece, which knows no merges, cuts alike.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tokmill.core.phrases import plural
from tokmill.core.progress import Progress, silent
from tokmill.core.spans import Ids
from tokmill.count.counts import Counts, WordGroup
from tokmill.encode.word_models import word_model
from tokmill.models.families import BYTE_TOKENS, Bpe, ByteBpe, fallback_decoder
from tokmill.models.model import numbered
from tokmill.split.presets import for_model
from tokmill.split.rules import BYTE_SYMBOLS, MARK, byte_level, unspell
from tokmill.train.base import Trained
from tokmill.train.batches import Symbols, check_memory, encoded
from tokmill.train.characters import DROPS_TEXT, alphabet, character_counts, losses
from tokmill.train.merge.limits import Limits, joiner
from tokmill.train.merge.parity import learn_balanced
from tokmill.train.settings import COVERAGE, BpeTraining


def learn_bpe(counts: Counts, settings: BpeTraining, progress: Progress = silent) -> Trained:
    if settings.alphabet == "characters":
        return learn_character_bpe(counts, settings, progress)
    room = check_memory(counts.figures, settings.vocab_size, 1, settings.balance)
    alphabet = _alphabet(counts) if settings.alphabet == "seen" else sorted(BYTE_SYMBOLS)
    settings.check_room(len(alphabet))
    ids = numbered([*(each.content for each in settings.added), *alphabet])
    byte_ids = np.array([ids.get(symbol, 0) for symbol in BYTE_SYMBOLS], np.int32)
    limits = Limits(settings.max_token_bytes, whole_characters=settings.whole_characters)

    def spell(groups: Iterable[WordGroup]) -> Iterator[Symbols]:
        return encoded(
            groups, lambda words: Ids(byte_ids.take(words.data), np.append(0, words.ends))
        )

    def join(left: str, right: str) -> str | None:
        text = left + right
        return text if not any(limits) or limits.allow(unspell(text)) else None

    learned = learn_balanced(counts, spell, room, list(ids), join, settings, progress)
    model = ByteBpe(
        rules=counts.rules,
        added=settings.added,
        decoder=byte_level(),
        vocab=numbered(learned.tokens),
        merges=learned.merges,
    )
    figures = model.figures(merges=len(model.merges))
    return Trained(model, figures, [*_losses(model), *learned.warnings])


def _alphabet(counts: Counts) -> list[str]:
    """The bytes that occur."""
    present = np.zeros(256, bool)
    for words, _ in counts:
        present[words.data] = True
    return sorted(BYTE_SYMBOLS[byte] for byte in np.flatnonzero(present))


def _losses(model: ByteBpe) -> list[str]:
    warnings = []
    if missing := model.missing_bytes:
        warnings.append(
            f"alphabet: seen is lossy: {plural(len(missing), 'byte value')} never occurred, "
            "and will vanish from any text; alphabet: bytes keeps them"
        )
    if model.rules.drops_text:
        warnings.append(DROPS_TEXT)
    return warnings


def learn_character_bpe(counts: Counts, settings: BpeTraining, progress: Progress) -> Trained:
    room = check_memory(counts.figures, settings.vocab_size, 1, settings.balance)
    tokens = [*(each.content for each in settings.added), *BYTE_TOKENS]
    coverage, free = settings.character_coverage or COVERAGE, settings.vocab_size - len(tokens)
    tokens += alphabet(character_counts(counts), coverage, free, MARK)
    start = Bpe(
        rules=for_model(counts.rules),
        added=settings.added,
        decoder=fallback_decoder(counts.rules),
        unk_token=settings.unknown,
        fuse_unk=True,
        byte_fallback=True,
        vocab=numbered(tokens),
        merges=[],
    )
    spell = partial(encoded, encode=word_model(start))
    join = joiner(start, Limits(settings.max_token_bytes))
    learned = learn_balanced(counts, spell, room, tokens, join, settings, progress)
    model = replace(start, vocab=numbered(learned.tokens), merges=learned.merges)
    figures = model.figures(merges=len(model.merges))
    return Trained(model, figures, losses(counts, model.added) + learned.warnings)
