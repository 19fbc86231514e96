"""The named splits, as pre-tokenizers in the form that tokenizer.json has."""

from tokmill.core.records import Json

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
QWEN2 = LLAMA3.replace(r"\p{N}{1,3}", r"\p{N}")
O200K = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
)
GROUP_DIGITS = r"(?=(\d{3})+(?!\d))"  # an empty match before each group of three, from the right
DIGITS = rf"{GROUP_DIGITS}| ?\p{{L}}+| ?[^\s\p{{L}}\p{{N}}]+|\s+(?!\S)|\s+"
SUPERWORD = r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"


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
    "bert": [{"type": "BertPreTokenizer"}],
    "whitespace": [{"type": "WhitespaceSplit"}],
    "numbers": [_NUMBERS],
    "digits": [*_CAPPED_NUMBERS, isolate(DIGITS)],
    "digits_only": [*_CAPPED_NUMBERS, isolate(GROUP_DIGITS)],
    "superword": [isolate(SUPERWORD)],
}
