"""A tokenizer's model as a function from words to ids."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tokmill.core.spans import Ids, Spans, WordModel, room_for_ids
from tokmill.encode import bpe_model, wordpiece_kernels
from tokmill.encode.trie import make_trie
from tokmill.encode.unigram_model import Viterbi
from tokmill.models.bpe import Bpe, ByteBpe
from tokmill.models.model import Model
from tokmill.models.unigram import ByteUnigram, Unigram
from tokmill.models.wordpiece import WordPiece
from tokmill.words.byte_symbols import spell
from tokmill.words.pattern import UnsupportedError


def word_model(model: Model) -> WordModel:
    """Raises UnsupportedError for a model that the kernels cannot run exactly."""
    if make := KERNELS.get(type(model)):
        return make(model)
    raise UnsupportedError(f"a {model.family} model")


def any_word_model(model: Model) -> WordModel:
    """Through the library, where there is no kernel."""
    with suppress(UnsupportedError):
        return word_model(model)
    tokenize = model.library().model.tokenize
    as_text = spell if model.rules.is_byte_level else bytes.decode
    return lambda words: Ids.from_lists(
        [[token.id for token in tokenize(as_text(word))] for word in words.to_bytes()]
    )


def _wordpiece(model: WordPiece) -> WordModel:
    if model.rules.is_byte_level:
        raise UnsupportedError("a byte-level WordPiece model")
    vocab, prefix = model.vocab, model.continuing_subword_prefix
    entries = [(text, wordpiece_kernels.WORD_START, index) for text, index in vocab.items() if text]
    entries += [
        (text.removeprefix(prefix), wordpiece_kernels.WORD_MIDDLE, index)
        for text, index in vocab.items()
        if text.startswith(prefix) and text != prefix
    ]
    texts, roots, token_ids = zip(*entries, strict=True)
    trie = make_trie(Spans.from_bytes([text.encode() for text in texts]), token_ids, roots)
    unknown, max_chars = vocab[model.unk_token], min(model.max_input_chars_per_word, 2**31)

    def encode(words: Spans) -> Ids:
        ids, offsets = room_for_ids(words)
        wordpiece_kernels.encode_wordpiece(*words, trie, unknown, max_chars, ids, offsets)
        return Ids(ids[: offsets[-1]], offsets)

    return encode


# The families that have a kernel. The others go through the library.
KERNELS: dict[type[Model], Callable[[Any], WordModel]] = {
    ByteBpe: bpe_model.over_bytes,
    Bpe: bpe_model.over_characters,
    Unigram: Viterbi.of,
    ByteUnigram: Viterbi.of,
    WordPiece: _wordpiece,
}
