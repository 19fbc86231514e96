"""Cut documents into words: with our scanner where it is exact, else with the library."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tokmill.core import machine
from tokmill.core.arrays import offsets_of
from tokmill.core.errors import TokmillError
from tokmill.core.phrases import size
from tokmill.core.records import Json
from tokmill.core.spans import Cut, Spans, Texts, checked
from tokmill.documents.shards import Shard
from tokmill.split.normalize import Normalizer
from tokmill.split.pattern import (
    Chain,
    Char,
    Choice,
    Node,
    Repeat,
    UnsupportedError,
    library_class,
    of_pattern,
    one_of,
    parse,
)
from tokmill.split.presets import DIGITS, GPT2, GROUP_DIGITS
from tokmill.split.replace import IF_LACKING, NEVER, Marker
from tokmill.split.rules import MARK, WordRules, unspell
from tokmill.split.scan import group_digits, scan
from tokmill.split.spelled import spelled_scanner
from tokmill.split.transducer import compile_automaton

Splitter = Callable[[Spans], Cut]  # one that normalises is not to be shared between threads

Where = Callable[[str], object]  # names the document that starts with a text, for a message

LIBRARY_ONLY = "TOKMILL_ENGINE=library"
LITERAL_MARKS = f"{{:,}} literal {MARK} in the text will decode as spaces, which they stand for"
SAMPLE_DOCUMENTS = 3  # of a shard are also run through the library,
SAMPLE_BYTES = 6000  # each up to this length


def library_splitter(rules: WordRules) -> Splitter:
    tokenizer = rules.library()
    normalizer, pre_tokenizer = tokenizer.normalizer, tokenizer.pre_tokenizer
    to_bytes = unspell if rules.is_byte_level else str.encode

    def words_of(text: str) -> list[bytes]:
        text = normalizer.normalize_str(text) if normalizer else text
        pieces = pre_tokenizer.pre_tokenize_str(text) if pre_tokenizer and text else [(text, 0)]
        return [to_bytes(piece) for piece, _ in pieces if piece]

    def split(documents: Spans) -> Cut:
        check_texts(documents)
        words = [words_of(text) for text in documents.to_text()]
        flat = Spans.from_bytes([word for document in words for word in document])
        return Cut(flat, offsets_of([*map(len, words)]))

    return split


def fast_splitter(rules: WordRules) -> Splitter:
    """Raises UnsupportedError for rules that it cannot run exactly."""
    if sum(step["type"] == "ByteLevel" for step in rules.splits) > 1:
        raise UnsupportedError("a second ByteLevel")
    firsts = [step.get("prepend_scheme") == "first" for step in rules.splits]
    if any(firsts[1:]) or (any(firsts) and rules.normalizers):
        raise UnsupportedError("a Metaspace that marks the first word alone, after other steps")
    steps, is_spelled = list[Splitter](), False
    for step in rules.splits:
        steps += _steps(json.dumps(step), is_spelled)
        is_spelled |= step["type"] == "ByteLevel"
    normalize = Normalizer(rules)

    def split(documents: Spans) -> Cut:
        spans = normalize(checked(documents))
        filled = spans.ends > spans.starts
        spans, first = spans.select(filled), offsets_of(filled)
        for step in steps:
            spans, inner = step(spans)
            first = inner[first]
        return Cut(spans, first)

    return split


def why_slow(rules: WordRules) -> str:
    """What keeps rules from the fast path; empty if nothing does."""
    if machine.library_only():
        return LIBRARY_ONLY
    try:
        fast_splitter(rules)
    except UnsupportedError as error:
        return str(error)
    return ""


class _Search(NamedTuple):
    """A split into the matches of a pattern, and the gaps between them."""

    node: Node
    keep_matches: bool = True
    keep_gaps: bool = True


@cache
def _steps(described: str, is_spelled: bool) -> list[Splitter]:
    """Our steps for one pre-tokenizer of tokenizer.json. It `is_spelled` after ByteLevel."""
    steps: list[Splitter] = []
    for part in _parts(step := json.loads(described)):
        if isinstance(part, _Search):
            kept = {"keep_matches": part.keep_matches, "keep_gaps": part.keep_gaps}
            if is_spelled:
                steps.append(spelled_scanner(part.node, **kept))
            else:
                steps.append(partial(scan, compile_automaton(part.node, **kept)))
        elif is_spelled:
            raise UnsupportedError(f"this {step['type']} after ByteLevel")
        else:
            steps.append(part)
    return steps


def _at_each(found: Char, behavior: str) -> _Search:
    """What the library's behaviours do with single characters."""
    others = Repeat(Char(tuple(sorted({0} ^ {*found.edges}))), 1, None)
    match behavior:
        case "Contiguous":
            return _Search(Repeat(found, 1, None))
        case "MergedWithNext":
            return _Search(Choice((Chain((found, replace(others, least=0))), others)))
        case "MergedWithPrevious":
            return _Search(Choice((Chain((replace(others, least=0), found)), others)))
    return _Search(found, keep_matches=behavior == "Isolated")


