"""Make a model into a tokenizer: name the roles of its tokens, and give it a chat template."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator, Field

from tokmill.core.errors import SettingError, suggest
from tokmill.core.phrases import some
from tokmill.core.records import Json
from tokmill.core.settings import Settings
from tokmill.models import post_processors
from tokmill.models.families import Unigram, WordPiece
from tokmill.models.model import AddedToken, LookupModel, Model
from tokmill.models.tokenizer import BERT_ROLES, FIXED, ROLES, Config, NewToken, Template, Tokenizer
from tokmill.split.rules import MARK, MARKING, byte_level, flatten, sequence


class SpecialToken(Settings):
    token: Annotated[str, Field(min_length=1)]
    """The token's text."""
    special: bool = True
    """`false` makes it ordinary text with an id of its own: it survives decoding."""


def is_plain_word(token: str) -> bool:
    """As a special token, it would cut up ordinary text."""
    return all(each.isalnum() or each.isspace() for each in token)


def _special_token(value: object) -> object:
    return value if isinstance(value, dict) else {"token": value}


SpecialTokens = list[
    Annotated[
        SpecialToken, BeforeValidator(_special_token, json_schema_input_type=str | SpecialToken)
    ]
]


class Assembly(Settings):
    """What is not set stays as a pretrained model has it."""

    add_special_tokens: SpecialTokens = []
    """Tokens to add after the model's own: each a text, or `{token: TEXT, special: false}`.
    `new_tokens.json` lists their ids."""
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
    """The special token before a text, as in BERT's template, which needs `sep_token` too. For
    WordPiece, `[CLS]` by default."""
    sep_token: str | None = None
    """The one after each part in that template. For WordPiece, `[SEP]` by default."""
    add_bos: bool | None = None
    """Whether encoding puts `bos_token` first."""
    add_eos: bool | None = None
    """Whether encoding puts `eos_token` last, as encoders such as T5 need."""
    chat_template: str | None = None
    """`chatml`, `im_sep`, or the path of a Jinja file."""
    model_max_length: Annotated[int, Field(ge=1)] | None = None
    """The length to which transformers and `tokmill.load` truncate."""


def check_tokens(
    settings: Assembly,
    template: Template | None,
    owner: str,
    specials: Collection[str],
    inherited: Collection[str] = (),
) -> None:
    """transformers would silently grow the vocabulary by a token that the model lacks.

    `owner` is the model's name for messages, and `inherited` has the roles that it came with.
    """
    named = [(role, getattr(settings, role)) for role in ROLES]
    named += [("chat_template", token) for token in (template.needs if template else ())]
    more = [each.token for each in settings.add_special_tokens if each.special]
    for setting, token in named:
        if token is not None and token not in (*specials, *more):
            problem = f"{owner} has no special token {token}; list it under add_special_tokens"
            if specials and setting in ROLES:
                problem += f", or {suggest(token, list(specials)[:30])}"
            raise SettingError(setting, problem)
    for setting, role in (("add_bos", "bos_token"), ("add_eos", "eos_token")):
        if getattr(settings, setting) and not getattr(settings, role) and role not in inherited:
            raise SettingError(setting, f"there is no {role} to add; set one")


def smaller(base: Tokenizer, size: int) -> Tokenizer:
    """The model's first tokens, which must include its added ones."""
    if size > base.model.size:
        problem = f"the model has only {base.model.size:,} tokens; train a larger one"
        raise SettingError("", problem)
    cut = base.model.cut(size)
    if lost := [each for each in base.model.added if each.id >= size]:
        raise SettingError("", f"it would cut off {lost[0].content} (id {lost[0].id:,}); raise it")
    new_tokens = base.new_tokens and [each for each in base.new_tokens if each.id < size]
    return Tokenizer(cut, base.config, new_tokens, base.old_ids and base.old_ids[:size])


def _with_special_tokens(model: Model, tokens: list[SpecialToken]) -> tuple[Model, list[NewToken]]:
    """And those that got a new id. A token that the model has keeps its id."""
    added, new = {each.content: each for each in model.added}, list[AddedToken]()
    for token, special in {each.token: each.special for each in tokens}.items():
        if token in added and added[token].special == special:
            continue
        is_word = special and is_plain_word(token)
        if is_word or len(token) == 1 or model.token_bytes(token) != token.encode():
            problem = f"{token!r} would change how ordinary text is read; write it as <|name|>"
            raise SettingError("add_special_tokens", problem)
        added[token] = AddedToken(
            model.ids.get(token, model.size + len(new)), token, special=special
        )
        if token not in model.ids:
            new.append(added[token])
    bare = replace(model, post_processor=None).library() if new else None
    listed = [
        NewToken(each.id, each.content, each.content, bare.encode(each.content).ids)
        for each in new
        if bare
    ]
    if new and isinstance(model, LookupModel) and len(model.ids) < model.size:
        # Where ids have gaps, the library would give a token outside the vocabulary another id.
        model = model.with_ids({each.content: each.id for each in added.values()})
    return replace(model, added=tuple(sorted(added.values(), key=lambda each: each.id))), listed


