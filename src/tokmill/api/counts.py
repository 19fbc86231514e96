"""Word counts as an object: count once, and train from them as often as you like."""

import math
import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self, Unpack

import numpy as np

from tokmill.api.keywords import CountKeywords, Normalize, Split, spelled_out
from tokmill.api.telling import bars, warn
from tokmill.api.texts import Keywords, as_batches
from tokmill.api.tokenizer import TextsLike, Tokenizer
from tokmill.core.errors import TokmillError
from tokmill.core.files import replacing_folder
from tokmill.core.phrases import plural
from tokmill.core.progress import Progress
from tokmill.core.records import total
from tokmill.core.spans import Texts
from tokmill.core.work.manifest import MANIFEST, open_artifact, write_manifest
from tokmill.count import counts as stored
from tokmill.count.counter import WordCounter
from tokmill.count.counting import count_texts, counts_of, write_words
from tokmill.count.counts import CountFigures, Volume, read_counts
from tokmill.count.settings import BYTE_LEVEL, Words
from tokmill.documents.sampling import drawn
from tokmill.split.presets import cut_alike, for_counting
from tokmill.split.rules import MARKING, WordRules, sequence
from tokmill.split.scripts import split_name
from tokmill.split.splitter import fast_splitter, library_splitter, why_slow

LABEL = "counts/texts"


class Counts:
    """The distinct words of some text, and how often each occurs. Every trainer takes them.

    >>> counts = count_words(["the mill", "the wheel"], split="gpt2")
    >>> (counts + Counts.from_dict({" mill": 7}, split="gpt2")).to_dict()
    {' mill': 8, 'the': 2, ' wheel': 1}
    """

    def __init__(self, words: stored.Counts) -> None:
        """Use `count_words`, `from_dict` or `load`."""
        if not isinstance(words, stored.Counts):
            raise TypeError("use Counts.from_dict(counts, split=...), Counts.load or count_words")
        self._words = words

    @property
    def split(self) -> str:
        """The preset that cut the text into these words; or else its steps."""
        return split_name(self._words.rules)

    def __len__(self) -> int:
        return self._words.figures.distinct

    def __repr__(self) -> str:
        words = plural(self._words.figures.words, "word")
        return f"<Counts of {words}, {len(self):,} distinct, by the split {self.split}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Counts):
            return NotImplemented
        return (
            cut_alike(self._words.rules, other._words.rules) and self.to_dict() == other.to_dict()
        )

    def __add__(self, other: "Counts") -> "Counts":
        if not isinstance(other, Counts):
            return NotImplemented
        if not cut_alike(self._words.rules, other._words.rules):
            told = f"are by the split {self.split}, and those by {other.split}"
            if self.split == other.split:
                told = "are normalised otherwise than those"
            raise TokmillError(f"these counts {told}; count both with the same settings")
        return Counts(_added([self._words, other._words]))

    def __radd__(self, other: int) -> Self:
        """For `sum`, which starts from 0."""
        return self if other == 0 else NotImplemented

    def to_dict(self) -> dict[str, float]:
        """The commonest first. A count is whole, unless a project gave its source a weight."""
        scale, found = self._words.scale, list[tuple[str, float]]()
        for words, times in self._words:
            found += zip(
                words.to_text(), (times / scale if scale > 1 else times).tolist(), strict=True
            )
        return dict(sorted(found, key=lambda each: (-each[1], each[0])))

    @classmethod
    def from_dict(
        cls,
        counts: Mapping[str, int],
        *,
        split: Split | Tokenizer,
        normalize: Normalize | None = None,
    ) -> Self:
        """From counts made elsewhere, with each word as the text has it, such as `" mill"`."""
        _, rules = _settings(split, {"normalize": normalize})
        words, times = _checked(counts)
        if (
            rules.is_byte_level
            and any(each[:1] == "Ġ" for each in words)
            and " " not in "".join(words)
        ):
            warn(
                "the words seem to be spelled as byte-level tokens, with Ġ for a space; if so, "
                "give tokenizers.decoders.ByteLevel().decode([word]) for each"
            )
        # These are words already, so nothing goes before them.
        steps = [step for step in rules.normalizers if step != MARKING[0]]
        bare = rules._replace(normalizer=sequence(steps, "normalizers"))
        split_up = library_splitter(bare) if why_slow(bare) else fast_splitter(bare)
        (found, first), counter = split_up(texts := Texts.from_strings(words)), WordCounter()
        if len(odd := np.flatnonzero((parts := np.diff(first)) != 1)):
            warn(
                f"the split {split_name(rules)} does not take {plural(len(odd), 'key')} for one "
                f"word, such as {words[odd[0]][:40]!r}; the words that it finds there are counted"
            )
        counter.add(found, np.repeat(times, parts))
        volume = Volume(0, int(times @ (texts.ends - texts.starts)), int(times @ parts))
        return cls(counts_of(counter, rules, {"texts": volume}))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a folder like a project's `data/counts/NAME`. It replaces earlier counts there."""
        folder = Path(path).expanduser().resolve()
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            if not _holds_counts(folder):
                raise TokmillError(f"{path} exists, and holds no counts; name a new folder")
            own = {*open_artifact(folder).manifest.files, MANIFEST, "labels"}
            if others := sorted({each.name for each in folder.iterdir()} - own):
                raise TokmillError(f"{path} holds {others[0]} too; move that, or name a new folder")
        with replacing_folder(folder) as draft:
            write_words(draft, self._words)
            write_manifest(draft, LABEL, {"split": [self.split]}, self._words.figures, known={})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From a folder that `save` wrote, or from a project's `data/counts/NAME`."""
        if not _holds_counts(folder := Path(path).expanduser()):
            advice = "give a folder that Counts.save wrote, or data/counts/NAME"
            raise TokmillError(f"{path} holds no counts; {advice}")
        found = read_counts(open_artifact(folder, CountFigures))
        figures = replace(found.figures, parallel=None, parallel_counted=None)
        return cls(stored.Counts(figures, list(found)))

    def _for_model(self, rules: WordRules, min_count: int) -> stored.Counts:
        """Under other `rules` for the same words."""
        words = _added([self._words], min_count) if min_count > 1 else self._words
        return replace(words, figures=replace(words.figures, **rules._asdict()))


