"""Go on training a BPE model, without moving an id.

Each distinct word is encoded with the base's merges, and the merge loop goes on from there. With
a coarser split than the base's, the new tokens can cross spaces: that is SuperBPE's second stage.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from tokmill.core.errors import SettingError, within
from tokmill.core.machine import library_only
from tokmill.core.phrases import plural
from tokmill.core.progress import Progress, silent
from tokmill.core.settings import VocabSize
from tokmill.core.spans import Spans, Texts, WordModel
from tokmill.core.unicode import END, members
from tokmill.count.counts import Counts
from tokmill.encode.encoder import Encoder
from tokmill.encode.word_models import word_model
from tokmill.models.families import BYTE_TOKENS, Bpe, ByteBpe
from tokmill.models.model import Model
from tokmill.models.tokenizer import NewToken
from tokmill.split.pattern import Repeat, UnsupportedError, char_class
from tokmill.split.presets import for_model
from tokmill.split.rules import BYTE_SYMBOLS
from tokmill.split.scan import scan
from tokmill.split.scripts import class_of, cuts_words, holds, main_script
from tokmill.split.transducer import compile_automaton
from tokmill.train.base import Trained, check_fits, check_sizes
from tokmill.train.batches import check_memory, encoded
from tokmill.train.characters import character_counts, common_characters, losses
from tokmill.train.merge.limits import Limits, content_of, joiner
from tokmill.train.merge.parity import learn_balanced
from tokmill.train.settings import COVERAGE, Balancing


class Extension(Balancing):
    keep: VocabSize | None = None
    """Start from only the base's first tokens. By default all of them."""
    max_token_bytes: Annotated[int, Field(ge=2)] | None = None
    """The longest new token, inclusive."""
    max_words: Annotated[int, Field(ge=1)] | None = None
    """The most words, as spaces part them, in a new token. SuperBPE uses 4."""
    colon_rule: bool | None = None
    """No new token may hold a colon followed by a space. By default on if `max_words` is set."""
    add_missing_bytes: bool | None = None
    """Add a token for each byte that the base lacks, and so loses from any text."""


def _kept(base: Bpe, keep: int | None) -> tuple[Bpe, list[str]]:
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


def _bytes_per_symbol(counts: Counts, encode: WordModel) -> float:
    """From the first words: they are in hash order, so a fair sample."""
    words = next(iter(counts)).words.select(slice(2000))
    return float(words.ends[-1]) / max(1, len(encode(words).ids))


def _with_bytes(model: Bpe, wanted: bool) -> tuple[dict[str, list[int]], list[str]]:
    """The tokens for the bytes that the base lacks, if they are wanted; else a warning."""
    if isinstance(model, ByteBpe):
        missing = [BYTE_SYMBOLS[byte] for byte in model.missing_bytes]
    else:  # an ASCII character that is a token needs no byte
        known = model.vocab
        missing = [
            each
            for n, each in enumerate(BYTE_TOKENS)
            if each not in known and (n > 127 or chr(n) not in known)
        ]
    if wanted or not missing:
        return {token: [] for token in missing}, []
    lacks = f"the base has no token for {plural(len(missing), 'byte value')}"
    return {}, [f"{lacks}, so text loses them; add_missing_bytes: true adds them"]


def _new_characters(
    model: Bpe, counts: Counts, scripts: Sequence[str], most: int
) -> dict[str, list[int]]:
    """The corpus's common characters that the base spells as bytes, and those bytes' ids."""
    if isinstance(model, ByteBpe):
        return {}
    totals = character_counts(counts)
    if scripts:
        totals *= members(class_of(scripts))
    common = common_characters(totals, COVERAGE, END)
    lacking = [each for each in common if each not in model.vocab and not each.isascii()][:most]
    spelled = word_model(model)(Spans.from_bytes([each.encode() for each in lacking]))
    return dict(zip(lacking, spelled.to_lists(), strict=True))


def _has_any(counts: Counts, scripts: Sequence[str]) -> bool:
    return bool(character_counts(counts)[members(class_of(scripts))].any())


