"""Train a BPE model from word counts."""

from collections.abc import Iterable, Iterator

import numpy as np

from tokmill.core.phrases import plural
from tokmill.core.progress import Progress, silent
from tokmill.models.bpe import ByteBpe
from tokmill.models.model import numbered
from tokmill.train.character_bpe import learn_character_bpe
from tokmill.train.characters import DROPS_TEXT
from tokmill.train.joining import Limits
from tokmill.train.memory import check_memory
from tokmill.train.pairs import Symbols
from tokmill.train.parity import learn_balanced
from tokmill.train.settings import BpeTraining
from tokmill.train.trained import Trained
from tokmill.words.byte_symbols import BYTE_SYMBOLS, unspell
from tokmill.words.counts import Counts, WordGroup
from tokmill.words.rules import byte_level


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
        for words, times in groups:
            yield Symbols(byte_ids[words.data], np.append(0, words.ends), times)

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