def assemble(
    base: Tokenizer, settings: Assembly, template: Template | None = None, owner: str = "the model"
) -> tuple[Tokenizer, list[str]]:
    """And warnings. `template` is the one that the settings name; `owner` is the base's name."""
    check_tokens(settings, template, owner, base.model.specials, base.config.roles)
    model, added = _with_special_tokens(base.model, settings.add_special_tokens)
    config = _config(model, base.config, settings, template.source if template else None)
    processor = _post_processor(model, config.roles, settings, base.config.is_settled)
    model = replace(model, post_processor=processor)
    if settings.add_eos is not None and (eos := config.roles.get("eos_token")):
        before, after = post_processors.tokens_around(model)
        if settings.add_eos != (after[-1:] == [eos]):
            after = [*after, eos] if settings.add_eos else after[:-1]
            model = post_processors.framed(model, before, after)
    tokenizer = Tokenizer(model, config, base.new_tokens, base.old_ids)
    tokenizer = Tokenizer(model, config, added).after(base) if added else tokenizer
    warnings = _template_warnings(tokenizer, template.source if template else None)
    if (settings.cls_token or settings.sep_token) and not _has_bert_template(tokenizer):
        warnings.append(
            "cls_token and sep_token go around a text only if both are set, and add_bos is not"
        )
    return tokenizer, warnings


def _usual(model: Model) -> Json:
    """The settings that follow from a model's family."""
    if isinstance(model, WordPiece):
        roles = BERT_ROLES | {"unk_token": model.unk_token}
        usual: Json = {role: token for role, token in roles.items() if token in model.specials}
        return usual | {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
    if getattr(model, "byte_fallback", False) or isinstance(model, Unigram):
        unknown = [token for token, index in model.specials.items() if index == model.unknown_id]
        return {"unk_token": unknown[0]} if unknown else {}
    return {}


def _config(model: Model, inherited: Config, settings: Assembly, template: str | None) -> Config:
    usual: Json = {"model_input_names": ["input_ids", "attention_mask"]}
    usual |= {} if inherited.is_settled else _usual(model)
    stated = settings.model_dump(include={*ROLES, "model_max_length"}, exclude_none=True)
    config = Config(
        usual | inherited.settings | stated | FIXED,
        template or inherited.chat_template,
        {} if template else inherited.named_templates,
    )
    return _with_other_specials(config, model)


def _with_other_specials(config: Config, model: Model) -> Config:
    others = [token for token in model.specials if token not in config.named_tokens.values()]
    return config.changed(additional_special_tokens=others or None)


def with_role(tokenizer: Tokenizer, role: str, token: str | None) -> Tokenizer:
    """Where the old BOS went before each text, or the old EOS after it, the new one does."""
    model, roles = tokenizer.model, tokenizer.config.roles
    config = _with_other_specials(tokenizer.config.changed(**{role: token}), model)
    side, old = {"bos_token": 0, "eos_token": 1}.get(role), roles.get(role)
    if side is not None and old not in (None, token, roles.get(("cls_token", "sep_token")[side])):
        sides = post_processors.tokens_around(model)
        if sides[side] == [old]:
            sides[side] = [token] if token else []
            model = post_processors.framed(model, *sides)
    return replace(tokenizer, model=model, config=config)


def _has_bert_template(tokenizer: Tokenizer) -> bool:
    ids, roles = tokenizer.model.ids, tokenizer.config.roles
    wanted = tuple([ids.get(roles.get(role, ""))] for role in ("cls_token", "sep_token"))
    return post_processors.around(tokenizer.model) == wanted


def _post_processor(
    model: Model, roles: dict[str, str], settings: Assembly, is_settled: bool
) -> Json | None:
    steps = flatten(model.post_processor, "processors")
    if not steps and model.rules.is_byte_level:
        steps = [byte_level()]
    offsets = [step for step in steps if step["type"] == "ByteLevel"]
    adds_bos = post_processors.puts_first(steps, roles.get("bos_token"))
    if settings.add_bos:
        if not adds_bos:
            steps = [*offsets, post_processors.framing([roles["bos_token"]], [], model.ids)]
    elif settings.add_bos is False and adds_bos:
        steps = offsets
    elif {"cls_token", "sep_token"} <= roles.keys():
        cls, sep, stated = (
            roles["cls_token"],
            roles["sep_token"],
            settings.cls_token or settings.sep_token,
        )
        if isinstance(model, WordPiece):
            is_new = bool(stated) or not (steps or is_settled)
        else:  # RoBERTa's own template has these two already
            is_new = bool(stated) and not _has_bert_template(Tokenizer(model, Config(roles)))
        if is_new:
            steps = [*offsets, post_processors.bert_template(cls, sep, model.ids)]
    return sequence([post_processors.renumbered(step, model.ids) for step in steps], "processors")


def _template_warnings(tokenizer: Tokenizer, template: str | None) -> list[str]:
    """Of a chat template that the settings name."""
    rules, bos, warnings = tokenizer.model.rules, tokenizer.config.roles.get("bos_token"), []
    if lacking := [each for each in _markers(template or "") if each not in tokenizer.model.ids]:
        warnings.append(
            f"the chat template has markers that are no tokens, and so are spelled in pieces "
            f"({some(lacking, 8)}); list those that it uses under add_special_tokens"
        )
    always = any(step.get("prepend_scheme") == "always" for step in rules.splits)
    if template and (always or MARKING[0] in rules.normalizers):
        warnings.append(
            f"text after a special token starts with {MARK}, so conversations decode with a space "
            "there; the ids are still those of apply_chat_template"
        )
    adds_bos = post_processors.puts_first(
        flatten(tokenizer.model.post_processor, "processors"), bos
    )
    if template and bos and adds_bos and "bos_token" not in template and bos not in template:
        warnings.append(
            f"chunks will start each conversation with {bos}, and apply_chat_template will not; "
            "start the template with {{ bos_token }}, or set add_bos: false"
        )
    return warnings


def _markers(source: str) -> list[str]:
    """What looks like a control token in a template.

    >>> _markers("{{ '<|user|>' + text + '<end_of_turn>' }}<b>")
    ['<|user|>', '<end_of_turn>']
    """
    return list(dict.fromkeys(re.findall(r"<[|｜][\w▁]+[|｜]>|<(?:start|end)_of_\w+>", source)))
