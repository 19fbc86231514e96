"""post_configure: a model, made into a folder that `AutoTokenizer` loads."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from pydantic import Field

from tokmill.core.console import plural, warn
from tokmill.core.errors import suggest
from tokmill.core.files import read_json, write_json, write_text
from tokmill.core.machine import user_path
from tokmill.core.manifest import Artifact, Json, verify, write_manifest
from tokmill.core.params import mistake
from tokmill.core.settings import Settings
from tokmill.core.stage import Output
from tokmill.vocab.config import BERT_ROLES, NEW_TOKENS, ROLES, Config
from tokmill.vocab.settings import VocabSize
from tokmill.vocab.spec import cut, id_count, library, read_spec, token_ids, write_spec
from tokmill.words.pipeline import Pipeline, byte_level, flatten, sequence

IM_SEP = "im_sep"
IM_SEP_TOKENS = ("<|im_start|>", "<|im_sep|>", "<|im_end|>")


class Tokenizer(Settings):
    """A model with the roles of its tokens. What is not set stays as a pretrained model has it."""

    model: str
    """An entry of `bpe`, `wordpiece`, `pretrained` or `extend`."""
    vocab_size: VocabSize | None = None
    """Cut the model down to its first tokens, which equals training to that size."""
    eos_token: str | None = None
    """The special token that ends a document."""
    bos_token: str | None = None
    """The special token that begins one."""
    pad_token: str | None = None
    """The special token that fills a short row; without it, EOS does."""
    unk_token: str | None = None
    """The special token for unknown text."""
    mask_token: str | None = None
    """The special token for masked-language training."""
    cls_token: str | None = None
    """WordPiece: the first token of the BERT template; `[CLS]` by default."""
    sep_token: str | None = None
    """WordPiece: the token after each part of the BERT template; `[SEP]` by default."""
    add_bos: bool | None = None
    """Whether encoding puts `bos_token` first."""
    chat_template: str | None = None
    """`im_sep`, or the path of a Jinja file."""
    model_max_length: Annotated[int, Field(ge=1)] | None = None
    """The length to which transformers and `tokmill.load` truncate."""


def template_file(settings: Tokenizer) -> Path | None:
    """The user's own template, if there is one."""
    return (
        None if settings.chat_template in (None, IM_SEP) else user_path(str(settings.chat_template))
    )


def recorded(settings: Tokenizer) -> Json:
    """The settings for a manifest, which holds no path."""
    return settings.plain() | ({"chat_template": "file"} if template_file(settings) else {})


def read_template(settings: Tokenizer, name: str) -> str | None:
    if settings.chat_template is None:
        return None
    from jinja2 import TemplateSyntaxError

    from tokmill.vocab.templates import compile_template

    where = f"tokenizers.{name}.chat_template"
    try:
        path = template_file(settings) or Path(__file__).with_suffix(f".{IM_SEP}.jinja")
        compile_template(source := path.read_text("utf-8-sig"))
    except (OSError, UnicodeError):
        raise mistake(
            where, f"{settings.chat_template} is neither {IM_SEP} nor a UTF-8 file"
        ) from None
    except TemplateSyntaxError as error:
        raise mistake(where, f"{settings.chat_template}:{error.lineno}: {error.message}") from None
    return source


def check_tokens(settings: Tokenizer, name: str, specials: Collection[str]) -> None:
    """transformers would silently grow the vocabulary by a token that the model lacks."""
    named = [(role, getattr(settings, role)) for role in ROLES]
    named += [
        ("chat_template", token) for token in IM_SEP_TOKENS if settings.chat_template == IM_SEP
    ]
    for setting, token in named:
        if token is not None and token not in specials:
            hint = (
                f", or {suggest(token, list(specials)[:30])}"
                if specials and setting in ROLES
                else ""
            )
            raise mistake(
                f"tokenizers.{name}.{setting}",
                f"{settings.model} has no special token {token}; "
                f"add it to its special_tokens{hint}",
            )


def _template(single: list[str], pair: list[tuple[str, int]], ids: dict[str, int]) -> Json:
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


def _post_processor(
    spec: Json, roles: dict[str, str], settings: Tokenizer, name: str
) -> Json | None:
    ids, steps = token_ids(spec), flatten(spec["post_processor"], "processors")
    if not steps and Pipeline.of(spec).is_byte_level:
        steps = [byte_level()]
    offsets = [step for step in steps if step["type"] == "ByteLevel"]
    if settings.add_bos:
        if not (bos := roles.get("bos_token")):
            raise mistake(f"tokenizers.{name}.add_bos", "there is no bos_token to add; set one")
        if not _adds(steps, bos):
            steps = [
                *offsets,
                _template([bos, "$A"], [(bos, 0), ("$A", 0), (bos, 1), ("$B", 1)], ids),
            ]
    elif settings.add_bos is False and _adds(steps, roles.get("bos_token")):
        steps = offsets
    elif spec["model"]["type"] == "WordPiece" and {"cls_token", "sep_token"} <= roles.keys():
        cls, sep = roles["cls_token"], roles["sep_token"]
        if not steps or settings.cls_token or settings.sep_token:
            pair = [(cls, 0), ("$A", 0), (sep, 0), ("$B", 1), (sep, 1)]
            steps = [_template([cls, "$A", sep], pair, ids)]
    return sequence([_renumbered(step, ids) for step in steps], "processors")