def _parts(step: Json) -> list[_Search | Splitter]:
    match step:
        case {"type": "ByteLevel"}:
            space = Marker(" ", for_spaces=False, before=IF_LACKING)
            prefix: list[_Search | Splitter] = [space.split] if step["add_prefix_space"] else []
            return [*prefix, _Search(parse(GPT2))] if step.get("use_regex", True) else prefix
        case {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": regex}} if regex in (
            GROUP_DIGITS,
            DIGITS,
        ):
            # The other branches of DIGITS take no digits, so they can go first, on their own.
            rest = regex.removeprefix(GROUP_DIGITS).removeprefix("|")
            return [_Search(parse(rest)), group_digits] if rest else [group_digits]
        case {"type": "Split", "behavior": "Isolated", "pattern": pattern}:
            return [_Search(of_pattern(pattern))]
        case {"type": "Split", "behavior": "Removed", "pattern": pattern, "invert": invert}:
            return [_Search(of_pattern(pattern), keep_matches=invert, keep_gaps=not invert)]
        case {"type": "Split", "pattern": {"String": text}, "invert": False} if len(text) == 1:
            return [_at_each(one_of([ord(text)]), step["behavior"])]
        case {"type": "Punctuation"}:
            marks = library_class("Punctuation", "isolates")
            return [_at_each(marks, step.get("behavior", "Isolated"))]
        case {"type": "Digits"}:
            behavior = "Isolated" if step["individual_digits"] else "Contiguous"
            return [_at_each(library_class("Digits", "isolates"), behavior)]
        case {"type": "Metaspace", "replacement": mark, "prepend_scheme": scheme}:
            marker = Marker(
                mark, for_spaces=True, before=NEVER if scheme == "never" else IF_LACKING
            )
            cut = _at_each(one_of([ord(mark)]), "MergedWithNext")
            return [marker.split, cut] if step["split"] else [marker.split]
        case {"type": "WhitespaceSplit"}:
            visible = library_class("WhitespaceSplit", "drops", negated=True)
            return [_Search(Repeat(visible, 1, None), keep_gaps=False)]
        case {"type": "BertPreTokenizer"}:
            mark = library_class("BertPreTokenizer", "isolates")
            letter = library_class("BertPreTokenizer", "isolates", "drops", negated=True)
            return [_Search(Choice((mark, Repeat(letter, 1, None))), keep_gaps=False)]
    raise UnsupportedError(f"the pre-tokenizer {step['type']} {step.get('behavior', '')}".strip())


def literal_marks(texts: Texts, rules: WordRules) -> int | None:
    """How often a batch has the character that stands for a space; None if it never does."""
    return (texts.data.tobytes().count(MARK.encode()) or None) if rules.marks_spaces else None


def sample_of(documents: Spans) -> Texts:
    """What the safety net checks of a batch: a few documents, evenly spread, cut short."""
    chosen = np.linspace(0, documents.size - 1, min(SAMPLE_DOCUMENTS, documents.size)).astype(int)
    some = documents.select(chosen)
    short = Spans(
        some.data, some.starts, np.minimum(some.ends, some.starts + np.int64(SAMPLE_BYTES))
    )
    return Texts.from_strings(each.decode(errors="ignore") for each in short.to_bytes())


def disagreement(where: Where, what: str, text: str) -> TokmillError:
    return TokmillError(
        f"{where(text)}: tokmill and the tokenizers library give different {what} for the text "
        f"that starts {text[:40]!r}\n  this is a bug in tokmill: please report it, and until "
        "then set TOKMILL_ENGINE=library"
    )


def check_words(fast: Splitter, library: Splitter, documents: Spans, where: Where) -> None:
    sample = sample_of(documents)
    for index, text in enumerate(sample.to_text()):
        one = sample.select(slice(index, index + 1))
        if fast(one).spans.to_bytes() != library(one).spans.to_bytes():
            raise disagreement(where, "words", text)


MEMORY_PER_BYTE = 300  # of a document, at the library's peak
USUAL_MEMORY = 750_000_000  # for one document, unless TOKMILL_MEMORY allows more


def _limit() -> int:
    return max(USUAL_MEMORY, machine.stated_memory() or 0) // MEMORY_PER_BYTE


def _too_long(what: object, length: int) -> TokmillError:
    need = -(-length * MEMORY_PER_BYTE // 10**9)
    return TokmillError(
        f"{what} has {size(length)}, and the limit is {size(_limit())} for what goes through the "
        "tokenizers library; drop it with clean.max_chars, cut a text file up with documents, or "
        f"set TOKMILL_MEMORY={need}GB if each worker can have that much"
    )


def check_texts(texts: Spans) -> None:
    if (longest := int((texts.ends - texts.starts).max(initial=0))) > _limit():
        raise _too_long("a text", longest)


def check_shards(shards: Iterable[Shard]) -> None:
    """Before any work is done, and with the document's origin."""
    for shard in shards:
        if shard.amount.bytes <= _limit():
            continue
        for documents in shard.documents():
            lengths = documents.lengths()
            if lengths.max() > _limit():
                raise _too_long(documents.origin(int(lengths.argmax())), int(lengths.max()))
