"""Keep the tokens of a model that serve a corpus best, and number them afresh."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from tokmill.core.errors import SettingError
from tokmill.core.phrases import plural
from tokmill.core.progress import Progress, silent
from tokmill.core.settings import Settings, VocabSize
from tokmill.core.spans import Spans
from tokmill.count.counts import Counts
from tokmill.encode.inspection import text_tokens, unreachable
from tokmill.encode.unigram import Viterbi
from tokmill.encode.word_models import any_word_model
from tokmill.models.families import NEVER, Bpe, ByteUnigram, Unigram, fallback_ids
from tokmill.models.model import ByteLevel, Model
from tokmill.models.post_processors import renumbered
from tokmill.split.pattern import UnsupportedError
from tokmill.split.presets import for_model
from tokmill.split.rules import BYTE_SYMBOLS, MARK, flatten, sequence
from tokmill.train.base import Trained, check_fits
from tokmill.train.batches import usage
from tokmill.train.characters import character_counts, losses
from tokmill.train.trim.merges import best_merges
from tokmill.train.trim.rounds import ByViterbi, by_lookup, in_rounds
from tokmill.train.trim.scripts import without_other_scripts


class Trimming(Settings):
    vocab_size: VocabSize | None = None
    """The number of tokens, special ones included. By default, all that the corpus uses."""
    objective: Literal["same_family", "fewest_tokens"] = "same_family"
    """`same_family` keeps the base's merges or scores. `fewest_tokens` gives a Unigram model that
    cuts each word into as few of the kept tokens as can be."""


def _falls_back(model: Model) -> bool:
    """Whether it can spell any character that is not ASCII."""
    return min(fallback_ids(model)[128:]) >= 0


def _fixed(model: Model, counts: Counts) -> set[str]:
    """The tokens without which text would be lost: of the corpus, or of any plain English."""
    texts = text_tokens(model)
    fixed = model.ids.keys() - texts.keys()
    seen = None if model.rules.is_byte_level or _falls_back(model) else character_counts(counts)
    prefix = getattr(model, "continuing_subword_prefix", None) or ""
    suffix = getattr(model, "end_of_word_suffix", None) or ""
    for token in texts:
        if len(bare := token.removeprefix(prefix).removesuffix(suffix) or token) == 1:
            is_basic = model.rules.is_byte_level or bare.isascii() or bare == MARK
            if is_basic or (seen is not None and seen[ord(bare)]):
                fixed.add(token)
    return fixed


def _for_fewest_tokens(base: Model) -> Unigram:
    """The base's tokens as a Unigram model in which each costs the same."""
    if not (isinstance(base, ByteLevel) or _falls_back(base)):
        problem = "fewest_tokens needs a byte-level base, or one with byte fallback; remove this"
        raise SettingError("objective", problem)
    texts, names = text_tokens(base), sorted(base.ids, key=base.ids.__getitem__)
    vocab = [(name, -1.0 if name in texts else NEVER) for name in names]
    vocab += [(BYTE_SYMBOLS[byte], -1.0) for byte in base.missing_bytes]
    ids = {name: index for index, name in enumerate(names)}
    by_byte, unknown = isinstance(base, ByteLevel), base.unknown_id
    return (ByteUnigram if by_byte else Unigram)(
        rules=base.rules,
        added=tuple(replace(each, id=ids[each.content]) for each in base.added),
        post_processor=base.post_processor,
        decoder=base.decoder,
        unk_id=next((ids[name] for name in names if base.ids[name] == unknown), None),
        vocab=vocab,
        byte_fallback=not by_byte,
    )


