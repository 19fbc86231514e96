"""The named splits, as pre-tokenizers in the form that tokenizer.json has."""

from tokmill.core.records import Json
from tokmill.split.rules import WordRules, byte_level, sequence

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
QWEN2 = LLAMA3.replace(r"\p{N}{1,3}", r"\p{N}")
QWEN35 = QWEN2.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}")
O200K = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
)
TEKKEN = O200K.replace(f"{_CONTRACTION}?", "").replace(r"\p{N}{1,3}", r"\p{N}")
GROUP_DIGITS = r"(?=(\d{3})+(?!\d))"  # an empty match before each group of three, from the right
DIGITS = rf"{GROUP_DIGITS}| ?\p{{L}}+| ?[^\s\p{{L}}\p{{N}}]+|\s+(?!\S)|\s+"
SUPERWORD = r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"
# Spaces are marks by then. A model needs no such split, since none of its tokens crosses one.
SENTENCEPIECE = r"▁*[\p{L}\p{M}]+|▁*\p{N}+|▁*[^▁\p{L}\p{M}\p{N}]+|▁+"


def isolate(regex: str) -> Json:
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


def remove(text: str) -> Json:
    return {"type": "Split", "pattern": {"String": text}, "behavior": "Removed", "invert": False}


_NUMBERS = {"type": "Digits", "individual_digits": False}
# GROUP_DIGITS takes quadratic time in the library, so longer numbers are cut first.
_CAPPED_NUMBERS = [_NUMBERS, isolate(r"\d{510}")]

PRESETS: dict[str, list[Json]] = {
    "o200k": [isolate(O200K)],
    "gpt2": [isolate(GPT2)],
    "llama3": [isolate(LLAMA3)],
    "qwen2": [isolate(QWEN2)],
    "qwen35": [isolate(QWEN35)],
    "tekken": [isolate(TEKKEN)],
    "bert": [{"type": "BertPreTokenizer"}],
    "whitespace": [{"type": "WhitespaceSplit"}],
    "numbers": [_NUMBERS],
    "digits": [*_CAPPED_NUMBERS, isolate(DIGITS)],
    "digits_only": [*_CAPPED_NUMBERS, isolate(GROUP_DIGITS)],
    "superword": [isolate(SUPERWORD)],
    "sentencepiece": [isolate(SENTENCEPIECE)],
}


def for_counting(rules: WordRules) -> WordRules:
    """A model's rules, with the split that it leaves out if it takes whole texts."""
    cuts = any(step.get("split") for step in rules.splits)
    if not rules.marks_spaces or cuts:
        return rules
    steps = [*rules.splits, *PRESETS["sentencepiece"]]
    return rules._replace(pre_tokenizer=sequence(steps, "pretokenizers"))


def for_model(rules: WordRules) -> WordRules:
    """The reverse of `for_counting`."""
    if rules.splits[-1:] != PRESETS["sentencepiece"]:
        return rules
    return rules._replace(pre_tokenizer=sequence(rules.splits[:-1], "pretokenizers"))


def spelled_out(rules: WordRules) -> list[Json]:
    """The steps that cut, with ByteLevel's own regex as a step like any other."""
    steps = []
    for step in rules.splits:
        if step["type"] != "ByteLevel":
            steps.append(step)
        elif step.get("use_regex", True):
            steps.append(isolate(GPT2))
    return steps


def preset_of(rules: WordRules) -> str | None:
    """The name of the split, if it has one."""
    steps = spelled_out(for_counting(for_model(rules)))
    return next((name for name, preset in PRESETS.items() if preset == steps), None)


def cut_alike(one: WordRules, other: WordRules) -> bool:
    """Whether two sets of rules give the same words, be it for a model over bytes or characters."""

    def essence(rules: WordRules) -> object:
        prefixes = [bool(step.get("add_prefix_space")) for step in rules.splits]
        return rules.normalizers, spelled_out(rules), any(prefixes)

    return essence(one) == essence(other)


def in_form_of(rules: WordRules, other: WordRules) -> WordRules:
    """The same words, for a model that is over bytes if the `other` rules' is."""
    if rules.is_byte_level == other.is_byte_level or rules.marks_spaces:
        return rules
    steps = spelled_out(rules)
    if other.is_byte_level:
        steps = [byte_level(use_regex=True)] if steps == PRESETS["gpt2"] else [*steps, byte_level()]
    return rules._replace(pre_tokenizer=sequence(steps, "pretokenizers"))
