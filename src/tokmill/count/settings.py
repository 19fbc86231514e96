"""The `words` settings: all that counting depends on."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tokmill.core.errors import SettingError, first_line, suggest
from tokmill.core.records import Json
from tokmill.core.settings import Separator, Settings, one_or_many, parse_share, parse_size
from tokmill.split.presets import PRESETS, isolate, remove
from tokmill.split.rules import MARKING, WordRules, byte_level, sequence
from tokmill.split.scripts import SCRIPTS, class_of, with_whole_words

FINEST = 1000  # a weight is a whole number of so many parts
MAX_WEIGHT = 1_000_000


Normalizer = Literal["nfc", "nfd", "nfkc", "nfkd", "lowercase", "strip_accents"]


class Regex(Settings):
    regex: str
    """Each match is a word, and so is the text between two matches. Oniguruma syntax."""


def _step(value: object) -> object:
    if isinstance(value, str):
        if value not in PRESETS:
            hint = suggest(value, PRESETS)
            every = f"there are {', '.join(PRESETS)}; or " if hint.endswith("?") else ""
            hint += f" ({every}write a pattern as {{regex: ...}})"
            raise ValueError(f"unknown split {value!r}; {hint}")
        return value
    kind, text = (
        next(iter(value.items())) if isinstance(value, dict) and len(value) == 1 else ("", "")
    )
    if kind not in ("regex", "separator") or not text or not isinstance(text, str):
        raise ValueError(f"expected a preset, {{regex: ...}} or {{separator: ...}}, not {value!r}")
    if kind == "regex":
        import tokenizers

        try:
            tokenizers.Regex(text)
        except Exception as error:  # the library raises nothing more exact
            raise ValueError(f"invalid regex {text}: {first_line(error)}") from None
    return value


def _sample(value: object) -> int | float:
    # DVC takes 1 and 1.0 for the same value, so they must mean the same.
    if type(value) is int and value == 1:
        return 1.0
    if isinstance(value, float) or str(value).endswith("%"):
        if share := parse_share(value):
            return share
        raise ValueError("a sample of 0% holds nothing")
    return parse_size(value)


SplitSetting = Annotated[
    Annotated[str, Field(json_schema_extra={"enum": [*PRESETS]})] | Regex | Separator,
    BeforeValidator(_step),
]


NORMALIZERS = {"lowercase": "Lowercase", "strip_accents": "StripAccents"}  # else in capitals
BYTE_LEVEL = WordRules(None, sequence([*PRESETS["o200k"], byte_level()], "pretokenizers"))
BERT = WordRules(None, PRESETS["bert"][0])
SENTENCEPIECE = WordRules(sequence(MARKING, "normalizers"), PRESETS["sentencepiece"][0])


class Counting(Settings):
    """How text is cut into words, and which of them count."""

    split: Annotated[
        Annotated[list[SplitSetting], Field(min_length=1)] | None, one_or_many(SplitSetting)
    ] = None
    """A preset, `{regex: ...}`, `{separator: ...}`, or a list of these, applied in turn. By
    default `o200k` for BPE, `bert` for WordPiece, `sentencepiece` for Unigram, and the base's
    split for `extend`, `trim` and `like`."""
    normalize: Annotated[list[Normalizer] | None, one_or_many(Normalizer)] = None
    """Applied in order before the split, and part of the tokenizer. By default none, or the
    base's for `extend`, `trim` and `like`."""
    sample: (
        Annotated[int | float, BeforeValidator(_sample, json_schema_input_type=str | float)] | None
    ) = None
    """Count only about this much text (`5GB`, or `10%`), drawn by content hash."""
    min_count: Annotated[int, Field(ge=1)] = 1
    """Leave rarer words out of training."""
    skip: Annotated[list[Annotated[str, Field(min_length=1)]] | None, one_or_many(str)] = None
    """Texts to leave out of the counts. List your special tokens here, or text that spells
    `<|endoftext|>` teaches the model its fragments. No word reaches across one."""

    def rules(self, default: WordRules) -> WordRules:
        """These settings as parts of a tokenizer; what they leave out comes from `default`."""
        normalizer, pre_tokenizer = default
        marks = default.marks_spaces if self.split is None else self.is_sentencepiece
        if self.normalize is not None or marks != default.marks_spaces:
            steps = [step for step in default.normalizers if step not in MARKING]
            if self.normalize is not None:
                steps = [{"type": NORMALIZERS.get(name, name.upper())} for name in self.normalize]
            marking = [step for step in default.normalizers if step in MARKING]
            steps += (marking if default.marks_spaces else MARKING) if marks else []
            normalizer = sequence(steps, "normalizers")
        if self.split == ["gpt2"] and default.is_byte_level:
            pre_tokenizer = byte_level(use_regex=True)  # the form that other runtimes recognise
        elif self.split is not None:
            splits = [each for step in self.split for each in _described(step)]
            if marks:
                splits = [step for step in default.splits if step["type"] == "Metaspace"] + splits
            elif default.is_byte_level:
                splits.append(byte_level())
            pre_tokenizer = sequence(splits, "pretokenizers")
        return WordRules(normalizer, pre_tokenizer)

    @property
    def is_sentencepiece(self) -> bool:
        return "sentencepiece" in (self.split or ())

    def share_of(self, available: int) -> float:
        """The share to count of so many bytes."""
        if isinstance(self.sample, int):
            return min(1.0, self.sample / max(1, available))
        return self.sample or 1.0

    def nothing_left(self) -> SettingError:
        causes = [
            each for each in ("sample", "weights", "min_count") if each in self.model_fields_set
        ]
        return SettingError(
            "", f"no words are left to count; check {' and '.join(causes) or 'split'}"
        )


def _described(step: str | Regex | Separator) -> list[Json]:
    if isinstance(step, str):
        return PRESETS[step]
    return [isolate(step.regex) if isinstance(step, Regex) else remove(step.separator)]


def _script(name: str) -> str:
    import tokenizers

    if name not in SCRIPTS:
        try:
            tokenizers.Regex(class_of([name]) if re.fullmatch("[A-Z][A-Za-z_]{2,}", name) else "(")
        except Exception:  # the library raises nothing more exact
            raise ValueError(f"{name!r} is no Unicode script; {suggest(name, SCRIPTS)}") from None
    return name


Script = Annotated[str, AfterValidator(_script)]


def _weight(value: object) -> int | float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"expected a number such as 3 or 0.5, not {value!r}")
    if value and not 1 / FINEST <= value <= MAX_WEIGHT:
        raise ValueError(f"expected 0, or from {1 / FINEST} to {MAX_WEIGHT:,}, not {value!r}")
    return int(value) if value == int(value) else value  # DVC takes 2 and 2.0 for the same


class Words(Counting):
    """Which text to count, and how it is cut into words. No token crosses a word's edge."""

    corpus: str
    """An entry of `corpora`."""
    weights: dict[str, Annotated[int | float, BeforeValidator(_weight)]] = {}
    """By source label: count that source as if it were repeated so often, such as 3 or 0.5."""
    temperature: Annotated[float, Field(ge=1)] | None = None
    """Give small sources more weight: each counts as its size to the power 1 / temperature."""
    scripts: Annotated[Annotated[list[Script], Field(min_length=1)] | None, one_or_many(Script)] = (
        None
    )
    """Unicode scripts such as `Devanagari`. For `extend`: every new token holds one of them, their
    words stay whole, and text with none of them keeps its ids. For `trim`: tokens of other scripts
    go, but for the alphabet."""

    def rules(self, default: WordRules) -> WordRules:
        return with_whole_words(super().rules(default), self.scripts or ())
