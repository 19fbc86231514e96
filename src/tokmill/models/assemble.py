"""Make a model into a tokenizer: name the roles of its tokens, and give it a chat template."""

from collections.abc import Collection
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from tokmill.core.errors import SettingError, suggest
from tokmill.core.phrases import some
from tokmill.core.records import Json
from tokmill.core.settings import Settings
from tokmill.models import post_processors
from tokmill.models.chat_template import BUILT_IN, markers
from tokmill.models.model import AddedToken, Model
from tokmill.models.new_tokens import NewToken
from tokmill.models.special_tokens import SpecialToken, SpecialTokens, is_plain_word
from tokmill.models.tokenizer import BERT_ROLES, FIXED, ROLES, Config, Tokenizer
from tokmill.models.unigram import Unigram
from tokmill.models.wordpiece import WordPiece
from tokmill.words.rules import MARK, MARKING, byte_level, flatten, sequence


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
    """WordPiece: the first token of the BERT template; `[CLS]` by default."""
    sep_token: str | None = None
    """WordPiece: the token after each part of the BERT template; `[SEP]` by default."""
    add_bos: bool | None = None
    """Whether encoding puts `bos_token` first."""
    chat_template: str | None = None
    """`chatml`, `im_sep`, or the path of a Jinja file."""
    model_max_length: Annotated[int, Field(ge=1)] | None = None
    """The length to which transformers and `tokmill.load` truncate."""


def check_tokens(
    settings: Assembly, owner: str, specials: Collection[str], inherited: Collection[str] = ()
) -> None:
    """transformers would silently grow the vocabulary by a token that the model lacks.

    `owner` is the model's name for messages, and `inherited` has the roles that it came with.
    """
    named = [(role, getattr(settings, role)) for role in ROLES]
    named += [("chat_template", token) for token in BUILT_IN.get(settings.chat_template or "", ())]
    more = [each.token for each in settings.add_special_tokens if each.special]
    for setting, token in named:
        if token is not None and token not in (*specials, *more):
            problem = f"{owner} has no special token {token}; list it under add_special_tokens"
            if specials and setting in ROLES:
                problem += f", or {suggest(token, list(specials)[:30])}"
            raise SettingError(setting, problem)
    if settings.add_bos and not settings.bos_token and "bos_token" not in inherited:
        raise SettingError("add_bos", "there is no bos_token to add; set one")


def smaller(model: Model, size: int) -> Model:
    """The model's first tokens, which must include its added ones."""
    if size > model.size:
        raise SettingError("", f"the model has only {model.size:,} tokens; train a larger one")
    cut = model.cut(size)
    if lost := [each for each in model.added if each.id >= size]:
        raise SettingError("", f"it would cut off {lost[0].content} (id {lost[0].id:,}); raise it")
    return cut


def with_special_tokens(model: Model, tokens: list[SpecialToken]) -> tuple[Model, list[NewToken]]:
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
    return replace(model, added=tuple(sorted(added.values(), key=lambda each: each.id))), listed


def assemble(
    model: Model, inherited: Config, settings: Assembly, template: str | None
) -> Tokenizer:
    """The settings have passed `check_tokens`, and `template` is the one that they name."""
    usual: Json = {"model_input_names": ["input_ids", "attention_mask"]}
    if isinstance(model, WordPiece):
        roles = BERT_ROLES | {"unk_token": model.unk_token}
        usual = {role: token for role, token in roles.items() if token in model.specials}
        usual["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
    elif getattr(model, "byte_fallback", False) or isinstance(model, Unigram):
        unknown = [token for token, index in model.specials.items() if index == model.unknown_id]
        usual |= {"unk_token": unknown[0]} if unknown else {}
    stated = settings.model_dump(include={*ROLES, "model_max_length"}, exclude_none=True)
    config = Config(
        usual | inherited.settings | stated | FIXED,
        template or inherited.chat_template,
        {} if template else inherited.named_templates,
    )
    if others := [token for token in model.specials if token not in config.named_tokens.values()]:
        config.settings["additional_special_tokens"] = others
    processor = _post_processor(model, config.roles, settings)
    return Tokenizer(replace(model, post_processor=processor), config)


def _post_processor(model: Model, roles: dict[str, str], settings: Assembly) -> Json | None:
    steps = flatten(model.post_processor, "processors")
    if not steps and model.rules.is_byte_level:
        steps = [byte_level()]
    offsets = [step for step in steps if step["type"] == "ByteLevel"]
    adds_bos = post_processors.puts_first(steps, roles.get("bos_token"))
    if settings.add_bos:
        if not adds_bos:
            steps = [*offsets, post_processors.bos_template(roles["bos_token"], model.ids)]
    elif settings.add_bos is False and adds_bos:
        steps = offsets
    elif isinstance(model, WordPiece) and {"cls_token", "sep_token"} <= roles.keys():
        cls, sep = roles["cls_token"], roles["sep_token"]
        if not steps or settings.cls_token or settings.sep_token:
            steps = [post_processors.bert_template(cls, sep, model.ids)]
    return sequence([post_processors.renumbered(step, model.ids) for step in steps], "processors")


def template_warnings(tokenizer: Tokenizer, template: str | None) -> list[str]:
    """Of a chat template that the settings name."""
    rules, bos, warnings = tokenizer.model.rules, tokenizer.config.roles.get("bos_token"), []
    if lacking := [each for each in markers(template or "") if each not in tokenizer.model.ids]:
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
