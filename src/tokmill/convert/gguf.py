"""A tokenizer as a GGUF file for llama.cpp, with a model's weights or alone."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tokmill.convert.checking import RefusedError, library_ids, sample_texts, texts_around
from tokmill.convert.gguf_splits import Way, beside_tokens, way_of
from tokmill.convert.sentencepiece import leading_marks, pieces_of, spacing_of
from tokmill.convert.weights import Weights
from tokmill.core.errors import TokmillError
from tokmill.core.files import replacing
from tokmill.core.phrases import some
from tokmill.models.families import ByteBpe
from tokmill.models.model import Model
from tokmill.models.post_processors import around
from tokmill.models.tokenizer import Tokenizer

FILE = "tokenizer.gguf"
READER = "llama-tokenize"
ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "mask": "mask"}
STOP_KEYS = ("eos", "eot", "eom")  # the file has no list of them
KNOWN_STOPS = (  # llama.cpp stops at these by their text
    "<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<end_of_turn>",
    "<|return|>", "<|call|>", "<eos>", "</s>",
)  # fmt: skip


def is_exact(model: Model) -> bool:
    """Whether llama.cpp should give our ids for any text."""
    return not (way_of(model).differences or beside_tokens(model))


def _named_ids(tokenizer: Tokenizer, weights: Weights | None) -> dict[str, int]:
    """By llama.cpp's names: the tokens that have a role, and those at which the network stops."""
    model, roles = tokenizer.model, tokenizer.config.roles
    ids = {
        key: model.ids[token]
        for each, key in ROLES.items()
        if (token := roles.get(f"{each}_token"))
    }
    if weights:
        known = {model.ids.get(each) for each in KNOWN_STOPS}
        stops = [each for each in weights.stops if each != ids.get("eos")]
        keys = [each for each in STOP_KEYS if each not in ids]
        if len(unknown := [each for each in stops if each not in known]) > len(keys):
            raise RefusedError(
                f"{weights.stops_file} ends text at the ids {', '.join(map(str, unknown))} too, "
                f"and llama.cpp has room for {len(keys)} of them; remove the rest from eos_token_id"
            )
        ids |= zip(keys, sorted(stops, key=known.__contains__), strict=False)
    if "eos" in ids:
        ids.setdefault("bos", ids["eos"])  # or llama.cpp would take an ordinary token for it
    return ids


def _add_tokenizer(
    writer: Any, tokenizer: Tokenizer, way: Way, ids: dict[str, int], rows: int
) -> None:
    model, config = tokenizer.model, tokenizer.config
    pieces = pieces_of(model, rows)
    writer.add_tokenizer_model(way.name)
    writer.add_tokenizer_pre(way.split)
    writer.add_token_list([each.text for each in pieces])
    writer.add_token_types([int(each.kind) for each in pieces])
    if isinstance(model, ByteBpe):
        if not model.merges:
            raise RefusedError("llama.cpp needs at least one merge")
        writer.add_token_merges([" ".join(pair) for pair in model.merges])
    else:
        spacing = spacing_of(model, "llama.cpp")
        writer.add_token_scores([each.score for each in pieces])
        writer.add_add_space_prefix(spacing.prefix)
        writer.add_remove_extra_whitespaces(spacing.collapse)
        if spacing.table:
            writer.add_precompiled_charsmap(spacing.table)
    for key, index in ids.items():
        writer.add_uint32(f"tokenizer.ggml.{key}_token_id", index)
    before, after = around(model)
    writer.add_add_bos_token(before == [ids.get("bos")])
    writer.add_add_eos_token(after == [ids.get("eos")])
    if config.chat_template:
        templates = {"default": config.chat_template} | config.named_templates
        writer.add_chat_template(
            [{"name": name, "template": text} for name, text in templates.items()]
        )


def _role_warnings(model: Model, ids: dict[str, int]) -> list[str]:
    names, found = {index: text for text, index in model.ids.items()}, []
    for side, key, put in zip(("before", "after"), ("bos", "eos"), around(model), strict=True):
        if put and put != [ids.get(key)]:
            tokens = " ".join(names[each] for each in put)
            found.append(f"llama.cpp will not put {tokens} {side} a text, as it is no {key}_token")
    if "eos" not in ids:
        found.append("llama.cpp will end text at an ordinary token; set eos_token")
    added = {each.id for each in model.added} | {ids.get("eos")}
    stops = [ids[key] for key in STOP_KEYS if key in ids]
    if plain := [f"{names[each]!r} (id {each})" for each in stops if each not in added]:
        found.append(
            f"the model ends text at {some(plain, 3)}, which is ordinary text; if that is not "
            "meant, mend eos_token_id in generation_config.json and config.json"
        )
    if named := [each for each in KNOWN_STOPS if model.ids.get(each, ids.get("eos")) not in added]:
        found.append(f"llama.cpp takes {some(named, 3)} for a special token, and ends text there")
    return found


def write_gguf(path: Path, tokenizer: Tokenizer, weights: Weights | None = None) -> list[str]:
    """Returns how llama.cpp is known to differ."""
    from gguf import GGUFWriter

    model, way = tokenizer.model, way_of(tokenizer.model)
    if weights:
        weights.check_fit(tokenizer)
    ids = _named_ids(tokenizer, weights)
    with replacing(path) as draft:
        writer = GGUFWriter(draft, weights.architecture if weights else "llama")
        _add_tokenizer(writer, tokenizer, way, ids, weights.rows if weights else 0)
        if weights:
            weights.describe(writer)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in weights.tensors() if weights else ():
            writer.write_tensor_data(tensor)
        writer.close()
    spaces = [*leading_marks("llama.cpp", model), *beside_tokens(model)]
    return way.differences + spaces + _role_warnings(model, ids)


def llama_ids(path: Path, text: str, specials: bool = True) -> list[int]:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(text.encode())
        options = ["--ids", "--no-bos", "--no-escape", "--log-disable"]
        options += [] if specials else ["--no-parse-special"]
        command = [READER, "-m", str(path.absolute()), "-f", file.name, *options]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        raise TokmillError(f"{READER} cannot read {path.name} ({said or done.returncode})")
    return list(json.loads(done.stdout))


def llama_agrees(path: Path, model: Model) -> bool | None:
    """On a sample, with text around added tokens. None if llama.cpp is not installed.

    A difference that `write_gguf` did not tell of is a refusal.
    """
    if not shutil.which(READER):
        return None
    missing = set(model.missing_bytes)

    def agrees(texts: list[str], specials: bool = True) -> bool:
        text = "\n".join(each for each in texts if missing.isdisjoint(each.encode())) + "."
        return not texts or llama_ids(path, text, specials) == library_ids(model, [text])[0]

    told = {token for tokens in beside_tokens(model).values() for token in tokens}
    others = [each.content for each in model.added if each.content not in told]
    plain = [text for text in sample_texts(model) if not any(each in text for each in told)]
    # llama.cpp takes ordinary tokens of many spellings, such as <PAD>, for special ones
    same = agrees(plain, specials=False) and agrees(texts_around(others))
    if not same and not way_of(model).differences:
        raise RefusedError(f"{READER} gave other ids on a sample; try a newer llama.cpp")
    return same and agrees(texts_around(sorted(told)))