def _adds(steps: list[Json], token: str | None) -> bool:
    """Whether a post-processor puts a token first."""
    firsts = [
        step["single"][0].get("SpecialToken", {}).get("id") for step in steps if "single" in step
    ]
    return token is not None and token in [
        *firsts,
        *(step["cls"][0] for step in steps if "cls" in step),
    ]


def _renumbered(step: Json, ids: dict[str, int]) -> Json:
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


def _around(spec: Json) -> list[list[int]]:
    """The ids that the post-processor puts before a text, and after it."""
    model = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}
    encoding = library({"model": model, "post_processor": spec["post_processor"]}).encode("a")
    place = encoding.special_tokens_mask.index(0)
    return [encoding.ids[:place], encoding.ids[place + 1 :]]


def _smaller(spec: Json, size: int, where: str) -> Json:
    if size > id_count(spec):
        raise mistake(where, f"the model has only {id_count(spec):,} tokens; train a larger one")
    if spec["model"]["type"] not in ("BPE", "WordPiece"):
        raise mistake(where, f"a {spec['model']['type']} model cannot be cut; remove this")
    if lost := [each for each in spec["added_tokens"] if each["id"] >= size]:
        raise mistake(
            where, f"it would cut off {lost[0]['content']} (id {lost[0]['id']:,}); raise it"
        )
    return cut(spec, size, where)


def _write_plain_files(out: Output, spec: Json) -> None:
    """The vocabulary in the older formats, unless they cannot hold it."""
    model, ids = spec["model"], token_ids(spec)
    if model["type"] == "BPE":
        lines = [f"{left} {right}" for left, right in model["merges"]]
        if odd := [
            line
            for line in lines
            if line.startswith("#version") or len(line.split(" ")) != 2 or "\n" in line
        ]:
            warn(
                f"{out.label}: "
                f"no merges.txt or vocab.json, whose readers would lose the merge {odd[0]!r}"
            )
        else:
            write_json(out.folder / "vocab.json", model["vocab"], sort=False)
            write_text(out.folder / "merges.txt", "\n".join(["#version: 0.2", *lines, ""]))
    elif model["type"] == "WordPiece":
        tokens = sorted(ids, key=ids.__getitem__)
        if odd := [text for text in tokens if "\n" in text or "\r" in text]:
            warn(f"{out.label}: no vocab.txt, whose lines cannot hold the token {odd[0]!r}")
        else:
            write_text(out.folder / "vocab.txt", "\n".join([*tokens, ""]))


def post_configure(model: Artifact, settings: Tokenizer, out: Output) -> str:
    verify(model)
    spec, inherited = read_spec(model.folder), Config.read(model.folder)
    if settings.vocab_size:
        spec = _smaller(spec, settings.vocab_size, f"tokenizers.{out.name}.vocab_size")
    specials = [each["content"] for each in spec["added_tokens"] if each["special"]]
    check_tokens(settings, out.name, specials)
    is_bert = spec["model"]["type"] == "WordPiece"
    usual = BERT_ROLES | {"unk_token": spec["model"]["unk_token"]} if is_bert else {}
    stated = {
        key: value for key, value in settings.plain().items() if key in (*ROLES, "model_max_length")
    }
    config = Config(
        {"model_input_names": ["input_ids", *["token_type_ids"] * is_bert, "attention_mask"]}
        | {role: token for role, token in usual.items() if token in specials}
        | inherited.settings
        | stated
        # Any other class would make transformers rebuild the pipeline, and change ids.
        | {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False},
        read_template(settings, out.name) or inherited.chat_template,
    )
    if others := [token for token in specials if token not in config.roles.values()]:
        config.settings["additional_special_tokens"] = others
    spec["post_processor"] = _post_processor(spec, config.roles, settings, out.name)
    write_spec(out.folder, spec)
    config.write(out.folder)
    _write_plain_files(out, spec)
    size, ids = id_count(spec), token_ids(spec)
    if (model.folder / NEW_TOKENS).exists():
        new = [each for each in read_json(model.folder / NEW_TOKENS) if each["id"] < size]
        write_json(out.folder / NEW_TOKENS, new)
    figures = {
        "type": spec["model"]["type"],
        "vocab_size": size,
        "token_ids": {role: ids[token] for role, token in config.roles.items()},
        "template": _around(spec),
    }
    write_manifest(out.folder, out.label, recorded(settings), figures, inputs=[model])
    roles = "".join(
        f", {role.removesuffix('_token')} {token}" for role, token in config.roles.items()
    )
    chat = ", and a chat template" if config.chat_template else ""
    return f"{out.label}: {plural(size, 'token')}{roles}{chat}"