def _trimmed_unigram(
    model: Unigram, tokens: set[str], fixed: set[str], words: Counts,
    size: int, rescore: bool, progress: Progress,
) -> Unigram:  # fmt: skip
    texts, names = text_tokens(model), [name for name, _ in model.vocab]
    spans = Spans.from_bytes([texts.get(name, b"") for name in names])
    try:
        cut = Viterbi.of(model, spans)
    except UnsupportedError as error:
        raise SettingError("base", f"it is {error}; use one with an unknown token") from None
    costs = ByViterbi(cut, spans, words, rescore=rescore)
    ids, always = (
        np.sort([model.ids[name] for name in each & {*names}]) for each in (tokens, fixed)
    )
    outside = len(tokens) - len(ids)  # added tokens that the vocabulary lacks
    ids = in_rounds(ids, always, size - outside, costs, progress)
    if rescore:
        costs.usage(ids)
        scored = zip(names, costs.cut.scores.tolist(), strict=True)
        model = replace(model, vocab=[(name, s if name in texts else NEVER) for name, s in scored])
    return model.only(names[index] for index in ids.tolist())


def trim(
    base: Model, counts: Counts, settings: Trimming, scripts: Sequence[str] = (),
    progress: Progress = silent,
) -> Trained:  # fmt: skip
    size, fewest = settings.vocab_size or 0, settings.objective == "fewest_tokens"
    check_smaller(settings, base.size)
    check_fits(base.rules, counts.rules)
    model = replace(base, rules=for_model(counts.rules))
    model = _for_fewest_tokens(model) if fewest else model
    fixed = _fixed(model, counts)
    if 0 < size < len(fixed):
        raise SettingError(
            "vocab_size", f"the added tokens and the alphabet need {len(fixed):,}; raise it"
        )
    tokens = model.ids.keys() - set(unreachable(model)) | fixed
    tokens, strays = without_other_scripts(model, tokens, fixed, counts, scripts)
    if not size:  # of BPE, the parts of these stay too
        used = usage(counts, any_word_model(model), model.size)
        fixed |= {name for name in tokens if used[model.ids[name]]}
        size, tokens = len(fixed), tokens if isinstance(model, Bpe) else fixed
    if isinstance(model, Unigram):
        model = _trimmed_unigram(model, tokens, fixed, counts, size, fewest, progress)
    elif isinstance(model, Bpe):
        used = usage(counts, any_word_model(model), model.size)
        model = model.only(best_merges(model, tokens, fixed, used, size))
    else:
        ids, always = (np.sort([model.ids[name] for name in each]) for each in (tokens, fixed))
        kept = set(in_rounds(ids, always, size, by_lookup(model, counts), progress).tolist())
        model = model.only(name for name, index in model.ids.items() if index in kept)
    steps = [renumbered(each, model.ids) for each in flatten(model.post_processor, "processors")]
    model = replace(model, post_processor=sequence(steps, "processors"))
    old_ids = [base.ids.get(name) for name in sorted(model.ids, key=model.ids.__getitem__)]
    warnings = strays + _warnings(base, model, counts, size, scripts)
    return Trained(model, model.figures(), warnings, old_ids=old_ids)


def check_smaller(settings: Trimming, base_size: int | None) -> None:
    """`base_size` is None while it is not known."""
    if base_size and (settings.vocab_size or 0) > base_size:
        raise SettingError("vocab_size", f"the base has only {base_size:,} tokens; lower it")


def _warnings(
    base: Model, model: Model, counts: Counts, size: int, scripts: Sequence[str]
) -> list[str]:
    warnings = losses(counts, ()) if counts.figures.space_marks else []
    if model.size < size:
        text = f"{' or '.join(scripts)} text".lstrip()
        warnings.append(
            f"only {model.size:,} of {size:,} tokens: no {text} becomes the base's others"
        )
    if added := model.ids.keys() - base.ids.keys():
        bytes_added = plural(len(added), "byte")
        warnings.append(f"added {bytes_added} that the base lacks; old_ids.json has null for each")
    gone = sum(len(token) == 1 for token in base.ids.keys() - model.ids.keys())
    if gone and not _falls_back(model):
        warnings.append(
            f"dropped {plural(gone, 'character')} that the corpus lacks, which are now unknown; "
            "to keep a script, add some of its text"
        )
    return warnings
