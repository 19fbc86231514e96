"""The tokenizer classes of transformers 5 that we follow.

Of tokenizer.json such a class keeps only the vocabulary and the post-processor. It builds the rest
anew, from its own defaults and from what tokenizer_config.json states.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from tokmill.core.records import Json
from tokmill.models.families import BYTE_TOKENS
from tokmill.models.post_processors import bert_template, framing, template
from tokmill.models.tokenizer import BERT_ROLES
from tokmill.split.presets import QWEN2, QWEN35, isolate
from tokmill.split.rules import MARK, MARKING, WordRules, byte_level, sequence


class Parts(NamedTuple):
    """In the form that tokenizer.json has."""

    normalizers: list[Json]
    splits: list[Json]
    decoder: Json
    model: Json  # all but the vocabulary and the merges

    @property
    def rules(self) -> WordRules:
        return WordRules(
            sequence(self.normalizers, "normalizers"), sequence(self.splits, "pretokenizers")
        )


class TokenizerClass(NamedTuple):
    """Its functions take the settings, in which each token is its text."""

    build: Callable[[Json, Json], Parts]  # also takes the content of tokenizer.json
    defaults: Json
    frame: Callable[[Json, Mapping[str, int]], Json | None] | None = None  # its post-processor


_BPE: Json = {"type": "BPE", "fuse_unk": False, "byte_fallback": False, "ignore_merges": False}
_BPE |= dict.fromkeys(("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"))
_FALLBACK = _BPE | {"fuse_unk": True, "byte_fallback": True}
_NFC: list[Json] = [{"type": "NFC"}]
_UNMARK: list[Json] = [
    {"type": "Replace", "pattern": {"String": MARK}, "content": " "},
    {"type": "ByteFallback"},
    {"type": "Fuse"},
]
_DIGITS: Json = {"type": "Digits", "individual_digits": True}


def _bytes(normalizers: list[Json], splits: list[Json], settings: Json, _: Json) -> Parts:
    last = byte_level(use_regex=not any(step["type"] == "Split" for step in splits))
    last["add_prefix_space"] = bool(settings.get("add_prefix_space"))
    return Parts(normalizers, [*splits, last], byte_level(), _BPE)


def _metaspace(scheme: str, *, split: bool) -> Json:
    return {"type": "Metaspace", "replacement": MARK, "prepend_scheme": scheme, "split": split}


def _llama(settings: Json, file: Json, *, is_code: bool = False) -> Parts:
    has_prefix = settings.get("add_prefix_space") in (None, True)
    scheme = "always" if settings.get("legacy") and not is_code else "first"
    strip = [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] * (has_prefix or is_code)
    model = _FALLBACK | {"unk_token": settings["unk_token"] if is_code else None}
    if all(token in file["model"]["vocab"] for token in BYTE_TOKENS):
        del model["unk_token"]  # no text becomes it, and other formats need the file's
    splits = [_metaspace(scheme if has_prefix else "never", split=False)]
    return Parts([], splits, {"type": "Sequence", "decoders": _UNMARK + strip}, model)


def _gemma(first: list[Json], settings: Json, _: Json) -> Parts:
    split = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"}
    return Parts(
        [*first, MARKING[1]],
        [split | {"invert": False}],
        {"type": "Sequence", "decoders": _UNMARK},
        _FALLBACK | {"unk_token": settings["unk_token"]},
    )


def _bert(settings: Json, _: Json) -> Parts:
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
        "strip_accents": settings.get("strip_accents"),
        "lowercase": settings.get("do_lower_case", True),
    }
    model = {"unk_token": settings["unk_token"], "continuing_subword_prefix": "##"}
    return Parts(
        [normalizer],
        [{"type": "BertPreTokenizer"}],
        {"type": "WordPiece", "prefix": "##", "cleanup": True},
        model | {"type": "WordPiece", "max_input_chars_per_word": 100},
    )


def _unigram(unk_id: int, has_prefix: bool, file: Json) -> Parts:
    tables = [step for step in WordRules.of(file).normalizers if step["type"] == "Precompiled"]
    marks = _metaspace("always" if has_prefix else "never", split=True)
    model = {"type": "Unigram", "unk_id": unk_id, "byte_fallback": False}
    return Parts(tables[:1], [{"type": "WhitespaceSplit"}, marks], marks, model)


def _roberta_frame(settings: Json, ids: Mapping[str, int]) -> Json:
    return {
        "type": "RobertaProcessing",
        **{key: [token := settings[f"{key}_token"], ids[token]] for key in ("sep", "cls")},
        "trim_offsets": settings.get("trim_offsets", True),
        "add_prefix_space": bool(settings.get("add_prefix_space")),
    }


def _frame(single: str, pair: str) -> Callable[[Json, Mapping[str, int]], Json]:
    """Each is a row of roles and texts, such as `bos $A eos`."""

    def frame(settings: Json, ids: Mapping[str, int]) -> Json:
        one, two = ([settings.get(f"{x}_token", x) for x in row.split()] for row in (single, pair))
        return template(one, [(each, 0) for each in two], ids)

    return frame


def _tokens(**tokens: str | None) -> Json:
    return {f"{role}_token": token for role, token in tokens.items()}


_END = "<|endoftext|>"
_LEFT: Json = {"padding_side": "left"}
_WITH_TYPES: Json = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_GPT2 = _tokens(bos=_END, eos=_END, unk=_END, pad=None)
_QWEN = _tokens(eos=_END, unk=_END, pad=_END)
_LLAMA = _tokens(bos="<s>", eos="</s>", unk="<unk>")
_ROBERTA = _LLAMA | _tokens(sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_GEMMA = _LEFT | _tokens(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>")
_COHERE = _tokens(bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", unk="<UNK>", sep="<SEP>")
_INFILLING = _tokens(prefix="▁<PRE>", middle="▁<MID>", suffix="▁<SUF>", eot="▁<EOT>")
_BERT = TokenizerClass(
    _bert, BERT_ROLES, lambda s, ids: bert_template(s["cls_token"], s["sep_token"], ids)
)

CLASSES = {
    "Bert": _BERT._replace(defaults=BERT_ROLES | _WITH_TYPES),
    "CodeGen": TokenizerClass(partial(_bytes, [], []), _GPT2),
    "CodeLlama": TokenizerClass(
        partial(_llama, is_code=True),
        _LEFT | _LLAMA | _INFILLING | _tokens(fill="<FILL_ME>"),
        lambda s, ids: framing([s["bos_token"]], [], ids) if s["bos_token"] else None,
    ),
    "Cohere": TokenizerClass(
        partial(_bytes, _NFC, [_DIGITS]),
        _LEFT | _COHERE | _tokens(pad="<PAD>", cls="<CLS>", mask="<MASK_TOKEN>"),
    ),
    "Deberta": TokenizerClass(
        partial(_bytes, [], []),
        BERT_ROLES | _tokens(bos="[CLS]", eos="[SEP]") | _WITH_TYPES,
        _frame("cls $A sep", "cls $A sep sep $B sep"),
    ),
    "DistilBert": _BERT,
    "Gemma": TokenizerClass(partial(_gemma, []), _GEMMA),
    "GPT2": TokenizerClass(partial(_bytes, [], []), _GPT2),
    "GPTNeoX": TokenizerClass(
        partial(_bytes, _NFC, []), _GPT2 | _tokens(pad="<|padding|>"), lambda *_: None
    ),
    "Llama": TokenizerClass(_llama, _LEFT | _LLAMA),
    "MPNet": TokenizerClass(_bert, _ROBERTA | _tokens(unk="[UNK]"), _roberta_frame),
    "Qwen2": TokenizerClass(partial(_bytes, _NFC, [isolate(QWEN2)]), _QWEN),
    "Qwen3_5": TokenizerClass(partial(_bytes, _NFC, [isolate(QWEN35)]), _QWEN),
    "Roberta": TokenizerClass(partial(_bytes, [], []), _ROBERTA, _roberta_frame),
    "Siglip2": TokenizerClass(partial(_gemma, [{"type": "Lowercase"}]), _GEMMA),
    "T5": TokenizerClass(
        lambda _, file: _unigram(2, True, file),
        _tokens(eos="</s>", unk="<unk>", pad="<pad>") | {"extra_ids": 100},
        _frame("$A eos", "$A eos $B eos"),
    ),
    "XLMRoberta": TokenizerClass(
        lambda s, file: _unigram(3, s.get("add_prefix_space", True), file),
        _ROBERTA,
        _frame("bos $A eos", "bos $A eos eos $B eos"),
    ),
}
