"""The token ids and the sizes in `config.json` and `generation_config.json`."""

import re
from typing import Any

from tokmill.convert.checking import RefusedError
from tokmill.convert.network.matching import Matching
from tokmill.core.records import Json
from tokmill.models.tokenizer import Tokenizer

# Where a model that also takes images or sound describes its language model
TEXT_PARTS = ("text_config", "llm_config", "language_config", "thinker_config", "decoder")
IDS = re.compile(r"\w*(token_(ids?|index)|_(start|end|patch)_id|suppress_tokens|_words_ids|_to_id)")
NOT_FOLLOWED = ("forced_decoder_ids", "sequence_bias")
MAIN_ROLES = ("bos_token", "eos_token", "pad_token")

# These types number positions from the pad id on. For the first, the table of positions can follow.
SHIFTS = """camembert data2vec-text longformer luke roberta roberta-prelayernorm xlm-roberta
xlm-roberta-xl xmod""".split()  # noqa: SIM905
FIXED_PAD = """altclip bridgetower clap esm fsmt ibert kosmos-2 kosmos-2.5 layoutlmv3 lilt m2m_100
markuplm mpnet nllb-moe seamless_m4t seamless_m4t_v2 speech_to_text speecht5 trocr
xglm""".split()  # noqa: SIM905


def text_part(config: Json) -> Json:
    inner = (config[key] for key in TEXT_PARTS if isinstance(config.get(key), dict))
    return next(map(text_part, inner), config)


def _role_ids(tokenizer: Tokenizer) -> dict[str, int]:
    ids = tokenizer.model.ids
    return {role: ids[token] for role, token in tokenizer.config.roles.items() if token in ids}


class Renumbering:
    """An id follows its token, unless the new tokenizer gives that role to another."""

    def __init__(self, old: Tokenizer, new: Tokenizer, matching: Matching, rows: int) -> None:
        self.moved = {was: now for now, was in sorted(matching.copied.items(), reverse=True)}
        for each in old.model.added:  # Gemma's image token is in the config, and has no row
            if each.content in new.model.ids:
                self.moved[each.id] = new.model.ids[each.content]
        self.before, self.now = _role_ids(old), _role_ids(new)
        self.changed = {
            f"{role}_id": index
            for role, index in self.now.items()
            if self.moved.get(self.before.get(role, -1)) != index
        }
        self.rows, self.size = rows, new.model.size
        self.warnings: list[str] = []

    def config(self, config: Json) -> Json:
        found = self._part("config.json", config)
        found.pop("tokenizer_class", None)
        text_part(found)["vocab_size"] = self.size
        # A part leaves out the ids that are its class's defaults.
        for role in MAIN_ROLES if (text := text_part(found)) is not found else ():
            if role in self.now and self.now[role] != self.before.get(role):
                text.setdefault(f"{role}_id", self.now[role])
        return found

    def generation(self, config: Json) -> Json:
        """A network that is not yet trained ends its text as before, so old stop ids stay too."""
        if isinstance(eos := config.get("eos_token_id"), int) and "eos_token_id" in self.changed:
            config = config | {"eos_token_id": [eos] if eos in self.moved else eos}
        return self._part("generation_config.json", config)

    def _part(self, file: str, config: Json) -> Json:
        found = dict(config)
        for key, value in config.items():
            if key in TEXT_PARTS and isinstance(value, dict):
                found[key] = self._part(file, value)
            elif key == "unpadded_vocab_size" or ("vocab_size" in key and value == self.rows):
                found[key] = self.size
            elif IDS.fullmatch(key):
                found[key] = self._ids(f"{key} in {file}", key, value)
            elif key in NOT_FOLLOWED and value:
                self.warnings.append(f"{key} in {file} keeps the old ids; check them")
        for role in MAIN_ROLES:
            if (index := self.changed.get(key := f"{role}_id")) is not None:
                others = found[key] if isinstance(found.get(key), list) else None
                found[key] = index if others is None else [*dict.fromkeys([index, *others])]
        return found

    def _ids(self, where: str, key: str, value: Any) -> Any:
        """None if a token is gone. A list loses that item, and a phrase within it is one item."""
        if isinstance(value, dict):
            return {
                k: now for k, v in value.items() if (now := self._ids(where, "", v)) is not None
            }
        if isinstance(value, list):
            items = [self._ids(where, key, each) for each in value]
            return [
                now
                for now, was in zip(items, value, strict=True)
                if now is not None and not (isinstance(was, list) and len(now) < len(was))
            ] or (None if value else [])
        if type(value) is not int or value < 0:
            return value
        found = self.moved.get(value, self.now.get(key.removesuffix("_id")))
        if found is None:
            self.warnings.append(f"{where} loses the id {value}, whose token the tokenizer lacks")
        return found


def pad_shift(before: Json, after: Json) -> int:
    """By how many rows the table of positions must move, given a config and its renumbered form."""
    if (kind := before.get("model_type")) not in (*SHIFTS, *FIXED_PAD):
        return 0
    old, new = (text_part(each).get("pad_token_id", 1) for each in (before, after))
    if old != new and (kind in FIXED_PAD or None in (old, new)):
        advice = f"give the tokenizer a pad_token{f' with the id {old}' * (kind in FIXED_PAD)}"
        raise RefusedError(f"a {kind} model counts positions from its pad id; {advice}")
    return 0 if old == new else int(new - old)