def _holds_counts(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and open_artifact(folder).label.startswith("counts/")


def _checked(counts: Mapping[str, int]) -> tuple[list[str], np.ndarray]:
    """Without the words that never occur."""
    kept = {}
    for word, count in counts.items():
        if not isinstance(word, str):
            raise TypeError(f"the word {word!r} is of type {type(word).__name__}; give strings")
        if not hasattr(count, "__index__") or count < 0:
            raise TokmillError(f"the count of {word!r} is {count!r}; give whole numbers from 0 on")
        if word.encode(errors="ignore").decode() != word:
            raise TokmillError(f"the word {word!r} holds half of a character; mend it")
        if count:
            kept[word] = operator.index(count)
    if sum(len(word) * count for word, count in kept.items()) >= 2**60:
        raise TokmillError("the counts would not fit 64 bits; make them all smaller")
    return [*kept], np.array([*kept.values()], np.int64)


def _added(parts: Sequence[stored.Counts], min_count: int = 1) -> stored.Counts:
    counter, scale = WordCounter(), math.lcm(*(each.scale for each in parts))
    volumes: dict[str, list[Volume]] = {}
    for part in parts:
        for words, times in part:
            counter.add(words, times * (scale // part.scale))
        whole = {"texts": total(Volume, [part.figures])}  # release 0.1 recorded no sources
        for label, volume in (part.figures.by_source or whole).items():
            volumes.setdefault(label, []).append(volume)
    by_source = {label: total(Volume, each) for label, each in volumes.items()}
    return counts_of(counter, parts[0].rules, by_source, min_count, scale)


def _settings(
    split: Split | Tokenizer | None, given: Mapping[str, object]
) -> tuple[Keywords, WordRules]:
    if isinstance(split, Tokenizer):
        keywords, default = Keywords(given, [Words]), for_counting(split._parts.model.rules)
    else:
        keywords, default = Keywords({**given, "split": split}, [Words]), BYTE_LEVEL
    return keywords, keywords.words.rules(default)


@spelled_out
def count_words(
    texts: TextsLike,
    *,
    split: Split | Tokenizer | None = None,
    scripts: str | Sequence[str] | None = None,
    progress: bool | None = None,
    **keywords: Unpack[CountKeywords],
) -> Counts:
    """Count the words of some texts, on all cores. `texts` is as for `train_bpe`.

    `split` is `o200k` by default. For `extend` or `trim`, give the tokenizer itself as the split;
    and for `extend`, the same `scripts` as there.
    """
    given, rules = _settings(split, {**keywords, "scripts": scripts})
    return Counts(counted(as_batches(texts, given.source), given.words, rules, bars(progress)))


def counted(
    batches: Iterable[Texts], words: Words, rules: WordRules, progress: Progress
) -> stored.Counts:
    available = 0
    if isinstance(words.sample, int):  # a size is a share of all the text, so that is read first
        batches = list(batches)
        available = sum(batch.length for batch in batches)
    share = words.share_of(available)

    def chosen() -> Iterator[Texts]:
        for batch in batches:
            yield drawn(batch, share)
            advance(batch.length)

    with progress("count", 0) as advance:
        counts = count_texts(
            chosen(), rules, words.min_count, bool(why_slow(rules)), words.skip or ()
        )
    if not counts.figures.bytes and share == 1:
        raise TokmillError("texts holds no text; if it is a generator, it may be used up")
    return counts
