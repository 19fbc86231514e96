"""Train, extend or trim a tokenizer in one call: count, the training stage, and post_configure."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, Unpack

from tokmill.api.counts import Counts, counted
from tokmill.api.keywords import (
    BpeKeywords,
    ExtendKeywords,
    TrimKeywords,
    UnigramKeywords,
    WordPieceKeywords,
    spelled_out,
)
from tokmill.api.loading import load
from tokmill.api.telling import bars, warn
from tokmill.api.texts import READING, Keywords, as_batches
from tokmill.api.tokenizer import TextsLike, Tokenizer
from tokmill.chat.templates import lost_system_prompt, read_template
from tokmill.core.errors import SettingError
from tokmill.core.progress import Progress
from tokmill.core.settings import Settings
from tokmill.core.spans import Texts
from tokmill.count import counts as stored
from tokmill.count.settings import BERT, BYTE_LEVEL, SENTENCEPIECE, Counting, Words
from tokmill.models import tokenizer as parts
from tokmill.models.assemble import Assembly, assemble, check_tokens
from tokmill.split.presets import cut_alike, for_counting, in_form_of
from tokmill.split.rules import WordRules
from tokmill.split.scripts import split_name
from tokmill.train.base import Trained, check_sizes, extensible
from tokmill.train.like import learn_like, settings_like
from tokmill.train.merge import extend as extending
from tokmill.train.merge.bpe import learn_bpe
from tokmill.train.merge.wordpiece import WordPieceTraining, learn_wordpiece
from tokmill.train.outline import check_family, outline_of
from tokmill.train.settings import BpeTraining, Fresh, UnigramTraining, check_split
from tokmill.train.trim import choose
from tokmill.train.unigram.learn import learn_unigram

T = TypeVar("T", bound=Fresh)

TokenizerLike = Tokenizer | str | os.PathLike[str]


@spelled_out
def train_bpe(
    texts: TextsLike | Counts,
    vocab_size: int,
    *,
    like: TokenizerLike | None = None,
    progress: bool | None = None,
    **keywords: Unpack[BpeKeywords],
) -> Tokenizer:
    """Train a BPE tokenizer, on all cores. It gives the same `tokenizer.json` as the pipeline.

    `texts` is strings in any iterable, an Arrow column or table, a `datasets.Dataset`, a
    `pathlib.Path` to a file, a folder or a glob, or `Counts`. None is dropped or held out.

    The keywords are settings of params.yaml, by the same names and with the same defaults:

        of a `bpe` entry         special_tokens, min_frequency, max_token_bytes, ...
        of its `words`           split, normalize, sample, min_count, skip
        of a `tokenizers` entry  eos_token, bos_token, add_bos, chat_template, ...
        of a source              field, documents, format, encoding, on_error, ...

    `like` is a tokenizer, or whatever `load` takes. The new vocabulary gets its normaliser, split,
    special tokens, roles and templates.

    Progress shows in a terminal or a notebook, unless `progress` is False.

    >>> tokenizer = train_bpe(
    ...     ["low lower lowest"] * 3, vocab_size=260, special_tokens=["<eos>"], eos_token="<eos>"
    ... )
    >>> len(tokenizer.encode(" low")), tokenizer.eos_token_id
    (1, 0)
    """
    if keywords.get("alphabet") == "characters" and like is None:
        keywords.setdefault("split", "sentencepiece")
    job = _Job(texts, vocab_size, keywords, BpeTraining, progress, _outline(like, "bpe"))
    return _train(job, BpeTraining, BYTE_LEVEL, learn_bpe)


@spelled_out
def train_unigram(
    texts: TextsLike | Counts,
    vocab_size: int,
    *,
    like: TokenizerLike | None = None,
    progress: bool | None = None,
    **keywords: Unpack[UnigramKeywords],
) -> Tokenizer:
    """Train a Unigram tokenizer, as for T5. The arguments are as for `train_bpe`.

    The keywords of a `unigram` entry take the place of those of a `bpe` entry.

    >>> tokenizer = train_unigram(["low lower lowest"] * 3, vocab_size=292)
    >>> tokenizer.decode(tokenizer.encode("slow  ☃"))
    'slow  ☃'
    """
    job = _Job(texts, vocab_size, keywords, UnigramTraining, progress, _outline(like, "unigram"))
    return _train(job, UnigramTraining, SENTENCEPIECE, learn_unigram)


@spelled_out
def train_wordpiece(
    texts: TextsLike | Counts,
    vocab_size: int,
    *,
    like: TokenizerLike | None = None,
    progress: bool | None = None,
    **keywords: Unpack[WordPieceKeywords],
) -> Tokenizer:
    """Train a WordPiece tokenizer, as for BERT. The arguments are as for `train_bpe`.

    The keywords of a `wordpiece` entry take the place of those of a `bpe` entry.

    >>> tokenizer = train_wordpiece(["Low lower lowest"] * 3, vocab_size=21, normalize="lowercase")
    >>> len(tokenizer.encode("LOW"))  # with [CLS] and [SEP]
    3
    """
    if isinstance(texts, Counts) and not texts._words.rules.drops_text:
        advice = 'count with split="bert"'
        warn(f"these counts keep spaces in their words, so decoding will double them; {advice}")
    job = _Job(
        texts, vocab_size, keywords, WordPieceTraining, progress, _outline(like, "wordpiece")
    )
    return _train(job, WordPieceTraining, BERT, learn_wordpiece)


@spelled_out
def extend(
    tokenizer: TokenizerLike,
    texts: TextsLike | Counts,
    vocab_size: int,
    *,
    progress: bool | None = None,
    **keywords: Unpack[ExtendKeywords],
) -> Tokenizer:
    """A BPE tokenizer, trained further until it has `vocab_size` tokens in all. No id moves.

    `tokenizer` may also be whatever `load` takes. The keywords are those of an `extend` entry and
    its `words`, such as `scripts=["Cyrillic"]`; the rest is as for `train_bpe`. `save` lists the
    new tokens in `new_tokens.json`.

    >>> base = train_bpe(["low lower lowest"] * 3, vocab_size=259)
    >>> len(base.encode("mill")), len(extend(base, ["mill"], 262).encode("mill"))
    (4, 1)
    """
    job = _Job(texts, vocab_size, keywords, extending.Extension, progress, _parts_of(tokenizer))
    with _as_keywords():
        assert job.base
        settings, model = job.keywords.of(extending.Extension), extensible(job.base.model, "it")
        check_sizes(settings.vocab_size, settings.keep, model.size)
        scripts = job.words.scripts or []
        counts = job.counts(for_counting(model.rules), extending.SAMPLE_BYTES if scripts else 0)
        extended = extending.extend(model, counts, settings, scripts, job.progress)
    if job.sample and (found := extending.harm(model, extended.model, job.sample, scripts)).changed:
        warn(f"{found.told(scripts, 'text')}; {extending.HARM_CAUSES}")
    return job.finish(extended)


@spelled_out
def trim(
    tokenizer: TokenizerLike,
    texts: TextsLike | Counts,
    vocab_size: int | None = None,
    *,
    progress: bool | None = None,
    **keywords: Unpack[TrimKeywords],
) -> Tokenizer:
    """The `vocab_size` tokens of a tokenizer that serve some texts best. They get new ids.

    Without a size, all that the texts use stay. `scripts` leaves out those of other scripts.

    The arguments are as for `extend`, with the keywords of a `trim` entry. `save` writes each
    token's old id to `old_ids.json`.

    >>> base = train_bpe(["low lower lowest", "mill"] * 3, vocab_size=266)
    >>> small = trim(base, ["mill"], 259)
    >>> len(small), len(small.encode("mill"))
    (259, 1)
    """
    job = _Job(texts, vocab_size, keywords, choose.Trimming, progress, _parts_of(tokenizer))
    with _as_keywords():
        assert job.base
        settings, model = job.keywords.of(choose.Trimming), job.base.model
        choose.check_smaller(settings, model.size)
        # Here the scripts choose among tokens, and leave the split as it is.
        scripts, job.words = job.words.scripts or [], job.words.model_copy(update={"scripts": None})
        counts = job.counts(for_counting(model.rules))
        trimmed = choose.trim(model, counts, settings, scripts, job.progress)
    return job.finish(trimmed)


def _train(
    job: "_Job",
    kind: type[T],
    default: WordRules,
    learn: Callable[[stored.Counts, T, Progress], Trained],
) -> Tokenizer:
    if job.base:
        return _train_like(job, job.base, kind, learn)
    training, words = job.keywords.of(kind), job.words
    if (
        isinstance(job.texts, Counts)
        and words.split is None
        and job.texts._words.rules.marks_spaces
    ):
        words = words.model_copy(update={"split": ["sentencepiece"]})
    check_split(training, words)
    specials = [each.content for each in training.added if each.special]
    check_tokens(job.assembly, job.template, "the model", specials)
    with _as_keywords():
        return job.finish(learn(job.counts(default), training, job.progress))


def _train_like(
    job: "_Job",
    outline: parts.Tokenizer,
    kind: type[T],
    learn: Callable[[stored.Counts, T, Progress], Trained],
) -> Tokenizer:
    training = settings_like(outline.model, job.keywords.given, kind)
    specials = [each.content for each in training.added if each.special]
    check_tokens(job.assembly, job.template, "the model", specials, outline.config.roles)
    with _as_keywords():
        counts = job.counts(for_counting(outline.model.rules))
        return job.finish(learn_like(outline.model, learn, counts, training, job.progress))


def _outline(like: TokenizerLike | None, section: str) -> parts.Tokenizer | None:
    if like is None:
        return None
    theirs = _parts_of(like, "like")
    check_family(theirs.model, section, "use train_{}")
    return outline_of(theirs)


def _parts_of(tokenizer: TokenizerLike, name: str = "tokenizer") -> parts.Tokenizer:
    if not isinstance(tokenizer, Tokenizer | str | os.PathLike):
        advice = "save it, and give the folder"
        raise TypeError(f"{name} is of type {type(tokenizer).__name__}, not ours; {advice}")
    return (tokenizer if isinstance(tokenizer, Tokenizer) else load(tokenizer))._parts


@contextmanager
def _as_keywords() -> Iterator[None]:
    """Here no setting stands below `words`, and the base is the argument `tokenizer`."""
    try:
        yield
    except SettingError as error:
        name = {"base": "tokenizer", "words": "texts"}.get(error.setting, error.setting)
        raise SettingError(name.removeprefix("words."), error.problem) from None


class _Job:
    """The steps before training and after it. What can be checked at once is."""

    def __init__(
        self,
        texts: TextsLike | Counts,
        vocab_size: int | None,
        given: Mapping[str, Any],
        kind: type[Settings],
        progress: bool | None,
        base: parts.Tokenizer | None = None,
    ) -> None:
        counting = Counting if issubclass(kind, Fresh) else Words
        self.keywords = Keywords({**given, "vocab_size": vocab_size}, [kind, counting, Assembly])
        self.texts, self.base, self.progress = texts, base, bars(progress)
        self.words, self.assembly = self.keywords.words, self.keywords.of(Assembly)
        self.template = read_template(self.assembly.chat_template, Path())
        self.sample: list[Texts] = []
        if base and not issubclass(kind, Fresh):
            check_tokens(self.assembly, self.template, "it", base.model.specials, base.config.roles)

    def counts(self, default: WordRules, sample_bytes: int = 0) -> stored.Counts:
        """So many bytes of the first texts are kept in `sample`."""

        def batches(texts: TextsLike) -> Iterator[Texts]:
            for batch in as_batches(texts, self.keywords.source):
                if sum(len(each.data) for each in self.sample) < sample_bytes:
                    self.sample.append(batch)
                yield batch

        if isinstance(self.texts, Counts):
            counts = self.texts._for_model(
                self._rules_of(self.texts, default), self.words.min_count
            )
        else:
            rules = self.words.rules(default)
            counts = counted(batches(self.texts), self.words, rules, self.progress)
        if not counts.figures.distinct:
            raise self.words.nothing_left()
        return counts

    def _rules_of(self, counts: Counts, default: WordRules) -> WordRules:
        """Counts bring their own split. A keyword may repeat that, but not change it."""
        for name in self.keywords.given.keys() & {*READING, "sample", "skip"}:
            raise SettingError(name, "the words are counted already; give this to count_words")
        own = in_form_of(counts._words.rules, default)
        if not cut_alike(self.words.rules(own), own):
            named = [
                n for n in ("split", "normalize", "scripts") if getattr(self.words, n) is not None
            ]
            name = next((each for each in named if self._differs(each, own)), named[0])
            problem = f"the counts were made otherwise (their split is {counts.split})"
            given = self.keywords.given[name]
            raise SettingError(name, f"{problem}; give {name}={given!r} to count_words")
        if cut_alike(wanted := self.words.rules(default), own):
            return wanted
        if self.base:
            warn(
                f"the counts cut or normalise text otherwise ({counts.split}) than the tokenizer "
                f"({split_name(default)}), and the result does as they do, so ids change; unless "
                "that is meant, count with count_words(texts, split=tokenizer)"
            )
        return own

    def _differs(self, name: str, rules: WordRules) -> bool:
        others = dict.fromkeys({"split", "normalize", "scripts"} - {name})
        return not cut_alike(self.words.model_copy(update=others).rules(rules), rules)

    def finish(self, trained: Trained) -> Tokenizer:
        tokenizer, warnings = assemble(trained.tokenizer(self.base), self.assembly, self.template)
        lost = lost_system_prompt(self.base.config, self.template) if self.base else []
        warn(*trained.warnings, *lost, *warnings)
        return Tokenizer(tokenizer)