def extend(
    base: Bpe,
    counts: Counts,
    settings: Extension,
    scripts: Sequence[str] = (),
    progress: Progress = silent,
) -> Trained:
    check_sizes(settings.vocab_size, settings.keep, base.size)
    check_fits(base.rules, counts.rules)
    old, warnings = _kept(base, settings.keep)
    check_sizes(settings.vocab_size, None, old.size)
    if scripts and not _has_any(counts, scripts):
        raise SettingError("words.scripts", f"the corpus has no {' or '.join(scripts)}; add some")
    pieces, lacks = _with_bytes(old, bool(settings.add_missing_bytes))
    if (room := settings.vocab_size - old.size - len(pieces)) < 0:
        raise SettingError("vocab_size", f"the missing bytes do not fit; add {-room:,} or more")
    try:
        pieces |= _new_characters(old, counts, scripts, room // 2)
        ids = {text: index for index, text in enumerate(pieces, old.size)}
        start = replace(old, rules=for_model(counts.rules), vocab=old.ids | ids)
        encode = word_model(start)
    except UnsupportedError as error:
        raise SettingError("base", f"it has {error}; set add_missing_bytes: true") from None
    by_id = {index: text for text, index in start.ids.items()}
    colon_rule = settings.max_words if settings.colon_rule is None else settings.colon_rule
    limits = Limits(
        settings.max_token_bytes,
        settings.max_words,
        bool(colon_rule),
        scripts,
        settings.whole_characters,
    )
    density = _bytes_per_symbol(counts, encode)
    learned = learn_balanced(
        counts,
        partial(encoded, encode=encode),
        check_memory(counts.figures, settings.vocab_size, density, settings.balance),
        [by_id.get(index, f" unused {index}") for index in range(start.size)],  # none has a space
        joiner(start, limits),
        settings,
        progress,
    )
    new_ids = {text: index for index, text in enumerate(learned.tokens) if index >= old.size}
    model = replace(start, vocab=old.ids | new_ids, merges=[*old.merges, *learned.merges])
    pieces |= {text: [index] for text, index in old.ids.items()}
    for left, right in learned.merges:
        pieces.setdefault(left + right, pieces[left] + pieces[right])
    new_tokens = [
        NewToken(index, text, content_of(text, model).decode(errors="replace"), pieces[text])
        for text, index in new_ids.items()
    ]
    if not isinstance(model, ByteBpe):
        warnings += losses(counts, ())
    if not (scripts or settings.balance):
        warnings += _strays(model, new_tokens)
    return Trained(
        model,
        model.figures(kept=old.size, merges=len(model.merges)),
        [*warnings, *lacks, *learned.remarks, *_why_short(model, new_tokens, learned.shortfall)],
        new_tokens,
    )


def _strays(model: Bpe, new_tokens: list[NewToken]) -> list[str]:
    """A warning, if the new tokens are mostly of one script, and some are not.

    Superwords are for all of the text, and their split changes its ids whatever the script.
    """
    if any(len(each.text.split()) > 1 for each in new_tokens):
        return []
    if (main := main_script([each.text for each in new_tokens])) is None or main == "Latin":
        return []
    count = sum(not holds(content_of(each.token, model), [main]) for each in new_tokens)
    told = (
        f"{count:,} new tokens hold no {main}, so text in other scripts changes its ids; "
        f"if they are all meant for {main}, set words.scripts: [{main}]"
    )
    return [told] if count else []


def _why_short(model: Bpe, new_tokens: list[NewToken], shortfall: str | None) -> list[str]:
    """No amount of text helps where the split has cut the words up already, so none is advised."""
    script = main_script([each.text for each in new_tokens])
    if not script or not cuts_words(model.rules, [script]):
        return [shortfall] if shortfall else []
    return [
        f"the split cuts {script} words at their vowel signs, so no token can hold a whole one, "
        f"and there are {model.size:,} tokens; set words.scripts: [{script}]"
    ]


SAMPLE_BYTES = 20_000_000  # of the corpus, to see whose ids change
HARM_CAUSES = "keep, split, normalize and add_missing_bytes can each do that"


class Harm(NamedTuple):
    """What an extension does to text that it was not meant for."""

    documents: int
    others: int  # with none of the scripts
    changed: int  # of those

    def told(self, scripts: Sequence[str], noun: str) -> str:
        named = " or ".join(scripts) or "known script"
        if not self.others:
            return f"every {noun} has {named}, so none shows how other scripts fare"
        return f"{self.changed:,} of {plural(self.others, noun)} with no {named} change their ids"


def harm(base: Model, extended: Model, batches: Iterable[Texts], scripts: Sequence[str]) -> Harm:
    """With no `scripts`, every document counts as another."""
    runs = Repeat(char_class(class_of(scripts) if scripts else r"[^\s\S]"), 1, None)
    automaton, encoders = compile_automaton(runs, keep_gaps=False), list[Encoder]()
    documents = others = changed = 0
    for texts in batches:
        without = texts.select(np.diff(scan(automaton, texts).first) == 0)
        documents, others = documents + texts.size, others + without.size
        if without.size:
            encoders = encoders or [Encoder(each, slow=library_only()) for each in (base, extended)]
            old, new = (each.encode(without).documents.to_lists() for each in encoders)
            changed += sum(one != other for one, other in zip(old, new, strict=True))
    return Harm(documents, others, changed)
