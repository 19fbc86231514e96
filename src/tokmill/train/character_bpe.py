"""Train BPE over characters, with byte fallback, as Llama 2 has it.

Ids go to the special tokens, the 256 bytes, the characters from the commonest on, and the merges.
Each token's text merges into that token, so SentencePiece, which knows no merges, cuts alike.
"""

from dataclasses import replace
from functools import partial

from tokmill.core.progress import Progress
from tokmill.encode.word_models import word_model
from tokmill.models import fallback
from tokmill.models.bpe import Bpe
from tokmill.models.model import numbered
from tokmill.train.batches import encoded
from tokmill.train.characters import alphabet, character_counts, losses
from tokmill.train.joining import Limits, joiner
from tokmill.train.memory import check_memory
from tokmill.train.parity import learn_balanced
from tokmill.train.settings import COVERAGE, BpeTraining
from tokmill.train.trained import Trained
from tokmill.words.counts import Counts
from tokmill.words.presets import for_model
from tokmill.words.rules import MARK


def learn_character_bpe(counts: Counts, settings: BpeTraining, progress: Progress) -> Trained:
    room = check_memory(counts.figures, settings.vocab_size, 1, settings.balance)
    tokens = [*(each.content for each in settings.added), *fallback.BYTE_TOKENS]
    coverage, free = settings.character_coverage or COVERAGE, settings.vocab_size - len(tokens)
    tokens += alphabet(character_counts(counts), coverage, free, MARK)
    start = Bpe(
        rules=for_model(counts.rules),
        added=settings.added,
        decoder=fallback.decoder(counts.rules),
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
