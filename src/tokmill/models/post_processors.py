"""The post-processor: the tokens that a tokenizer puts around a text, such as BOS or `[CLS]`."""

from collections.abc import Mapping
from dataclasses import replace

from tokmill.core.records import Json
from tokmill.models.families import WordLevel
from tokmill.models.model import Model
from tokmill.split.rules import WordRules, flatten, sequence


def template(single: list[str], pair: list[tuple[str, int]], ids: Mapping[str, int]) -> Json:
    """`$A` and `$B` stand for the texts."""

    def piece(text: str, type_id: int) -> Json:
        kind, name = ("Sequence", text[1]) if text in ("$A", "$B") else ("SpecialToken", text)
        return {kind: {"id": name, "type_id": type_id}}

    tokens = sorted(set(single) - {"$A"})
    return {
        "type": "TemplateProcessing",
        "single": [piece(text, 0) for text in single],
        "pair": [piece(*each) for each in pair],
        "special_tokens": {
            text: {"id": text, "ids": [ids[text]], "tokens": [text]} for text in tokens
        },
    }


def framing(before: list[str], after: list[str], ids: Mapping[str, int]) -> Json:
    """Some tokens go before each text, and some after it."""
    first, second = ([*before, text, *after] for text in ("$A", "$B"))
    return template(first, [*((each, 0) for each in first), *((each, 1) for each in second)], ids)


def bert_template(cls: str, sep: str, ids: Mapping[str, int]) -> Json:
    return template([cls, "$A", sep], [(cls, 0), ("$A", 0), (sep, 0), ("$B", 1), (sep, 1)], ids)


def puts_first(steps: list[Json], token: str | None) -> bool:
    """Whether a post-processor puts a token first."""
    firsts = [
        step["single"][0].get("SpecialToken", {}).get("id") for step in steps if "single" in step
    ]
    return token is not None and token in [
        *firsts,
        *(step["cls"][0] for step in steps if "cls" in step),
    ]


def renumbered(step: Json, ids: dict[str, int]) -> Json:
    """An extension with `keep` may have moved the added tokens."""
    if "special_tokens" in step:
        tokens = {
            name: each
            | {"ids": [ids.get(*pair) for pair in zip(each["tokens"], each["ids"], strict=True)]}
            for name, each in step["special_tokens"].items()
        }
        return step | {"special_tokens": tokens}
    return step | {
        key: [step[key][0], ids.get(*step[key])] for key in ("cls", "sep") if key in step
    }


def around(model: Model) -> tuple[list[int], list[int]]:
    """The ids that a model's post-processor puts before a text, and after it."""
    probe = WordLevel(
        rules=WordRules(None, None),
        post_processor=model.post_processor,
        vocab={"a": 0},
        unk_token="a",
    )
    encoding = probe.library().encode("a")
    place = encoding.special_tokens_mask.index(0)
    return encoding.ids[:place], encoding.ids[place + 1 :]


def tokens_around(model: Model) -> list[list[str]]:
    """The same, as tokens."""
    names = {index: text for text, index in model.ids.items()}
    return [[names[index] for index in each] for each in around(model)]


def framed(model: Model, before: list[str], after: list[str]) -> Model:
    """With just these tokens around a text. A step that only trims offsets stays."""
    steps = [x for x in flatten(model.post_processor, "processors") if x["type"] == "ByteLevel"]
    steps += [framing(before, after, model.ids)] * bool(before or after)
    return replace(model, post_processor=sequence(steps, "processors"))
