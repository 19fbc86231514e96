"""Which of llama.cpp's tokenizers runs a model, and where that is known to give other ids.

A GGUF file holds no regex, only the name of one of llama.cpp's own splits. Its converter finds that
name by a hash of some ids, and so refuses every new vocabulary. We go by the split itself.
"""

from dataclasses import replace
from typing import NamedTuple

from tokmill.convert.checking import RefusedError, ties
from tokmill.convert.sentencepiece import leading_marks
from tokmill.core.phrases import some
from tokmill.core.records import Json
from tokmill.models.families import Bpe, ByteBpe, Unigram
from tokmill.models.model import Model
from tokmill.split.presets import GPT2, LLAMA3, O200K, PRESETS, QWEN2, isolate, spelled_out
from tokmill.split.rules import MARK
from tokmill.split.scripts import split_name, whole_scripts

EXACT = "train with split: llama3, qwen2, qwen35 or gpt2, which it runs exactly"
_DIGIT = {"type": "Digits", "individual_digits": True}
_BLOOM = isolate(r" ?[^(\s|[.,!?…。，、।۔،])]+")
_PUNCTUATION = {"type": "Punctuation", "behavior": "Contiguous"}
SPLITS: dict[str, list[Json]] = {  # by llama.cpp's name
    "gpt-2": PRESETS["gpt2"],
    "dbrx": PRESETS["llama3"],
    "qwen2": PRESETS["qwen2"],
    "qwen35": PRESETS["qwen35"],
    "smollm": [_DIGIT, *PRESETS["gpt2"]],
    # llama.cpp skips the third step. That changes no id, since no merge was learned across its cuts
    "falcon": [_PUNCTUATION, *PRESETS["gpt2"], *PRESETS["numbers"], isolate("[0-9][0-9][0-9]")],
    "bloom": [_BLOOM],
    "viking": [_BLOOM, _DIGIT],
    "gpt-4o": PRESETS["o200k"],
    "tekken": PRESETS["tekken"],
}
ROUGH = ("gpt-4o", "tekken")  # its regex engine lacks their classes of letters
# These match all of a text, so to remove what they do not match removes nothing.
_WHOLE = [
    isolate(each) | {"behavior": "Removed", "invert": True} for each in (GPT2, LLAMA3, QWEN2, O200K)
]


class Way(NamedTuple):
    """How llama.cpp will run a model."""

    name: str
    split: str
    differences: list[str]  # on plain text


def _unmerged(model: ByteBpe) -> list[str]:
    """The words for which `ignore_merges` matters: tokens that the merges would not make."""
    library, added = replace(model, ignore_merges=False).library(), {x.id for x in model.added}
    cut, words = library.model.tokenize, library.pre_tokenizer.pre_tokenize_str
    found = (each for each, index in model.vocab.items() if index not in added and cut(each)[1:])
    texts = ((each, model.token_bytes(each).decode(errors="replace")) for each in found)
    return [repr(text) for each, text in texts if [word for word, _ in words(text)] == [each]]


def _byte_level(model: ByteBpe) -> Way:
    rules, differences = model.rules, []
    steps = [isolate(x["pattern"]["Regex"]) if x in _WHOLE else x for x in spelled_out(rules)]
    name = next((name for name, split in SPLITS.items() if split == steps), "")
    if scripts := whole_scripts(rules):
        raise RefusedError(
            f"llama.cpp has no split that keeps {scripts[0]} words whole, as words.scripts does; "
            "extend without that setting, or start from a base with alphabet: characters"
        )
    if not name or any(step.get("add_prefix_space") for step in rules.splits):
        raise RefusedError(f"llama.cpp does not have the split {split_name(rules)}; {EXACT}")
    if name in ROUGH:
        differences.append(
            f"llama.cpp's {split_name(rules)} cuts words at combining marks, as in Hindi and "
            f"Arabic, and knows the case of A to Z only, so ids differ; {EXACT}"
        )
    if kinds := {step["type"] for step in rules.normalizers}:
        if kinds != {"NFC"}:
            raise RefusedError(f"llama.cpp does not have the normaliser {min(kinds - {'NFC'})}")
        differences.append("llama.cpp does not normalise, so give it text that is in NFC")
    if model.ignore_merges and name == "dbrx":
        name = "llama-bpe"
    elif model.ignore_merges != (name == "tekken") and (words := _unmerged(model)):
        raise RefusedError(
            f"with this split, llama.cpp has ignore_merges {'off' if model.ignore_merges else 'on'}"
            f", and so gives other ids for {some(words, 3)}"
        )
    return Way("gpt2", name, differences)


def way_of(model: Model) -> Way:
    if isinstance(model, ByteBpe):
        return _byte_level(model)
    if model.rules.marks_spaces and isinstance(model, Bpe) and model.byte_fallback:
        return Way("llama", "default", [])
    if model.rules.marks_spaces and isinstance(model, Unigram):
        lost = "llama.cpp's Unigram has no byte fallback, so rare characters are unknown there"
        advice = "; it runs BPE with alphabet: characters exactly"
        differences = [lost + advice] if model.byte_fallback else []
        return Way("t5", "default", differences + ties("llama.cpp", model))
    kind = f"a byte-level {model.family}" if model.rules.is_byte_level else f"this {model.family}"
    raise RefusedError(
        f"llama.cpp cannot run {kind} model; it runs BPE, and Unigram over characters"
    )


def beside_tokens(model: Model) -> dict[str, list[str]]:
    """How llama.cpp differs on the text beside added tokens, each with the tokens it is about."""
    found: dict[str, list[str]] = {}
    schemes = {step.get("prepend_scheme") for step in model.rules.splits}
    for token in model.added:
        ways = {
            f"puts {MARK} after {{}}, and tokenizers does not (prepend_scheme: first)": (
                "first" in schemes
            ),
            f"puts one more {MARK} before a space that follows {{}}": (
                "always" in schemes and bool(leading_marks("llama.cpp", model))
            ),
            "keeps the whitespace after {}, and tokenizers drops it (rstrip)": token.rstrip,
            "keeps the whitespace before {}, and tokenizers drops it (lstrip)": token.lstrip,
            "finds {} inside a word too, and tokenizers does not (single_word)": token.single_word,
            "looks for {} in the text as it is, and tokenizers once it has marked the spaces "
            "(normalized)": token.normalized
            and any(step["type"] == "Prepend" for step in model.rules.normalizers),
        }
        for how in (how for how, holds in ways.items() if holds):
            found.setdefault(how, []).append(token.content)
    return {
        f"llama.cpp {how.format(some(tokens, 3))}, so ids differ there": tokens
        for how, tokens in found.items()
    }
