"""How two related tokenizers differ: in their tokens, and in the ids that they give some text."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tokmill.core.phrases import percent, plural
from tokmill.core.spans import Texts
from tokmill.encode.encoder import Encoder
from tokmill.encode.inspection import TokenSpan, token_spans
from tokmill.models.model import Model
from tokmill.models.post_processors import around

SHARED = 0.85  # of the smaller vocabulary; gpt2 and SmolLM2 share 0.75, and are no kin
SAME_IDS = 0.5  # or so much of it keeps its ids
LISTED = 24  # tokens of each kind
EXAMPLES = 3
CANDIDATES = 200  # documents among which the examples are sought
LONG = 20_000  # bytes; a longer document is slow to cut with offsets, so it is the last choice
BEFORE, AFTER = 10, 18  # characters around the first difference


class Change(NamedTuple):
    text: str
    old: int | None  # its id
    new: int | None

    @property
    def ids(self) -> str:
        return " → ".join(str(each) for each in (self.old, self.new) if each is not None)


class Changes(NamedTuple):
    total: int
    first: list[Change]


class Difference(NamedTuple):
    old: str  # the names of the two
    new: str
    tokens: dict[str, Changes]  # added, removed and moved
    around: tuple[str, str]  # what each puts around a text, such as BOS
    documents: int
    differing: int  # the documents whose ids differ
    recut: int  # those of them whose tokens differ too
    examples: list[tuple[list[TokenSpan], list[TokenSpan]]]  # a stretch of text under each

    @property
    def sentences(self) -> list[str]:
        counts = ", ".join(f"{each.total:,} {kind}" for kind, each in self.tokens.items())
        same = not any(each.total for each in self.tokens.values())
        found = ["They have the same tokens and ids." if same else f"Tokens: {counts}."]
        documents = plural(self.documents, "document")
        if self.differing:
            share = percent(self.differing / self.documents)
            found.append(f"The ids differ in {self.differing:,} of {documents} ({share}).")
            if self.recut < self.differing:
                alike = f"{self.differing - self.recut:,}" if self.recut else "all"
                found[-1] += f" In {alike} of those, the tokens themselves are the same."
        else:
            found.append(f"The ids differ in none of {documents}.")
        if len({*self.around}) > 1:
            found.append(
                f"Around each text, and not counted here: {self.old} gives {self.around[0]}, "
                f"and {self.new} gives {self.around[1]}."
            )
        return found


def _kinship(one: Model, other: Model) -> float:
    """The share of their tokens that both have; 0 if they are not related."""
    ours, theirs = one.ids, other.ids
    shared, smaller = ours.keys() & theirs.keys(), min(len(ours), len(theirs))
    unmoved = sum(ours[token] == theirs[token] for token in shared)
    is_related = len(shared) >= SHARED * smaller or unmoved >= SAME_IDS * smaller
    return len(shared) / (len(ours) + len(theirs) - len(shared)) if is_related else 0


def related(models: Mapping[str, Model]) -> Iterator[tuple[str, str]]:
    """For each one that has kin before it: the closest of those, and itself."""
    names = [*models]
    for at, name in enumerate(names):
        kin = {each: _kinship(models[each], models[name]) for each in names[:at]}
        if any(kin.values()):
            yield max(kin, key=kin.__getitem__), name


def _changes(tokens: list[str], model: Model, old: Model, new: Model) -> Changes:
    """`model` is one of the two that has those tokens."""
    added = {each.content for each in model.added}

    def change(token: str) -> Change:
        content = token.encode() if token in added else model.token_bytes(token)
        text = content.decode(errors="backslashreplace")
        return Change(text, old.ids.get(token), new.ids.get(token))

    return Changes(len(tokens), [*map(change, sorted(tokens, key=model.ids.__getitem__)[:LISTED])])


def _around(model: Model) -> str:
    """As in `<s> … </s>`."""
    before, after = around(model)
    names = {index: token for token, index in model.ids.items() if index in (*before, *after)}
    parts = [[names.get(each, str(each)) for each in side] for side in (before, after)]
    return " ".join([*parts[0], "…", *parts[1]]) if before or after else "nothing"


def _stretch(spans: list[TokenSpan], start: int, stop: int) -> list[TokenSpan]:
    """Those that reach into some characters."""
    ends = np.cumsum([len(each.text) for each in spans])
    return spans[int(ends.searchsorted(start, "right")) : int(ends.searchsorted(stop)) + 1]


def _example(
    old: Encoder, new: Encoder, text: str, renumbered: list[int] | None
) -> tuple[list[TokenSpan], list[TokenSpan]]:
    """Around the first token that differs, or without `renumbered` the first id."""
    ours, theirs = token_spans(old.library, text), token_spans(new.library, text)
    place = 0
    for one, other in zip(ours, theirs, strict=False):
        ids = [renumbered[each] for each in one.ids] if renumbered else one.ids
        if ids != other.ids:
            break
        place += len(one.text)
    start, stop = place - BEFORE, place + AFTER
    return _stretch(ours, start, stop), _stretch(theirs, start, stop)


def difference(
    names: tuple[str, str], old: Encoder, new: Encoder, texts: list[Texts]
) -> Difference:
    was, now = old.model.ids, new.model.ids
    moved = [token for token in was.keys() & now.keys() if was[token] != now[token]]
    tokens = {
        "added": _changes([*now.keys() - was.keys()], new.model, old.model, new.model),
        "removed": _changes([*was.keys() - now.keys()], old.model, old.model, new.model),
        "moved": _changes(moved, old.model, old.model, new.model),
    }
    renumbered = np.full(old.model.size, -1)
    renumbered[[*was.values()]] = [now.get(token, -1) for token in was]
    differing, recut, candidates = 0, 0, list[tuple[bool, str]]()
    for batch in texts:
        ours, theirs = old.encode(batch).documents, new.encode(batch).documents
        rows = (np.split(each.ids, each.offsets[1:-1]) for each in (ours, theirs))
        for content, one, other in zip(batch.to_bytes(), *rows, strict=True):
            if not np.array_equal(one, other):
                is_recut = not np.array_equal(renumbered[one], other)
                differing, recut = differing + 1, recut + is_recut
                if (recut if is_recut else differing - recut) <= CANDIDATES:
                    candidates.append((is_recut, content.decode()))
    examples, table = [], renumbered.tolist()
    for is_recut, text in sorted(candidates, key=lambda x: (not x[0], max(len(x[1]), LONG))):
        if (found := _example(old, new, text, table if is_recut else None)) not in examples:
            examples.append(found)
        if len(examples) == EXAMPLES:
            break
    both = _around(old.model), _around(new.model)
    documents = sum(each.size for each in texts)
    return Difference(*names, tokens, both, documents, differing, recut, examples)
