"""A tokenizer's model as a function from words to ids. WordPiece's small kernel is here too."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tokmill.core.arrays import Array
from tokmill.core.jit.kernel import at, kernel
from tokmill.core.spans import Ids, Spans, WordModel, room_for_ids
from tokmill.encode import bpe
from tokmill.encode.trie import OTHER_ROOT, ROOT, longest, make_trie
from tokmill.encode.unigram import Viterbi
from tokmill.models.families import Bpe, ByteBpe, ByteUnigram, Unigram, WordPiece
from tokmill.models.model import Model
from tokmill.split.pattern import UnsupportedError
from tokmill.split.rules import spell

WORD_START, WORD_MIDDLE = ROOT, OTHER_ROOT


@kernel
def encode_wordpiece(
    data: Array, starts: Array, ends: Array, trie: Array, unknown: int,
    max_chars: int, ids: Array, offsets: Array,
) -> None:  # fmt: skip
    """The longest token first, again and again. A word that cannot be finished is unknown."""
    used = 0
    for word in range(len(starts)):
        start, end, characters = at(starts, word), at(ends, word), 0
        for index in range(start, end):
            characters += at(data, index) & 0xC0 != 0x80
        root, token = WORD_START, 0 if characters <= max_chars else -1
        while start < end and token >= 0:
            token, start = longest(data, start, end, trie, root)
            ids[used], used, root = token, used + 1, WORD_MIDDLE
        if token < 0:
            used = at(offsets, word) + 1
            ids[used - 1] = unknown
        offsets[word + 1] = used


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
    entries = [(text, WORD_START, index) for text, index in vocab.items() if text]
    entries += [
        (text.removeprefix(prefix), WORD_MIDDLE, index)
        for text, index in vocab.items()
        if text.startswith(prefix) and text != prefix
    ]
    texts, roots, token_ids = zip(*entries, strict=True)
    trie = make_trie(Spans.from_bytes([text.encode() for text in texts]), token_ids, roots)
    unknown, max_chars = vocab[model.unk_token], min(model.max_input_chars_per_word, 2**31)

    def encode(words: Spans) -> Ids:
        ids, offsets = room_for_ids(words)
        encode_wordpiece(*words, trie, unknown, max_chars, ids, offsets)
        return Ids(ids[: offsets[-1]], offsets)

    return encode


# The families that have a kernel. The others go through the library.
KERNELS: dict[type[Model], Callable[[Any], WordModel]] = {
    ByteBpe: bpe.over_bytes,
    Bpe: bpe.over_characters,
    Unigram: Viterbi.of,
    ByteUnigram: Viterbi.of,
    WordPiece: _wordpiece,
}
