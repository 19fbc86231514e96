"""What a folder's files mean to `AutoTokenizer`, as one tokenizer.json that needs no class."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tokmill.convert.bare import BadFileError, Bare
from tokmill.convert.classes import CLASSES, Parts, TokenizerClass
from tokmill.convert.huggingface import MODEL_CONFIG, network_of, rebuilt_split
from tokmill.convert.model_types import PLAIN, class_of, has_own_code
from tokmill.core.phrases import some
from tokmill.core.records import Json
from tokmill.models.families import from_library
from tokmill.models.model import TOKENIZER_FILE, Model
from tokmill.models.post_processors import framed
from tokmill.models.tokenizer import BERT_ROLES, CONFIG, FIXED, NAMED, TEMPLATE, Config, Tokenizer
from tokmill.split.presets import spelled_out
from tokmill.split.rules import WordRules, flatten, sequence

TOKEN_MAP, ADDED = "special_tokens_map.json", "added_tokens.json"
FILES = (TOKENIZER_FILE, CONFIG, TOKEN_MAP, ADDED, MODEL_CONFIG, TEMPLATE)
DECODER, EXTRA, OLD_EXTRA = (
    "added_tokens_decoder",
    "extra_special_tokens",
    "additional_special_tokens",
)
# The order in which tokens that a vocabulary lacks get their ids
ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
CARRIED = ("model_max_length", "padding_side", "truncation_side", "model_input_names")
NOT_FOLLOWED = ("split_special_tokens", "fix_mistral_regex", "fast_tokenizer_files")
# For files that name no class we know, and no role
USUAL_ROLES = (
    BERT_ROLES,
    {role: CLASSES["Roberta"].defaults[role] for role in ROLES if role[:3] not in ("cls", "sep")},
    dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>"),
)


def _network(files: Mapping[str, str]) -> Json:
    """Beside a network of a type that overrules it, what we saved still means what we wrote."""
    is_ours = Config(parsed(files, CONFIG)).is_ours
    return {} if is_ours else network_of(files.get(MODEL_CONFIG, ""))


def class_named(files: Mapping[str, str], repo: str, *, is_byte_level: bool) -> str | None:
    return class_of(parsed(files, CONFIG), _network(files), repo, is_byte_level)


def added_ids(files: Mapping[str, str]) -> dict[str, int]:
    """The tokens that the files beside a bare vocabulary add to it."""
    _, added = _stated(parsed(files, CONFIG), files, {})
    return {each["content"]: index for index, each in added.items()}


def understand(files: Mapping[str, str], repo: str = "", bare: Bare | None = None) -> Tokenizer:
    """`files` has the text of those of FILES that there are, and of the named templates.

    A `bare` vocabulary takes the place of tokenizer.json.
    """
    source = json.dumps(bare.model.to_json()) if bare else files[TOKENIZER_FILE]
    file, config = parsed({TOKENIZER_FILE: source}, TOKENIZER_FILE), parsed(files, CONFIG)
    if not isinstance(file.get("model"), dict):
        advice = "give a tokenizer's folder; a vocab.json needs its merges.txt beside it"
        raise BadFileError(f"this is no {TOKENIZER_FILE}", advice)
    steps = [*WordRules.of(file).splits, *flatten(file.get("decoder"), "decoders")]
    name = class_named(files, repo, is_byte_level=any(x["type"] == "ByteLevel" for x in steps))
    known, warnings = CLASSES.get(name or ""), _not_followed(config, _network(files), name)

    stated, added = _stated(config, files, file)
    if bare:
        own = [*bare.model.added, *(bare.tags if known else ())]
        added = {each.id: asdict(each) for each in own} | _stated(config, files, {})[1]
        stated = stated if known else bare.roles | stated
        warnings += bare.warnings
    settings = _with_defaults(stated, known, file)
    texts = {key: _text(value) for key, value in settings.items()}
    rebuilt = _rebuilt(file, known.build(texts, file)) if known else None
    if bare and not rebuilt:
        warnings += bare.assumed
    if known and not rebuilt:
        warnings.append(
            f"its class, {name}Tokenizer, is for another kind of model, so tokmill follows "
            f"{'the vocabulary' if bare else TOKENIZER_FILE}, and AutoTokenizer does not; "
            f"correct tokenizer_class in {CONFIG}"
        )
    elif rebuilt and bare:
        if bare.has_own_split:
            rebuilt |= WordRules.of(file)._asdict() | {"model": file["model"]}
    elif rebuilt and _cuts_otherwise(WordRules.of(file), WordRules.of(rebuilt)):
        unused = f", and does not apply add_prefix_space in {CONFIG}"
        unused *= _adds_prefix(WordRules.of(file)) != _adds_prefix(WordRules.of(rebuilt))
        warnings.append(
            f"AutoTokenizer splits text as {name}Tokenizer does, and not as {TOKENIZER_FILE} says, "
            "so some of its ids differ. tokmill follows the file, as the model's training did"
            f"{unused}; so does AutoTokenizer, in a folder that tokmill has saved"
        )
        rebuilt |= WordRules.of(file)._asdict()
    named, others = _special_tokens(settings)
    is_sure = bool(known) or name == PLAIN
    if not is_sure and not named.keys() & ROLES:
        named = _usual_roles(file) | named
    library = _with_tokens(rebuilt or file, added, [*named.values(), *others], name == "Qwen2")
    model = from_library(library, source)
    if known and rebuilt and known.frame:
        model = _framed(model, known.frame(texts, model.ids))
    elif bare and not model.post_processor:
        before, after = (
            [_text(named[role])] if role in named and config.get(f"add_{role}") else []
            for role in ("bos_token", "eos_token")
        )
        model = framed(model, before, after)

    listed: list[Json] = [
        *(() if bare else file.get("added_tokens", ())),
        *({**x, "id": i} for i, x in added.items()),
    ]
    if moved := {x["content"]: 0 for x in listed if model.ids.get(x["content"]) != x["id"]}:
        warnings.append(
            f"its files disagree about the id of {some([*moved], 3)}; tokmill numbers tokens as "
            "AutoTokenizer does, so check that against the model's embeddings"
        )
    if Config(config).is_ours:
        warnings += rebuilt_split(files.get(MODEL_CONFIG, ""), model)
    kept = {role: _text(token) for role, token in named.items()}
    kept |= {key: settings[key] for key in CARRIED if settings.get(key) is not None}
    found = Config(kept | (FIXED if is_sure else {}), *_templates(config, files))
    return Tokenizer(model, found, warnings=warnings)


def parsed(files: Mapping[str, str], name: str) -> Json:
    try:
        return {**json.loads(files.get(name, "{}"))}
    except (ValueError, TypeError) as error:
        raise BadFileError(f"{name} is no JSON object: {error}") from None


def _text(token: Any) -> Any:
    """A token is written as its text, or with its flags."""
    return token.get("content") if isinstance(token, dict) else token


def _not_followed(config: Json, network: Json, name: str | None) -> list[str]:
    found = [f"{key} in {CONFIG}" for key in NOT_FOLLOWED if config.get(key)]
    found += [f"the code that auto_map in {CONFIG} names"] * has_own_code(config)
    if name not in (*CLASSES, PLAIN) and (name or network.get("model_type")):
        found.append(f"the class {name}Tokenizer" if name else f"the type {network['model_type']}")
    return [
        f"tokmill does not follow {each}, so AutoTokenizer may give other ids or special tokens; "
        "compare the two on your text"
        for each in found
    ]


def _stated(config: Json, files: Mapping[str, str], file: Json) -> tuple[Json, dict[int, Json]]:
    """The settings, and the added tokens by id. Older folders keep both in further files."""
    stated = dict(config)
    if OLD_EXTRA in stated and not stated.get(EXTRA):
        stated[EXTRA] = stated.pop(OLD_EXTRA)
    names = stated.pop(EXTRA) if isinstance(stated.get(EXTRA), dict) else {}
    if DECODER in stated:
        return stated | names, {int(index): each for index, each in stated[DECODER].items()}
    for key, value in parsed(files, TOKEN_MAP).items():
        if key != EXTRA:
            stated[key] = value if key in (*ROLES, OLD_EXTRA) else stated.get(key) or value
        elif isinstance(value, dict):
            names = names | value
        else:
            stated[key] = [*(stated.get(key) or ()), *(value or ())]
    special = [*map(_text, [*map(stated.get, ROLES), *(stated.get(EXTRA) or ())])]
    ids = parsed(files, ADDED)
    for text in (text for text, index in ids.items() if not isinstance(index, int)):
        raise BadFileError(f"the id of {text[:40]!r} in {ADDED} must be a whole number")
    added = {
        index: {"content": text, "normalized": text not in special, "special": text in special}
        for text, index in ids.items()
    }
    return stated | names, added | {each["id"]: each for each in file.get("added_tokens", ())}


def _with_defaults(stated: Json, known: TokenizerClass | None, file: Json) -> Json:
    """Of a saved truncation or padding only the side counts, and the token that pads."""
    settings: Json = {"model_max_length": stated.get("max_len")} | (known.defaults if known else {})
    for part in ("truncation", "padding"):
        if file.get(part):
            settings[f"{part}_side"] = file[part].get("direction", "Right").lower()
    if file.get("padding"):
        settings.setdefault("pad_token", file["padding"]["pad_token"])
    settings |= stated
    for key in ("truncation_side", "padding_side"):
        if settings.get(key, "right") not in ("left", "right"):
            raise BadFileError(f"{key} in {CONFIG} must be left or right")
    if known and "extra_ids" in known.defaults:  # T5's sentinels
        listed = settings.get(OLD_EXTRA) or []
        if not any("<extra_id_" in _text(each) for each in listed):
            settings[OLD_EXTRA] = listed + [f"<extra_id_{n}>" for n in range(settings["extra_ids"])]
    return settings


def _special_tokens(settings: Json) -> tuple[Json, list[Any]]:
    """Those with a name, and the others."""
    names = [*ROLES, *(key for key in settings if key.endswith("_token"))]
    named = {key: settings[key] for key in names if isinstance(settings.get(key), str | dict)}
    others = settings.get(EXTRA, settings.get(OLD_EXTRA)) or []
    return {key: token for key, token in named.items() if _text(token)}, others


def _usual_roles(file: Json) -> Json:
    specials = {each["content"] for each in file.get("added_tokens", ()) if each["special"]}
    roles: Json = {}
    for usual in USUAL_ROLES:
        roles = {role: text for role, text in usual.items() if text in specials} | roles
    if {"<s>", "</s>", "<mask>"} <= specials:  # RoBERTa and its kin
        roles = {"cls_token": "<s>", "sep_token": "</s>"} | roles
    return roles


def _adds_prefix(rules: WordRules) -> bool:
    return any(step.get("add_prefix_space") for step in rules.splits)


def _cuts_otherwise(old: WordRules, new: WordRules) -> bool:
    """Of rules over bytes, and but for the space before a text."""
    one, other = ((each.normalizers, spelled_out(each)) for each in (old, new))
    return new.is_byte_level and one != other


def _rebuilt(file: Json, parts: Parts) -> Json | None:
    """Where the file means the same, it keeps its own form. None if the parts do not fit it."""
    model, old, new = file["model"], WordRules.of(file), parts.rules
    untyped = "Unigram" if isinstance(model["vocab"], list) else "WordPiece"
    family = model.get("type") or ("BPE" if "merges" in model else untyped)
    if family != parts.model["type"] or old.is_byte_level != new.is_byte_level:
        return None
    model = model | {k: v for k, v in parts.model.items() if (model.get(k) or None) != (v or None)}
    has_prefix = _adds_prefix(old) or _adds_prefix(new)
    is_same = new.is_byte_level and not has_prefix and not _cuts_otherwise(old, new)
    decodes_bytes = new.is_byte_level and (file.get("decoder") or {}).get("type") == "ByteLevel"
    return file | {
        **(old if is_same else new)._asdict(),
        "decoder": file["decoder"] if decodes_bytes else parts.decoder,
        "added_tokens": [],
        "model": model,
    }


def _with_tokens(file: Json, added: dict[int, Json], specials: list[Any], resets: bool) -> Any:
    """The library's tokenizer. One class `resets` the flags of its special tokens."""
    from tokenizers import AddedToken, Tokenizer

    def token(flags: Json, **more: bool) -> Any:
        return AddedToken(**{k: v for k, v in flags.items() if k not in ("id", "__type")} | more)

    library = Tokenizer.from_str(json.dumps(file))
    library.add_tokens([token(added[index]) for index in sorted(added)])
    have = {x.content: x.__getstate__() for x in library.get_added_tokens_decoder().values()}
    wanted: dict[str, Json] = {}
    for each in specials:
        plain = {"content": (text := _text(each)), "normalized": False}
        flags = have.get(text, each if isinstance(each, dict) else plain)
        wanted.setdefault(text, plain if resets else flags)
    library.add_tokens([token(each, special=True) for each in wanted.values()])
    return library


def _framed(model: Model, frame: Json | None) -> Model:
    """A step that only trims offsets changes no id, and stays if nothing takes its place."""
    steps = [x for x in flatten(model.post_processor, "processors") if x["type"] == "ByteLevel"]
    return replace(model, post_processor=frame or sequence(steps, "processors"))


def _templates(config: Json, files: Mapping[str, str]) -> tuple[str | None, dict[str, str]]:
    template = files.get(TEMPLATE, config.get("chat_template"))
    named = {Path(name).stem: text for name, text in files.items() if name.startswith(NAMED)}
    if isinstance(template, list):
        named |= {
            each["name"]: each["template"] for each in template if each["name"].isidentifier()
        }
        template = named.pop("default", None)
    return template, named
