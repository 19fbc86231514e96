"""Train a tokenizer in one call. The steps are those of count, training and post_configure."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from tokmill.api.keywords import Keywords
from tokmill.api.texts import TextsLike, as_batches
from tokmill.api.tokenizer import LoadedTokenizer
from tokmill.api.warning import warn
from tokmill.chat.templates import read_template
from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.spans import Texts
from tokmill.count.counting import count_texts
from tokmill.count.counts import Counts
from tokmill.count.settings import BERT, BYTE_LEVEL, SENTENCEPIECE, Counting
from tokmill.documents.sampling import drawn
from tokmill.models.assemble import (
    Assembly,
    assemble,
    check_tokens,
)
from tokmill.split.rules import WordRules
from tokmill.split.splitter import why_slow
from tokmill.train.base import Trained
from tokmill.train.merge.bpe import learn_bpe
from tokmill.train.merge.wordpiece import WordPieceTraining, learn_wordpiece
from tokmill.train.settings import BpeTraining, Fresh, UnigramTraining, check_split
from tokmill.train.unigram.learn import learn_unigram

T = TypeVar("T", bound=Fresh)


def train_bpe(texts: TextsLike, vocab_size: int, **settings: Any) -> LoadedTokenizer:
    """Train a BPE tokenizer, on all cores. It gives the same `tokenizer.json` as the pipeline.

    `texts` is strings in any iterable, an Arrow column or table, a `datasets.Dataset`, or a
    `pathlib.Path` to a file, a folder or a glob. Every text counts: none is dropped or held out.

    The keywords are settings of params.yaml, by the same names and with the same defaults:

        of a `bpe` entry         special_tokens, min_frequency, max_token_bytes, ...
        of its `words`           split, normalize, sample, min_count, skip
        of a `tokenizers` entry  eos_token, bos_token, add_bos, chat_template, ...
        of a source              field, documents, format, encoding, on_error, ...

    >>> tokenizer = train_bpe(
    ...     ["low lower lowest"] * 3, vocab_size=260, special_tokens=["<eos>"], eos_token="<eos>"
    ... )
    >>> len(tokenizer.encode(" low")), tokenizer.eos_token_id
    (1, 0)
    """
    given = settings | {"vocab_size": vocab_size}
    if given.get("alphabet") == "characters":
        given.setdefault("split", "sentencepiece")
    return _train(texts, given, BpeTraining, BYTE_LEVEL, learn_bpe)


def train_unigram(texts: TextsLike, vocab_size: int, **settings: Any) -> LoadedTokenizer:
    """Train a Unigram tokenizer, as for T5. The arguments are as for `train_bpe`.

    The keywords of a `unigram` entry take the place of those of a `bpe` entry.

    >>> tokenizer = train_unigram(["low lower lowest"] * 3, vocab_size=292)
    >>> tokenizer.decode(tokenizer.encode("slow  ☃"))
    'slow  ☃'
    """
    given = settings | {"vocab_size": vocab_size}
    return _train(texts, given, UnigramTraining, SENTENCEPIECE, learn_unigram)


def train_wordpiece(texts: TextsLike, vocab_size: int, **settings: Any) -> LoadedTokenizer:
    """Train a WordPiece tokenizer, as for BERT. The arguments are as for `train_bpe`.

    The keywords of a `wordpiece` entry take the place of those of a `bpe` entry.

    >>> tokenizer = train_wordpiece(["Low lower lowest"] * 3, vocab_size=21, normalize="lowercase")
    >>> len(tokenizer.encode("LOW"))  # with [CLS] and [SEP]
    3
    """
    given = settings | {"vocab_size": vocab_size}
    return _train(texts, given, WordPieceTraining, BERT, learn_wordpiece)


def _train(
    texts: TextsLike,
    given: dict[str, Any],
    kind: type[T],
    default: WordRules,
    learn: Callable[[Counts, T], Trained],
) -> LoadedTokenizer:
    for name in ("balance", "weights", "temperature"):
        if given.get(name):
            raise SettingError(name, "this needs labelled sources; use a project (tokmill init)")
    keywords = Keywords(given, [kind, Counting, Assembly])
    training, assembly = keywords.of(kind), keywords.of(Assembly)
    check_split(training, keywords.of(Counting))
    template = read_template(assembly.chat_template, Path())
    specials = [each.content for each in training.added if each.special]
    check_tokens(assembly, template, "the model", specials)
    trained = learn(
        _count(as_batches(texts, keywords.source), keywords.of(Counting), default), training
    )
    tokenizer, warnings = assemble(trained.tokenizer(), assembly, template)
    for message in trained.warnings + warnings:
        warn(message)
    return LoadedTokenizer(tokenizer)


def _count(batches: Iterable[Texts], words: Counting, default: WordRules) -> Counts:
    available = 0
    if isinstance(words.sample, int):  # a size is a share of all the text, so that is read first
        batches = list(batches)
        available = sum(batch.length for batch in batches)
    rules, share = words.rules(default), words.share_of(available)
    chosen = (drawn(batch, share) for batch in batches)
    counts = count_texts(chosen, rules, words.min_count, bool(why_slow(rules)), words.skip or ())
    if not counts.figures.bytes and share == 1:
        raise TokmillError("texts holds no text; if it is a generator, it may be used up")
    if not counts.figures.distinct:
        raise words.nothing_left()
    return counts
